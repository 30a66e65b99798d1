package agent

import (
	"slices"
	"sync"

	"mpitrace/internal/record/process"
	"mpitrace/internal/record/ring"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// deaths is the source of the stacks of ranks that end. Each waits meanwhile for its flush.
type deaths struct{ batch []*dyingRank }

type dyingRank struct {
	rank      *rank
	pid       int
	death     shm.Moment
	handled   []shm.Moment
	traceback uint64
	cxx       uint64 // where the C++ runtime keeps the thread's exceptions

	found rankDeath
	sites []trace.Site
}

// rankDeath is what was seen of a rank as it ended.
type rankDeath struct {
	task     *trace.Task
	fault    *trace.Fault
	uncaught []trace.SiteID // the traceback that ended its Python program
}

func (s *deaths) prepare(a *agent, _ occasion) bool {
	s.batch = nil
	for _, r := range a.ending.flushing {
		if !r.deathDue {
			continue
		}
		r.deathDue = false
		d := &dyingRank{rank: r, pid: r.hello.PID}
		r.withReader(func(reader *ring.Reader) {
			d.death, d.handled, d.traceback = reader.Dying()
			d.cxx = reader.CXXExceptions()[int(d.death.Tid)]
		})
		if d.death.Tid != 0 && r.death.task == nil || d.traceback != 0 {
			s.batch = append(s.batch, d)
		}
	}
	return len(s.batch) > 0
}

func (s *deaths) gather() {
	for some := range slices.Chunk(s.batch, mostInspections) {
		var group sync.WaitGroup
		for _, d := range some {
			group.Go(d.take)
		}
		group.Wait()
	}
}

func (d *dyingRank) take() {
	if d.death.Tid == 0 {
		d.found.uncaught, d.sites = process.Uncaught(d.pid, d.traceback)
		return
	}
	d.found.task, d.found.fault, d.sites = process.Dying(d.pid, d.death, d.handled)
	if d.cxx != 0 && process.InCXXException(d.pid, d.cxx) {
		d.found.task.Exception = true
	}
}

func (s *deaths) report(a *agent) {
	for _, d := range s.batch {
		if kept := &d.rank.death; d.found.task == nil {
			kept.uncaught = d.found.uncaught
		} else {
			d.found.task.At = a.clock.Now()
			kept.task, kept.fault = d.found.task, d.found.fault
		}
		a.sites.add(d.sites)
	}
	a.runSource(a.symbolizer, onRequest)
}

// addTo puts what was seen into a rank's state, and changes nothing that the state shares.
func (d *rankDeath) addTo(state *trace.Rank) {
	withUncaught := func(task trace.Task) trace.Task {
		if task.TID == state.PID && len(task.RaisedAt) == 0 && len(d.uncaught) > 0 {
			task.Exception, task.RaisedAt = true, d.uncaught
		}
		return task
	}
	if len(d.uncaught) > 0 { // it may wait in MPI_Finalize
		state.Process.Tasks = slices.Clone(state.Process.Tasks)
		for i, task := range state.Process.Tasks {
			state.Process.Tasks[i] = withUncaught(task)
		}
	}
	if state.End != nil && d.task != nil {
		end, task := *state.End, withUncaught(*d.task)
		end.Task, end.Fault, state.End = &task, d.fault, &end
	}
}
