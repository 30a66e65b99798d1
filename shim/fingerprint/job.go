package fingerprint

import (
	"bytes"
	"cmp"
	"fmt"
	"hash/fnv"
	"os"
	"slices"
	"strconv"
	"strings"

	"mpitrace/shim/shm"
)

// place is where one launcher has put a process.
type place struct {
	job        string
	rank, size int
	launcher   string
	localSize  int
}

// Job says, before MPI has started, which job a process belongs to and which rank it is. The job's
// name is the same on all hosts. A program that a rank runs inherits the variables of that rank's
// launcher, and is another job all the same.
func Job(pid int, environ []string) (job string, rank, size int) {
	p := placeOf(pid, environ)
	return p.job, p.rank, p.size
}

func placeOf(pid int, environ []string) place {
	var inherited []place
	if outer := enclosingRank(pid); outer != 0 {
		inherited = placesOfProcess(outer)
	}
	for _, p := range places(pid, environ) {
		if !slices.ContainsFunc(inherited, func(outer place) bool { return outer.job == p.job }) {
			return p
		}
	}
	host, _ := os.Hostname()
	return place{job: fmt.Sprintf("%s-%d", host, pid)}
}

func placesOfProcess(pid int) []place {
	variables, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	return places(pid, strings.Split(string(variables), "\x00"))
}

// plainWrappers run one command as they were given it, and stay its parent. The starters are Apptainer's.
var plainWrappers = []string{"time", "timeout", "perf", "strace", "starter", "starter-suid"}

// belowScript reports whether what the launcher started for a job is not the process, but one above it.
func belowScript(pid int, job string) bool {
	parent := parentOf(pid)
	if name, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", parent)); slices.Contains(plainWrappers, strings.TrimSpace(string(name))) {
		return belowScript(parent, job)
	}
	return slices.ContainsFunc(placesOfProcess(parent), func(p place) bool { return p.job == job })
}

// enclosingRank returns the nearest ancestor that is a recorded rank, or zero. An agent has the
// same memory, but starts no rank.
func enclosingRank(pid int) int {
	for pid = parentOf(pid); pid > 0; pid = parentOf(pid) {
		if maps, _ := os.ReadFile(fmt.Sprintf("/proc/%d/maps", pid)); bytes.Contains(maps, []byte(shm.MemoryName+" ")) {
			return pid
		}
	}
	return 0
}

// places lists what launchers say of a process. They nest, as mpirun does in a batch job, so the
// innermost comes first.
func places(pid int, environ []string) (found []place) {
	variables := map[string]string{}
	for _, entry := range slices.Backward(environ) {
		name, value, _ := strings.Cut(entry, "=")
		variables[name] = value
	}
	number := func(names ...string) int {
		for _, name := range names {
			if n, err := strconv.Atoi(variables[name]); err == nil && n >= 0 {
				return n
			}
		}
		return 0
	}
	var launcher string
	var localSize int
	add := func(rank, size int, jobs ...string) {
		for _, job := range jobs {
			if job != "" {
				found = append(found, place{job, rank, size, launcher, localSize})
			}
		}
	}

	var hydra, slurmStep string
	switch {
	case variables["MPI_LOCALNRANKS"] != "" && variables["I_MPI_HYDRA_UUID"] != "":
		launcher = "Intel MPI"
		digest := fnv.New64a() // the UUID itself may serve as the fabric's job key
		digest.Write([]byte(variables["I_MPI_HYDRA_UUID"]))
		hydra = fmt.Sprintf("hydra-%x.%s", digest.Sum64(), cmp.Or(variables["HYDRA_BSTRAP_PGID"], "0"))
	case variables["MPI_LOCALNRANKS"] != "":
		launcher = "MPICH"
		hydra = hydraJob(pid, variables["PMI_SPAWNED"] != "", number("MPI_LOCALRANKID"))
	}
	localSize = number("MPI_LOCALNRANKS")
	add(number("PMI_RANK", "PMI_ID", "PMIX_RANK"), number("PMI_SIZE"), hydra)
	if variables["SLURM_STEP_ID"] != "" {
		slurmStep = variables["SLURM_JOB_ID"] + "." + variables["SLURM_STEP_ID"]
	}
	switch launcher, localSize = "", number("OMPI_COMM_WORLD_LOCAL_SIZE"); {
	case variables["OMPI_COMM_WORLD_SIZE"] != "":
		launcher = "Open MPI"
	case slurmStep != "" && variables["FLUX_JOB_ID"] == "":
		launcher = "Slurm"
	}
	add(number("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "FLUX_TASK_RANK", "PALS_RANKID", "ALPS_APP_PE", "SLURM_PROCID"),
		number("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "FLUX_JOB_SIZE", "SLURM_STEP_NUM_TASKS"),
		variables["PMIX_NAMESPACE"], variables["PMI_KVSNAME"], variables["FLUX_JOB_ID"], variables["PALS_APID"],
		variables["ALPS_APP_ID"], slurmStep, variables["PMI_JOBID"])
	return found
}

// hydraJob names a job of MPICH's launcher, which puts no name in the environment. The proxies on
// all hosts are given the same address of mpiexec, and the same number of the process group.
func hydraJob(pid int, spawned bool, localRank int) string {
	for proxy := parentOf(pid); proxy > 1; pid, proxy = proxy, parentOf(proxy) {
		command, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", proxy))
		words := strings.Split(string(command), "\x00")
		port, group := slices.Index(words, "--control-port"), slices.Index(words, "--pgid")
		if port < 0 || group < 0 || max(port, group)+1 == len(words) {
			continue
		}
		job := "hydra-" + words[port+1] + "." + words[group+1]
		if spawned && words[group+1] == "0" {
			// The first job's proxy has started this one too, which only this host can tell apart.
			job += "-" + elderSibling(proxy, pid, localRank)
		}
		return job
	}
	return ""
}

// elderSibling returns the pid of the child that was started some places before another.
func elderSibling(parent, pid, places int) string {
	list, _ := os.ReadFile(fmt.Sprintf("/proc/%d/task/%[1]d/children", parent))
	children := strings.Fields(string(list))
	if i := slices.Index(children, strconv.Itoa(pid)) - places; i >= 0 {
		return children[i]
	}
	return "spawned"
}

func parentOf(pid int) (parent int) {
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	var state string
	_, _ = fmt.Sscan(string(stat[bytes.LastIndexByte(stat, ')')+1:]), &state, &parent) // zero if it is gone
	return parent
}
