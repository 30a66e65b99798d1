package analyze

import (
	"cmp"
	"path"
	"regexp"
	"slices"
	"strings"

	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/trace"
)

// doing is what a thread outside MPI is up to.
type doing struct {
	what string       // such as "computing" or "blocked in flock on /tmp/cache"; empty if unknown
	site trace.SiteID // the innermost frame of the program's own code
	task *trace.Task
}

func (m *model) doing(w *waitfor.Wait) doing {
	process := &m.processes[w.Rank].Process
	task := w.Task
	// A thread that waits for another tells less than that other one.
	for i := range process.Tasks {
		other := &process.Tasks[i]
		if task != nil && task.Activity == trace.AwaitingThread && other.Activity != trace.AwaitingThread && other.Activity != "" {
			task = other
		}
	}
	if process.Stopped {
		return doing{what: "suspended"}
	}
	if task == nil {
		return doing{}
	}
	d := doing{what: strings.Replace(string(task.Activity), "-", " another ", 1), site: m.ownFrame(task.Stack), task: task}
	if task.Activity == trace.Blocked && task.Syscall != "" {
		d.what += " in " + task.Syscall
	}
	if task.Activity == trace.Blocked && task.On != "" {
		d.what += " on " + task.On
	}
	return d
}

var systemLibrary = regexp.MustCompile(`^(ld-|linux-vdso|\[vdso|lib(c|m|pthread|rt|dl|gcc_s|gfortran|gomp|omp|iomp5|stdc\+\+|c\+\+|ifcore)[-.])`)

// ownFrame returns the innermost frame that is not the system's, and has a line if any has.
func (m *model) ownFrame(stack []trace.SiteID) trace.SiteID {
	var named trace.SiteID
	for _, id := range stack {
		s := m.job.Site(id)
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

// ownFrames drops the system's frames from the outer end of a stack, and all but the entry into the
// system from its inner end.
func (m *model) ownFrames(stack []trace.SiteID) []trace.SiteID {
	own := func(id trace.SiteID) bool {
		s := m.job.Site(id)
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
