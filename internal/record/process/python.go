package process

import (
	"cmp"
	"os"
	"strings"

	"mpitrace/internal/record/stacks/python"
	"mpitrace/internal/record/stacks/unwind"
	"mpitrace/trace"
)

// Script returns the file or module that a process runs, if it is a Python interpreter.
func Script(pid int) string {
	dir := processDir(pid)
	executable, _ := os.Readlink(dir.path("exe"))
	command, _ := os.ReadFile(dir.path("cmdline"))
	return python.Script(executable, strings.Split(strings.TrimSuffix(string(command), "\x00"), "\x00"))
}

func (t *target) findPython() {
	executable, _ := os.Readlink(t.dir.path("exe"))
	t.python, t.noPython = python.Find(t.Process, executable)
	t.Uncut = t.python != nil
	t.ownNumbers = t.python != nil && len(numbersOf(t.pid)) > 1
}

// numbersOf returns a thread's number in each pid namespace, from this process's inwards.
func numbersOf(tid int) []string {
	status, _ := ReadSmall(processDir(tid).path("status"))
	return strings.Fields(valueOf(status, "NSpid"))
}

// innerTID returns the number by which the interpreter knows a thread.
func (t *target) innerTID(tid int) int {
	if t.ownNumbers {
		if numbers := numbersOf(tid); len(numbers) > 0 {
			return int(number(numbers[len(numbers)-1]))
		}
	}
	return tid
}

// pythonStack is read as near as can be to the moment of the native one.
type pythonStack struct {
	frames []python.Frame
	err    error
}

func (t *target) pythonStack(tid int) (s pythonStack) {
	if t.python != nil {
		s.frames, s.err = t.python.Frames(t.innerTID(tid))
	}
	return s
}

// withPython adds a thread's Python frames to its native ones, or tells the task why it can't.
func (t *thread) withPython(rank *target, task *trace.Task, native []unwind.Frame) []unwind.Frame {
	if len(native) == 0 {
		t.python = rank.pythonStack(t.tid) // they need no stop
	}
	if err := cmp.Or(rank.noPython, t.python.err); err != nil {
		task.NoPython = err.Error()
	}
	if rank.python == nil {
		return native
	}
	if task.NoStack != "" && len(t.python.frames) > 0 {
		task.NoStack += "; no Python frame is missing"
	}
	return rank.python.Merge(native, t.python.frames)
}
