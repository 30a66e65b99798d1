package process

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

const (
	mostChildren = 64
	// mostInspected bounds the delay of a verdict: a child that runs takes an observation.
	mostInspected = 12
)

// unvisited are launchers and our own processes. Their ranks have agents of their own.
var unvisited = []string{"mpirun", "mpiexec", "orte", "prte", "prun", "hydra_", "srun", "mpitrace"}

// Children describes the processes around a rank that has threads outside MPI, and fills the
// WaitsFor of those tasks. It appends the sites of their stacks.
func Children(pid int, tasks []trace.Task, sites []trace.Site) (children []trace.Child, _ []trace.Site) {
	if !slices.ContainsFunc(tasks, func(t trace.Task) bool { return t.Activity != "" && t.Activity != trace.Computing }) {
		return nil, sites
	}
	k := findKin(pid)
	var awaited []int
	for i := range tasks {
		tasks[i].WaitsFor = k.awaitedBy(pid, &tasks[i])
		awaited = append(awaited, tasks[i].WaitsFor...)
	}
	// The dead tell most, then those on whom the rank depends.
	dead := slices.DeleteFunc(slices.Clone(k.members), func(pid int) bool { return endOfChild(pid) == nil })
	queue, seen, inspected := slices.Concat(dead[:min(len(dead), mostChildren/2)], awaited, k.members), map[int]bool{pid: true}, 0
	for len(queue) > 0 && len(children) < mostChildren {
		next := queue[0]
		if queue = queue[1:]; seen[next] {
			continue
		}
		seen[next] = true
		child := trace.Child{PID: next, Parent: k.parents[next], Program: programOf(next), End: endOfChild(next)}
		if child.Program == "" || hasPrefix(child.Program, unvisited...) && !slices.Contains(awaited, next) {
			continue
		}
		if child.Parent != 0 && child.End == nil && !hasPrefix(child.Program, unvisited...) && inspected < mostInspected {
			inspected++
			child.Script = scriptOf(next, child.Program)
			threads, found := Tasks(next, nil, nil)
			if child.Task = mostTelling(threads); child.Task != nil {
				child.Task.WaitsFor = k.awaitedBy(next, child.Task)
				sites, awaited = append(sites, found...), append(awaited, child.Task.WaitsFor...)
				queue = slices.Concat(child.Task.WaitsFor, queue)
			}
		}
		children = append(children, child)
	}
	return children, sites
}

// kin is a rank and its descendants.
type kin struct {
	members []int // the rank first
	parents map[int]int
}

func findKin(rank int) *kin {
	k := &kin{members: []int{rank}, parents: map[int]int{}}
	for _, pid := range Family(rank)[1:] {
		parent := int(processDir(pid).status("PPid"))
		if parent == rank || k.parents[parent] != 0 && !hasPrefix(programOf(parent), unvisited...) {
			k.members, k.parents[pid] = append(k.members, pid), parent
		}
	}
	return k
}

// awaitedBy returns the processes that can end a thread's wait.
func (k *kin) awaitedBy(pid int, task *trace.Task) []int {
	if task.Activity != trace.Blocked && task.Activity != trace.Sleeping {
		return nil
	}
	dir := processDir(pid).thread(task.TID)
	w, _ := dir.wait()
	if w == nil {
		return nil
	}
	wanted := int(int32(w.args[0]))
	switch w.number {
	case unix.SYS_WAIT4:
	case unix.SYS_WAITID:
		if wanted = 0; w.args[0] == unix.P_PID {
			wanted = int(int32(w.args[1]))
		}
	default:
		return k.otherEnds(pid, awaitedPipes(dir, w))
	}
	if wanted > 0 {
		return []int{wanted}
	}
	return slices.DeleteFunc(slices.Clone(k.members), func(member int) bool { return k.parents[member] != pid })
}

// mostTelling passes over threads that only wait for others.
func mostTelling(tasks []trace.Task) *trace.Task {
	if len(tasks) == 0 {
		return nil
	}
	return &tasks[max(slices.IndexFunc(tasks, func(t trace.Task) bool { return t.Activity != trace.AwaitingThread }), 0)]
}

func endOfChild(pid int) *trace.End {
	s, err := processDir(pid).stat()
	switch {
	case err != nil || !s.ended() || s.threads > 1: // only its main thread has left
		return nil
	case s.exitStatus.Signaled():
		return &trace.End{Kind: trace.Signaled, Signal: unix.SignalName(s.exitStatus.Signal())}
	}
	return &trace.End{Kind: trace.Exited, Status: s.exitStatus.ExitStatus()}
}

// programOf is empty for a process that has gone.
func programOf(pid int) string {
	name, _ := processDir(pid).read("comm")
	if path, err := os.Readlink(processDir(pid).path("exe")); err == nil {
		name = filepath.Base(strings.TrimSuffix(path, " (deleted)"))
	}
	return strings.ToValidUTF8(name, "\ufffd")
}

var scriptRunners = []string{"sh", "dash", "bash", "zsh", "ksh", "csh", "tcsh", "perl", "ruby", "julia"}

// scriptOf takes the first argument of a shell or the like only if that is a file.
func scriptOf(pid int, program string) string {
	dir := processDir(pid)
	command, _ := dir.read("cmdline")
	args := strings.Split(command, "\x00")
	if !slices.Contains(scriptRunners, program) || len(args) < 2 {
		return Script(pid)
	}
	path := args[1]
	if !filepath.IsAbs(path) {
		path = dir.path("cwd/" + path)
	}
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return ""
	}
	return strings.ToValidUTF8(args[1], "\ufffd")
}
