package process

import (
	"os"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

// Process samples a rank, without At and Tasks. It is cheap enough for every pulse. mpiTIDs are the
// threads that call MPI; none means the main thread.
func Process(pid int, mpiTIDs []int) (trace.Process, error) {
	dir := processDir(pid)
	s, err := dir.stat()
	if err != nil {
		return trace.Process{}, err
	}
	process := trace.Process{CPUTime: s.user + s.system, Stopped: dir.suspended(s.state)}
	process.Handling = s.handling()
	if len(mpiTIDs) == 0 {
		mpiTIDs = []int{pid}
	}
	var binding unix.CPUSet
	for _, tid := range mpiTIDs {
		var own unix.CPUSet
		if unix.SchedGetaffinity(tid, &own) != nil {
			continue // the thread has ended
		}
		addSet(&binding, &own)
		_, delay := dir.thread(tid).schedule()
		process.RunDelay += delay
	}
	process.CPUs, process.NUMANodes = formatSet(&binding), nodesOf(&binding, cpusByNode())
	return process, nil
}

// schedule returns how long a thread has had a core and has waited for one, or zeros.
func (d procDir) schedule() (ran, delay time.Duration) {
	s := d.schedstat()
	return s.ran, s.delay
}

// suspended says whether a signal, a debugger or a batch system's freezer holds the task.
func (d procDir) suspended(state byte) bool {
	switch state {
	case stopped:
		return true
	case traced:
		return d.tracedByOther()
	case interruptible, uninterruptible:
		return d.frozen()
	}
	return false
}

// tracedByOther leaves out the stop in which this process takes a stack.
func (d procDir) tracedByOther() bool {
	tracer := int(d.status("TracerPid"))
	if tracer == 0 {
		return false
	}
	_, err := os.Stat(string(procDir("/proc/self").thread(tracer)))
	return err != nil
}

// frozen asks the task's cgroup, since a frozen task looks like one that sleeps.
func (d procDir) frozen() bool {
	const root = "/sys/fs/cgroup"
	groups, _ := d.read("cgroup")
	for line := range strings.SplitSeq(groups, "\n") {
		if _, group, ok := strings.Cut(line, ":freezer:"); ok {
			if state, _ := ReadSmall(root + "/freezer" + group + "/freezer.state"); state == "FROZEN" || state == "FREEZING" {
				return true
			}
		} else if group, ok := strings.CutPrefix(line, "0::"); ok && group != "/" {
			// Beside version 1, version 2 is mounted in a folder of its own.
			for _, mount := range []string{root, root + "/unified"} {
				if events, err := ReadSmall(mount + group + "/cgroup.events"); err == nil {
					return strings.Contains(events, "frozen 1")
				}
			}
		}
	}
	return false
}
