package model

import (
	"strings"

	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/trace"
)

// Activity is what a thread outside MPI is up to.
type Activity struct {
	What string       // such as "computing" or "blocked in flock on /tmp/cache"; empty if unknown
	Site trace.SiteID // the innermost frame of the program's own code
	Task *trace.Task
}

// ActivityOf returns what a thread outside MPI is up to.
func (m *Model) ActivityOf(w *waitfor.Wait) Activity {
	process := &m.Processes[w.Rank].Process
	task := w.Task
	// A thread that waits for another tells less than that other one.
	for i := range process.Tasks {
		other := &process.Tasks[i]
		// A pool's own threads only pass the wait on to its workers.
		passesOn := len(process.Children) > 0 && len(other.WaitsFor) > 0 && m.Frames.OfStack(other.Stack).User() == nil
		if task != nil && task.Activity == trace.AwaitingThread && other.Activity != trace.AwaitingThread && other.Activity != "" && !passesOn {
			task = other
		}
	}
	if process.Stopped {
		return Activity{What: "suspended"}
	}
	if task == nil {
		return Activity{}
	}
	return m.ActivityOfTask(task)
}

// ActivityOfTask puts an inspected thread into words.
func (m *Model) ActivityOfTask(task *trace.Task) Activity {
	d := Activity{What: strings.Replace(string(task.Activity), "-", " another ", 1), Site: m.OwnFrame(task.Stack), Task: task}
	if task.Activity == trace.Blocked && task.Syscall != "" {
		d.What += " in " + task.Syscall
	}
	if task.Activity == trace.Blocked && task.On != "" {
		d.What += " on " + task.On
	}
	return d
}

// OwnFrame returns the site of a stack that has the user's frame, or else a library's, or zero.
func (m *Model) OwnFrame(stack []trace.SiteID) trace.SiteID {
	if own := m.Frames.OfStack(stack).Own(); own != nil {
		return own.ID
	}
	return 0
}

// IsHelperThread reports whether a thread has never called MPI and shows no sign of work, while another
// thread of its rank waits in MPI.
func (m *Model) IsHelperThread(w *waitfor.Wait) bool {
	return w.Thread == nil && (w.Task == nil || w.Task.Activity == trace.Blocked) && len(m.Graph.Of(w.Rank)) > 1
}
