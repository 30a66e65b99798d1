package agent

import (
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"mpitrace/internal/record/process"
	"mpitrace/internal/record/ring"
	"mpitrace/trace"
)

// stacks holds what a quiet rank's threads were found doing.
type stacks struct {
	ownThreads []int // the program's, before MPI started
	tasks      []trace.Task
	progress   trace.Time // the rank's when they were taken; they hold while it stays so
	taken      trace.Time
	underWay   bool
}

type inspection struct {
	rank  *rank
	tasks []trace.Task
	sites []trace.Site
}

// inspecting bounds how many ranks are stopped for their stacks at once.
var inspecting = make(chan struct{}, 8)

func programThreads(pid int) (tids []int) {
	threads, _ := procfs.AllThreads(pid) // none, if it is gone
	for _, thread := range threads {
		tids = append(tids, thread.PID)
	}
	return tids
}

// tendStacks inspects a rank shortly before its quiet could count as a stall, and again whenever
// the quiet has doubled.
func (a *agent) tendStacks(r *rank, now trace.Time) {
	s := &r.stacks
	quiet := time.Duration(now - r.activity.Progress)
	threshold := max(a.recording.StallAfter-2*a.interval(), a.recording.StallAfter/2)
	if s.underWay || r.end != nil || quiet < threshold || (s.progress == r.activity.Progress && quiet < 2*time.Duration(s.taken-s.progress)) {
		return
	}
	if s.progress != r.activity.Progress {
		s.tasks = nil
	}
	r.sampleProcess(now)
	s.progress, s.taken, s.underWay = r.activity.Progress, now, true

	var library []int
	r.withReader(func(reader *ring.Reader) { library = reader.TasksAtStart() })
	library = slices.DeleteFunc(library, func(tid int) bool {
		return slices.Contains(s.ownThreads, tid) || slices.Contains(r.activity.Threads, tid)
	})
	go func(pid int, inMPI []int) {
		inspecting <- struct{}{}
		defer func() { <-inspecting }()
		tasks, sites := process.Tasks(pid, library, inMPI)
		a.inspected <- inspection{r, tasks, sites}
	}(r.hello.PID, r.activity.InMPI)
}

func (a *agent) collectStacks(result inspection) {
	s := &result.rank.stacks
	for i := range result.tasks {
		result.tasks[i].At = s.taken
	}
	s.tasks, s.underWay = result.tasks, false
	a.sites.add(result.sites)
	a.sites.resolve(true)
}
