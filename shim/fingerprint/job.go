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
)

// Job says, before MPI has started, which job this process belongs to and which rank it is.
// The job's name is the same on all hosts. Launchers nest, as mpirun does in a batch job, so the
// innermost is tried first.
func Job(getenv func(string) string) (job string, rank, size int) {
	number := func(names ...string) int {
		for _, name := range names {
			if n, err := strconv.Atoi(getenv(name)); err == nil && n >= 0 {
				return n
			}
		}
		return 0
	}
	switch {
	case getenv("MPI_LOCALNRANKS") != "" && getenv("I_MPI_HYDRA_UUID") != "":
		digest := fnv.New64a() // the UUID itself may serve as the fabric's job key
		digest.Write([]byte(getenv("I_MPI_HYDRA_UUID")))
		job = fmt.Sprintf("hydra-%x.%s", digest.Sum64(), cmp.Or(getenv("HYDRA_BSTRAP_PGID"), "0"))
	case getenv("MPI_LOCALNRANKS") != "":
		job = hydraJob(os.Getpid(), getenv("PMI_SPAWNED") != "", number("MPI_LOCALRANKID"))
	}
	if job != "" {
		return job, number("PMI_RANK", "PMI_ID", "PMIX_RANK"), number("PMI_SIZE")
	}
	step := func(job, step string) string {
		if getenv(step) == "" {
			return ""
		}
		return getenv(job) + "." + getenv(step)
	}
	job = cmp.Or(getenv("PMIX_NAMESPACE"), getenv("PMI_KVSNAME"), getenv("FLUX_JOB_ID"), getenv("PALS_APID"),
		getenv("ALPS_APP_ID"), step("SLURM_JOB_ID", "SLURM_STEP_ID"), getenv("PMI_JOBID"))
	if job == "" {
		host, _ := os.Hostname()
		return fmt.Sprintf("%s-%d", host, os.Getpid()), 0, 0
	}
	return job,
		number("OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "FLUX_TASK_RANK", "PALS_RANKID", "ALPS_APP_PE", "SLURM_PROCID"),
		number("OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "FLUX_JOB_SIZE", "SLURM_STEP_NUM_TASKS")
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
