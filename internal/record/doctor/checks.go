package doctor

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"mpitrace/internal/present/words"
	"mpitrace/internal/record/launch"
	"mpitrace/internal/record/process"
	"mpitrace/internal/record/stacks/perf"
	"mpitrace/trace"
)

// checkLibraries has the dynamic loader try both, which finds a C library that is too old.
func checkLibraries(messages io.Writer) result {
	const remedy = "install again with 'make install', or from the archive of 'make dist'"
	dir, err := launch.Libraries(messages)
	if err != nil {
		return result{absent, err.Error(), remedy}
	}
	for _, name := range launch.LibraryNames {
		probe := exec.Command("/bin/sh", "-c", ":")
		probe.Dir, probe.Env = dir, []string{"LD_PRELOAD=./" + name}
		output, err := probe.CombinedOutput()
		if _, ran := errors.AsType[*exec.ExitError](err); err != nil && !ran {
			return result{answer: unknown, detail: fmt.Sprintf("%s could not be tried: %v", filepath.Join(dir, name), err)}
		}
		if complaint, _, _ := strings.Cut(string(output), "\n"); err != nil || complaint != "" {
			return result{absent, fmt.Sprintf("%s does not load: %s", filepath.Join(dir, name), complaint), remedy}
		}
	}
	return result{answer: there, detail: dir}
}

// checkLimits knows the least that recording needs. What the program itself uses comes on top.
func checkLimits() result {
	for _, need := range []struct {
		resource int
		option   string
		least    uint64
	}{{unix.RLIMIT_AS, "-v", 256 << 20}, {unix.RLIMIT_DATA, "-d", 128 << 20}, {unix.RLIMIT_FSIZE, "-f", 1 << 20}} {
		var limit unix.Rlimit
		if err := unix.Getrlimit(need.resource, &limit); err != nil {
			return result{answer: unknown, detail: err.Error()}
		}
		if limit.Cur < need.least {
			detail := fmt.Sprintf("ulimit %s allows %s, and recording needs %s", need.option, words.Size(limit.Cur), words.Size(need.least))
			return result{absent, detail, "run: ulimit " + need.option + " unlimited"}
		}
	}
	return result{answer: there, detail: "address space, data and file size suffice"}
}

func checkLauncher() result {
	var found []string
	for _, name := range []string{"mpirun", "mpiexec", "srun", "flux"} {
		if path, err := exec.LookPath(name); err == nil {
			found = append(found, path)
		}
	}
	return either(len(found) > 0, words.List(found), "no mpirun, mpiexec or srun is on the PATH", "load your MPI module, or install Open MPI or MPICH")
}

func checkFolder() result {
	dir, err := os.Getwd()
	var disk unix.Statfs_t
	if err == nil {
		err = unix.Statfs(dir, &disk)
	}
	if err != nil {
		return result{answer: unknown, detail: err.Error()}
	}
	if err := unix.Access(dir, unix.W_OK); err != nil {
		return result{absent, fmt.Sprintf("%s: %v", dir, err), "name another place with -o"}
	}
	free := disk.Bavail * uint64(disk.Bsize)
	return either(free > 0, fmt.Sprintf("%s has %s free", dir, words.Size(free)), dir+" is full", "name another place with -o")
}

func checkStacks() result {
	if err := process.CheckStacks(); err != nil {
		return result{absent, err.Error(), "optional: they need ptrace, and an administrator can set kernel.yama.ptrace_scope to 0 or 1"}
	}
	return result{answer: there, detail: "shows where a rank is when it is outside MPI"}
}

func checkSampling() result {
	const without = "optional: without them a profile has waits and I/O, but no functions; "
	switch err := perf.Check(); {
	case errors.Is(err, perf.ErrLockedMemory):
		return result{absent, err.Error(), without + "raise ulimit -l"}
	case err != nil:
		return result{absent, err.Error(), without + "see docs/privileges.md"}
	}
	return result{answer: there, detail: "shows in which functions ranks spend their time"}
}

func checkBPF(network trace.NetworkSources) result {
	gives := "the time of each timeout, drop and reset"
	if len(network.MissingHooks) > 0 {
		gives += "; this kernel lacks " + words.List(network.MissingHooks)
	}
	return either(network.BPF, gives, network.NoBPF, "optional: sockets and interfaces give the same verdicts; see docs/privileges.md")
}

func checkRDMA(network trace.NetworkSources) result {
	gives := "state, traffic and error counters, and the queue pairs that the kernel lists"
	if !network.QueuePairs {
		gives = "state, traffic and error counters, but no queue pairs: " + network.NoQueuePairs
	}
	return either(network.RDMA, gives, "this host has none", "")
}
