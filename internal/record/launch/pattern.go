package launch

import (
	"cmp"
	"os"
	"os/user"
	"regexp"
	"strconv"
	"strings"

	"mpitrace/internal/record/launch/child"
	"mpitrace/shim/fingerprint"
)

var (
	symbol  = regexp.MustCompile(`%%|%(\d*)([AaJjNnbrstux])`)
	escaped = regexp.MustCompile(`\\(.?)`)
	// firstNode matches the start of a list of Slurm's, such as "node[07-09,12],gpu1".
	firstNode = regexp.MustCompile(`^(?:[^,\[]|\[[^\]]*\])*`)
	nodeRange = regexp.MustCompile(`\[(\d*)[^\]]*\]`)
)

const (
	widestNumber = 10
	longestValue = 100
	// noArrayIndex is what Slurm puts for %a outside an array.
	noArrayIndex = "4294967294"
)

// expandPattern replaces the symbols of sbatch's "filename pattern" with their values.
func expandPattern(pattern string, values map[string]string) string {
	if strings.Contains(pattern, `\`) && strings.Contains(pattern, "%") {
		return escaped.ReplaceAllString(pattern, "$1")
	}
	return symbol.ReplaceAllStringFunc(pattern, func(match string) string {
		if match == "%%" {
			return "%"
		}
		fields := symbol.FindStringSubmatch(match)
		value := values[fields[2]]
		number, _, _ := strings.Cut(value, ".")
		if _, err := strconv.ParseUint(number, 10, 64); err == nil && !strings.Contains("Nux", fields[2]) {
			width, _ := strconv.Atoi(fields[1])
			value = strings.Repeat("0", max(min(width, widestNumber)-len(number), 0)) + value
		}
		// Whatever a job is called, its name stays one name in the folder.
		if strings.Trim(value, ".") == "" {
			return "_"
		}
		return strings.ReplaceAll(strings.ToValidUTF8(value[:min(len(value), longestValue)], ""), "/", "_")
	})
}

// patternValues returns what each symbol stands for. Under "mpitrace exec", execID names the job,
// and since all ranks must arrive at one name, host and task are the first of the step.
func patternValues(execID string) map[string]string {
	job := cmp.Or(fingerprint.BatchJob(os.Environ()), execID, strconv.Itoa(child.RelayPID()))
	index := cmp.Or(firstSet("SLURM_ARRAY_TASK_ID", "PBS_ARRAY_INDEX", "LSB_JOBINDEX"), noArrayIndex)
	values := map[string]string{
		"j": job, "J": job, "s": "batch", "A": cmp.Or(os.Getenv("SLURM_ARRAY_JOB_ID"), job), "a": index, "b": index[len(index)-1:],
		"r": cmp.Or(os.Getenv("SLURM_RESTART_COUNT"), "0"), "n": "0", "t": "0", "u": userName(),
		"x": cmp.Or(firstSet("SLURM_JOB_NAME", "PBS_JOBNAME", "LSB_JOBNAME", "JOB_NAME"), "job"),
	}
	if step := os.Getenv("SLURM_STEP_ID"); step != "" {
		values["s"], values["J"] = step, job+"."+step
	}
	if execID != "" {
		values["N"] = cmp.Or(nodeRange.ReplaceAllString(firstNode.FindString(os.Getenv("SLURM_STEP_NODELIST")), "$1"), "host")
		return values
	}
	host, _ := os.Hostname()
	values["N"], _, _ = strings.Cut(host, ".")
	values["n"], values["t"] = cmp.Or(os.Getenv("SLURM_NODEID"), "0"), cmp.Or(os.Getenv("SLURM_PROCID"), "0")
	return values
}

func userName() string {
	if name := firstSet("SLURM_JOB_USER", "USER", "LOGNAME"); name != "" {
		return name
	}
	if u, err := user.Current(); err == nil {
		return u.Username
	}
	return strconv.Itoa(os.Getuid())
}

func firstSet(variables ...string) string {
	for _, name := range variables {
		if value := os.Getenv(name); value != "" {
			return value
		}
	}
	return ""
}
