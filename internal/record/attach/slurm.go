package attach

import (
	"context"
	"fmt"
	"os"
	"os/user"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

const slurmTimeout = 15 * time.Second

var slurmID = regexp.MustCompile(`^(\d+(?:[_+]\d+)?)(?:\.(\d+))?$`)

// slurmEnvironment has none of the variables by which a job or step would shape a new step. Where
// Slurm is comes from a process of the job, if there is one.
func slurmEnvironment(of *process) []string {
	environ := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		prefix, _, _ := strings.Cut(name, "_")
		return slices.Contains([]string{"SLURM", "SRUN", "SQUEUE"}, prefix) && !slices.Contains([]string{"SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT"}, name)
	})
	if of != nil {
		environ = append(environ, "PATH="+os.Getenv("PATH")+":"+of.variable("PATH"))
		if conf := of.variable("SLURM_CONF"); conf != "" {
			environ = append(environ, "SLURM_CONF="+conf)
		}
	}
	return environ
}

func askSlurm(ctx context.Context, of *process, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, slurmTimeout)
	defer cancel()
	output, err := run(ctx, invocation{args: args, environ: slurmEnvironment(of)})
	if err != nil {
		return "", fmt.Errorf("asking Slurm with %s: %w", args[0], err)
	}
	return string(output), nil
}

// planForSlurm takes a job, an element of an array, or a step. of may be nil.
func planForSlurm(ctx context.Context, id string, of *process) (*plan, error) {
	match := slurmID.FindStringSubmatch(id)
	if match == nil {
		return nil, fmt.Errorf("%q is no Slurm job: write it as 1234, 1234_7 or, for one step, 1234.0", id)
	}
	answer, err := askSlurm(ctx, of, "squeue", "--noheader", "--states=all", "--jobs="+match[1], "--format=%A %U %T %N")
	if err != nil {
		return nil, err
	}
	// The number of an array is also that of one of its elements.
	lines := slices.Collect(strings.Lines(answer))
	if i := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, match[1]+" ") }); i >= 0 {
		answer = lines[i]
	}
	fields := strings.Fields(answer)
	if len(fields) < 3 {
		return nil, fmt.Errorf("there is no Slurm job %s", match[1])
	}
	if uid, _ := strconv.Atoi(fields[1]); uid != os.Getuid() {
		return nil, fmt.Errorf("job %s belongs to %s: run mpitrace attach as that user", id, userName(uid))
	}
	if fields[2] != "RUNNING" || len(fields) < 4 {
		return nil, fmt.Errorf("job %s is not running, but %s", id, strings.ToLower(fields[2]))
	}
	hosts, err := askSlurm(ctx, of, "scontrol", "show", "hostnames", fields[3])
	overlap := func(host string, command []string) invocation {
		return invocation{environ: slurmEnvironment(of), args: append([]string{
			"srun", "--jobid=" + fields[0], "--overlap", "--nodes=1", "--ntasks=1", "--nodelist=" + host, "--mpi=none", "--cpu-bind=none",
			"--job-name=mpitrace-attach", "--input=none", "--chdir=/", "--quiet",
		}, command...)}
	}
	return &plan{selector: selector{SlurmJob: fields[0], SlurmStep: match[2]}, hosts: strings.Fields(hosts), shell: overlap, subject: "Slurm job " + id}, err
}

// planForSrun asks which step an srun has started, since its own environment need not tell.
func planForSrun(ctx context.Context, srun *process) (*plan, error) {
	steps, err := askSlurm(ctx, srun, "scontrol", "--oneliner", "show", "step")
	if err != nil {
		return nil, err
	}
	host, _ := os.Hostname()
	short, _, _ := strings.Cut(host, ".")
	step := regexp.MustCompile(fmt.Sprintf(`(?m)^StepId=(\S+) .* SrunHost:Pid=%s(\.\S*)?:%d\b`, regexp.QuoteMeta(short), srun.pid)).FindStringSubmatch(steps)
	if step == nil {
		return nil, fmt.Errorf("%s has no running step: it may still wait for its nodes", srun)
	}
	return planForSlurm(ctx, step[1], srun)
}

func userName(uid int) string {
	if owner, err := user.LookupId(strconv.Itoa(uid)); err == nil {
		return owner.Username
	}
	return fmt.Sprint("user ", uid)
}
