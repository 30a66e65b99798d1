package agent

import (
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"mpitrace/internal/record/process"
	"mpitrace/internal/record/ring"
	"mpitrace/trace"
)

// stacks is the source of what a quiet rank's threads are doing.
type stacks struct {
	rank       *rank
	ownThreads []int // the program's, before MPI started
	tasks      []trace.Task
	progress   trace.Time // the rank's when they were taken; they hold while it stays so
	taken      trace.Time
	underWay   bool

	inspection inspection
}

// inspection is the part of stacks that gather uses.
type inspection struct {
	before         processSample
	library, inMPI []int // threads
	tasks          []trace.Task
	sites          []trace.Site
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

// prepare picks a rank shortly before its quiet could count as a stall, or at once if it has no
// shim, and again whenever the quiet has doubled.
func (s *stacks) prepare(a *agent, why occasion) bool {
	r, now := s.rank, a.clock.Now()
	quiet := time.Duration(now - r.activity.Progress)
	early := r.connection != nil && quiet < max(a.recording.StallAfter-2*a.interval(), a.recording.StallAfter/2)
	current := s.progress == r.activity.Progress && quiet < 2*time.Duration(s.taken-s.progress)
	if why&onPulse == 0 || r.end != nil || early || current {
		return false
	}
	if s.progress != r.activity.Progress {
		s.tasks = nil
	}
	s.progress, s.taken, s.underWay = r.activity.Progress, now, true

	var library []int
	r.withReader(func(reader *ring.Reader) { library = reader.TasksAtStart() })
	library = slices.DeleteFunc(library, func(tid int) bool {
		return slices.Contains(s.ownThreads, tid) || slices.Contains(r.activity.Threads, tid)
	})
	s.inspection = inspection{before: r.newProcessSample(now), library: library, inMPI: r.activity.InMPI}
	return true
}

func (s *stacks) gather() {
	inspecting <- struct{}{}
	defer func() { <-inspecting }()
	i := &s.inspection
	i.before.take()
	i.tasks, i.sites = process.Tasks(i.before.pid, i.library, i.inMPI)
}

func (s *stacks) report(a *agent) {
	s.inspection.before.keep()
	s.tasks, s.underWay = s.inspection.tasks, false
	for i := range s.tasks {
		s.tasks[i].At = s.taken
	}
	a.sites.add(s.inspection.sites)
	a.runSource(a.symbolizer, onRequest)
}
