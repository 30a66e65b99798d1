package model

import (
	"cmp"
	"path"
	"regexp"
	"slices"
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
		if task != nil && task.Activity == trace.AwaitingThread && other.Activity != trace.AwaitingThread && other.Activity != "" {
			task = other
		}
	}
	if process.Stopped {
		return Activity{What: "suspended"}
	}
	if task == nil {
		return Activity{}
	}
	d := Activity{What: strings.Replace(string(task.Activity), "-", " another ", 1), Site: m.OwnFrame(task.Stack), Task: task}
	if task.Activity == trace.Blocked && task.Syscall != "" {
		d.What += " in " + task.Syscall
	}
	if task.Activity == trace.Blocked && task.On != "" {
		d.What += " on " + task.On
	}
	return d
}

var systemLibrary = regexp.MustCompile(`^(ld-|linux-vdso|\[vdso|lib(c|m|pthread|rt|dl|gcc_s|gfortran|gomp|omp|iomp5|stdc\+\+|c\+\+|ifcore)[-.])`)

// OwnFrame returns the innermost frame that is not the system's, and has a line if any has.
func (m *Model) OwnFrame(stack []trace.SiteID) trace.SiteID {
	var named trace.SiteID
	for _, id := range stack {
		s := m.Job.Site(id)
		if s == nil || systemLibrary.MatchString(path.Base(s.Module)) || strings.HasPrefix(s.File, "/usr/include/") {
			continue
		}
		if s.Line > 0 {
			return id
		}
		if s.Function != "" {
			named = cmp.Or(named, id)
		}
	}
	return named
}

// OwnFrames drops the system's frames from the outer end of a stack, and all but the entry into the
// system from its inner end.
func (m *Model) OwnFrames(stack []trace.SiteID) []trace.SiteID {
	own := func(id trace.SiteID) bool {
		s := m.Job.Site(id)
		return id == 0 || s != nil && !systemLibrary.MatchString(path.Base(s.Module)) && s.Function != "_start"
	}
	first := slices.IndexFunc(stack, own)
	if first < 0 {
		return stack
	}
	for !own(stack[len(stack)-1]) {
		stack = stack[:len(stack)-1]
	}
	return stack[max(first-1, 0):]
}

// IsHelperThread reports whether a thread has never called MPI and shows no sign of work, while another
// thread of its rank waits in MPI.
func (m *Model) IsHelperThread(w *waitfor.Wait) bool {
	return w.Thread == nil && (w.Task == nil || w.Task.Activity == trace.Blocked) && len(m.Graph.Of(w.Rank)) > 1
}
