package agent

import (
	"os"
	"time"
)

// run is the agent's loop. It owns all state, and waits for no source and no disk: it starts work,
// and takes the results. It returns once nothing is left to record, and all is saved.
func (a *agent) run(terminate <-chan os.Signal) {
	defer close(a.done)
	timer := time.NewTimer(0)
	defer timer.Stop()
	for !a.over() || !a.saved() {
		var written func()
		select {
		case next := <-a.arrivals:
			if a.allRanks(func(r *rank) bool { return a.reap(r, a.clock.Now()) }) {
				_ = next.connection.Close() // a later job of the same name, which starts its own agent
				break
			}
			a.admit(next)
		case first := <-a.requests:
			a.serve(first)
		case r := <-a.gathered:
			a.collect(r)
		case written = <-a.wrote:
		case <-a.standby.due:
			a.renewStandby()
		case <-a.memory.due:
			a.runSource(a.memory.runner, onRequest)
		case <-terminate:
			a.save(true)
		case <-timer.C:
		}
		now := time.Now()
		a.noteAwake()
		if written != nil {
			a.written.busy = false
			written()
		}
		a.advancePulse(now)
		a.advanceEnding(now)
		a.startSave()
		timer.Reset(time.Until(earliest(a.progress.due, a.ending.saveBy, a.ending.deadline)))
	}
}

// over reports whether nothing is left to record.
func (a *agent) over() bool {
	if a.pulseLimit > 0 {
		return a.progress.pulses >= a.pulseLimit
	}
	return a.allRanks(func(r *rank) bool { return r.gone })
}

func (a *agent) saved() bool {
	return a.ending.deadline.IsZero() && !a.written.busy && !a.written.pulseWanted
}

// earliest passes over zero times.
func earliest(times ...time.Time) (first time.Time) {
	for _, t := range times {
		if !t.IsZero() && (first.IsZero() || t.Before(first)) {
			first = t
		}
	}
	return first
}
