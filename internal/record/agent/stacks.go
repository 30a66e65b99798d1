package agent

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/prometheus/procfs"

	"mpitrace/internal/record/process"
	"mpitrace/internal/record/ring"
	"mpitrace/trace"
)

const (
	// mostInspections bounds how many ranks are inspected at once.
	mostInspections = 16
	// inspectionRound is how often the stacks taken so far are handed over. An inspection that outlasts
	// its round no longer keeps another from starting.
	inspectionRound = 250 * time.Millisecond
	// stuckAfter is when an inspection is no longer waited for, as when it needs a file system that hangs.
	stuckAfter = 3 * time.Second
	// firstEarlyLook is the quiet of a host at which stacks are taken whatever the stall threshold,
	// since a time limit may end the job before that.
	firstEarlyLook = 5 * time.Second
)

// rankStacks says what a quiet rank's threads are doing.
type rankStacks struct {
	ownThreads []int // the program's, before MPI started
	tasks      []trace.Task
	earlier    []trace.Task // of a rank with no shim
	children   []trace.Child
	progress   trace.Time // the rank's when they were taken; they hold while it stays so
	taken      trace.Time
	underWay   bool
}

// stacks is the source of the ranks' stacks. It works in rounds, so that a verdict need not wait for all.
type stacks struct {
	runner *runner
	picked trace.Time // the pulse from which the queue was last filled
	// lastEarlyLook is the host's quiet at that look. The next needs twice as much, so that a job with
	// long quiet phases pays for few.
	lastEarlyLook time.Duration

	queue    []*inspection // likely culprits first
	started  map[*inspection]time.Time
	finished chan *inspection
	done     []*inspection
}

type inspection struct {
	before         processSample
	library, inMPI []int // threads
	noShim         bool
	exceptions     map[int]uint64
	tasks          []trace.Task
	children       []trace.Child
	sites          []trace.Site
}

func newStacksRunner() *runner {
	s := &stacks{started: map[*inspection]time.Time{}, finished: make(chan *inspection, mostInspections)}
	s.runner = &runner{source: s, slow: true}
	return s.runner
}

func programThreads(pid int) (tids []int) {
	threads, _ := procfs.AllThreads(pid) // none, if it is gone
	for _, thread := range threads {
		tids = append(tids, thread.PID)
	}
	return tids
}

func (s *stacks) prepare(a *agent, _ occasion) bool {
	s.queue = slices.DeleteFunc(s.queue, func(i *inspection) bool {
		r := i.before.rank
		r.stacks.underWay = r.end == nil && r.stacks.progress == r.activity.Progress
		return !r.stacks.underWay
	})
	if s.picked != a.progress.observed { // a pulse may have passed during the last round
		s.picked = a.progress.observed
		s.pick(a)
	}
	return len(s.queue) > 0 || len(s.finished) > 0 || s.awaitsSome()
}

// pick queues a rank shortly before its quiet could count as a stall, and again whenever the quiet
// has doubled. One that has no shim is queued at every pulse.
func (s *stacks) pick(a *agent) {
	threshold := max(a.recording.StallAfter-2*a.interval(), a.recording.StallAfter/2)
	early := a.quiet() >= max(firstEarlyLook, 2*s.lastEarlyLook) && a.quiet() < threshold
	if early {
		s.lastEarlyLook = a.quiet()
	}
	for _, r := range a.ranks {
		quiet, quietThen := time.Duration(s.picked-r.activity.Progress), time.Duration(r.stacks.taken-r.stacks.progress)
		due := quiet >= threshold
		current := r.stacks.progress == r.activity.Progress && quiet < 2*quietThen && quietThen >= threshold
		if r.end == nil && !r.stacks.underWay && (early || due && !current || r.connection == nil && !a.over()) {
			s.queue = append(s.queue, r.newInspection(a.clock.Now()))
		}
	}
	culpritsFirst(s.queue)
}

func (r *rank) newInspection(now trace.Time) *inspection {
	s := &r.stacks
	if s.progress != r.activity.Progress {
		s.tasks, s.children = nil, nil
	}
	s.progress, s.taken, s.underWay = r.activity.Progress, now, true

	var library []int
	var exceptions map[int]uint64
	r.withReader(func(reader *ring.Reader) { library, exceptions = reader.TasksAtStart(), reader.CXXExceptions() })
	library = slices.DeleteFunc(library, func(tid int) bool {
		return slices.Contains(s.ownThreads, tid) || slices.Contains(r.activity.Threads, tid)
	})
	return &inspection{before: r.newProcessSample(now), library: library, inMPI: r.activity.InMPI, noShim: r.connection == nil, exceptions: exceptions}
}

func (i *inspection) take() {
	i.before.take()
	if i.noShim { // nothing tells which threads are in MPI, but those that spin are as safe to stop
		i.inMPI = process.Spinning(i.before.pid)
	}
	i.tasks, i.sites = process.Tasks(i.before.pid, i.library, i.inMPI)
	i.markExceptions()
	i.children, i.sites = process.Children(i.before.pid, i.tasks, i.sites)
	for t := range i.tasks {
		if task := &i.tasks[t]; i.noShim && task.Activity == "" {
			task.Activity = trace.Computing
		}
	}
}

// culpritsFirst puts ranks outside MPI first, and then takes turns among the places where the others
// wait. So a rank that waits alone comes early, and so does one of each crowd.
func culpritsFirst(queue []*inspection) {
	atPlace, turn := map[trace.SiteID]int{}, map[*inspection]int{}
	for _, i := range queue {
		if len(i.inMPI) > 0 {
			place := i.before.rank.waitingPlace()
			atPlace[place]++
			turn[i] = atPlace[place]
		}
	}
	slices.SortStableFunc(queue, func(a, b *inspection) int { return cmp.Compare(turn[a], turn[b]) })
}

// waitingPlace is the site of an open call as of the last snapshot, or zero.
func (r *rank) waitingPlace() trace.SiteID {
	if r.state != nil {
		for _, thread := range r.state.Threads {
			if thread.Open != nil {
				return thread.Open.Site
			}
		}
	}
	return 0
}

func (s *stacks) awaitsSome() bool {
	for _, start := range s.started {
		if time.Since(start) < stuckAfter {
			return true
		}
	}
	return false
}

func (s *stacks) gather() {
	start, end, free := time.Now(), time.After(inspectionRound), mostInspections
	for len(s.queue) > 0 || len(s.finished) > 0 || s.awaitsSome() {
		for ; free > 0 && len(s.queue) > 0; free-- {
			i := s.queue[0]
			s.queue, s.started[i] = s.queue[1:], time.Now()
			go func() {
				i.take()
				s.finished <- i
			}()
		}
		select {
		case i := <-s.finished:
			if !s.started[i].Before(start) {
				free++
			}
			delete(s.started, i)
			s.done = append(s.done, i)
		case <-end:
			return
		}
	}
}

func (i *inspection) markExceptions() {
	for t, task := range i.tasks {
		if address := i.exceptions[task.TID]; address != 0 && process.InCXXException(i.before.pid, address) {
			i.tasks[t].Exception = true
		}
	}
}

func (s *stacks) report(a *agent) {
	for _, i := range s.done {
		i.before.keep()
		kept := &i.before.rank.stacks
		for t := range i.tasks {
			i.tasks[t].At = kept.taken
		}
		if kept.underWay = false; len(i.tasks) > 0 { // else it has ended, and an earlier look is the last
			if i.noShim {
				kept.earlier = append(kept.earlier, kept.tasks...)
			}
			kept.tasks, kept.children = i.tasks, i.children
		}
		a.sites.add(i.sites)
	}
	s.done = nil
	a.runSource(a.symbolizer, onRequest)
	a.runSource(s.runner, onRequest)
}

// missingStacks returns a problem if a verdict would now have to do without some stacks.
func (a *agent) missingStacks() []string {
	missing := 0
	for _, r := range a.ranks {
		if s := &r.stacks; r.end == nil && (s.progress != r.state.Progress || s.underWay && s.tasks == nil) {
			missing++
		}
	}
	if missing == 0 || !a.progress.stalled && !a.over() {
		return nil
	}
	return []string{fmt.Sprintf("there was no time for the stacks of %s of its %s ranks",
		humanize.Comma(int64(missing)), humanize.Comma(int64(len(a.ranks))))}
}
