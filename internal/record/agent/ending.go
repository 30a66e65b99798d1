package agent

import (
	"runtime"
	"slices"
	"time"

	"mpitrace/shim/shm"
	"mpitrace/trace"
)

const (
	// endStateTimeout bounds how long the state at a rank's end waits for the sources. It is saved
	// again when they are done.
	endStateTimeout = 50 * time.Millisecond
	// endSourcesTimeout bounds how long an exiting rank waits for them.
	endSourcesTimeout = 2 * time.Second
	// sealTimeout bounds how long rank 0 of "mpitrace exec" then waits for the trace to be sealed.
	sealTimeout = 5 * time.Second
	// verdictTimeout bounds how long a rank that fails in site mode waits for its verdict.
	verdictTimeout = 2 * time.Second
)

// ending follows the last evidence of ranks that end. A batch system may kill the agent with them.
type ending struct {
	noted            bool      // the sources have yet to hear of it
	saveBy, deadline time.Time // zero unless the sources are awaited
	flushing         []*rank
}

// serve takes a request, together with those that wait behind it: ranks often end at once.
func (a *agent) serve(first request) {
	batch := []request{first}
	for len(a.requests) > 0 {
		batch = append(batch, <-a.requests)
	}
	for _, req := range batch {
		switch r := req.rank; req.kind {
		case shm.Flush:
			r.noteExit()
			r.deathDue = true
			a.ending.flushing = append(a.ending.flushing, r)
			r.sampleDue, a.ending.noted, a.written.outdated = true, true, true
		case shm.Ending:
			// MPI_Finalize is about to close the sockets, so their source gets the core before all else.
			a.runSource(a.socketReader, onEnd)
			runtime.Gosched()
			r.sampleDue, r.finalizing, a.ending.noted = true, req.at, true
		case disconnected:
			a.checkEnd(r, req.at)
		}
	}
}

// advanceEnding runs the sources after an end, and saves once they are done or overdue.
func (a *agent) advanceEnding(now time.Time) {
	e := &a.ending
	if e.noted {
		for _, r := range a.ranks {
			a.observe(r)
			if len(e.flushing) > 0 {
				a.refresh(r) // for the sites of open calls, such as MPI_Abort
			}
		}
		a.runSources(onEnd)
		timeout := endSourcesTimeout
		if a.over() {
			e.deadline = time.Time{} // no rank waits any more, and no later save would bring what is late
			if slices.ContainsFunc(a.ranks, (*rank).endedEarly) {
				timeout = blockedAfter // the line of a death is worth it
			}
		}
		e.noted, e.saveBy, e.deadline = false, earliest(e.saveBy, now.Add(endStateTimeout)), earliest(e.deadline, now.Add(timeout))
	}
	switch {
	case e.deadline.IsZero():
	case !a.awaitsSources(true) || !now.Before(e.deadline):
		w := &a.written
		w.flushing, *e = append(w.flushing, e.flushing...), ending{}
		if w.outdated || len(w.flushing) > 0 || a.final() && !w.final {
			a.save(true)
		}
	case !e.saveBy.IsZero() && !now.Before(e.saveBy):
		if e.saveBy = (time.Time{}); a.written.outdated {
			a.save(true)
		}
	}
}

// answerFlushes lets ranks go on. Rank 0 of "mpitrace exec" is held until the trace is sealed,
// because a batch system ends the agent with the last rank.
func (a *agent) answerFlushes(ranks []*rank) {
	supervised := a.supervised
	for _, r := range ranks {
		hold := r.supervises && r.end != nil && r.end.Kind == trace.Exited && r.state.Finalized
		fails, pid := a.recording.Quiet && r.end != nil && (r.end.Kind != trace.Exited || r.end.Status != 0), r.hello.PID
		go func() {
			if fails {
				a.awaitVerdict(pid)
			}
			if hold {
				select {
				case <-supervised:
				case <-time.After(sealTimeout):
				}
			}
			_, _ = r.connection.Write([]byte{shm.Flush}) // it may have given up
		}()
	}
}

func (a *agent) awaitVerdict(pid int) {
	told := make(chan struct{})
	go func() {
		defer close(told)
		a.tell(a.recording, pid)
	}()
	select {
	case <-told:
	case <-time.After(verdictTimeout):
	}
}
