package agent

import (
	"time"

	"mpitrace/trace"
)

// idleShare is how many times a snapshot's cost passes before one is taken with no news, just to
// refresh CPU times and counters.
const idleShare = 1000

// written follows the saving of snapshots and pulses. One write is under way at a time, off the
// loop, and what is asked for meanwhile becomes one more.
type written struct {
	at         trace.Time // of the last snapshot on the disk
	final      bool       // the last snapshot that was tried is
	err        error      // of that one
	outdated   bool
	refreshDue time.Time

	busy                        bool
	snapshotWanted, pulseWanted bool
	flushing                    []*rank // wait for the next save

	clock     []trace.ClockSample
	clockStep trace.Time // between kept samples
}

// save asks for a pulse, after a snapshot if one is wanted.
func (a *agent) save(snapshot bool) {
	a.written.snapshotWanted, a.written.pulseWanted = a.written.snapshotWanted || snapshot, true
}

// startSave begins the save that was asked for, unless one is under way.
func (a *agent) startSave() {
	w := &a.written
	if w.busy || !w.pulseWanted {
		return
	}
	snapshot, flushing := w.snapshotWanted || a.final() && !w.final, w.flushing
	w.snapshotWanted, w.pulseWanted, w.flushing = false, false, nil
	switch {
	case a.complete:
		a.answerFlushes(flushing)
	case snapshot:
		a.writeSnapshot(flushing)
	default:
		a.writePulse(flushing)
	}
}

// offLoop runs a write on a goroutine of its own, and then the rest on the loop.
func (a *agent) offLoop(write, then func()) {
	a.written.busy = true
	go func() {
		write()
		a.wrote <- then
	}()
}

func (a *agent) writeSnapshot(flushing []*rank) {
	w, start := &a.written, time.Now()
	host := a.snapshot()
	w.outdated, w.final = false, host.Final
	w.refreshDue = time.Now().Add(min(idleShare*time.Since(start), 10*time.Second))
	a.writeState(host, flushing)
}

// writeState gives up the samples before the totals, where the disk has no room for both.
func (a *agent) writeState(host *trace.Host, flushing []*rank) {
	w := &a.written
	var err error
	a.offLoop(func() {
		a.history.flush()
		err = a.store.WriteState(host)
		a.history.flush() // to learn of a stretch that the store has ended meanwhile
	}, func() {
		if err != nil && host.Profile != nil {
			a.writeState(a.sites.sampled.leaveOut(host), flushing)
			return
		}
		// The store reports its own failures, and the next pulse tries again.
		if w.err = err; err == nil {
			w.at = host.At
		} else {
			w.outdated = true
		}
		a.writePulse(flushing)
	})
}

func (a *agent) writePulse(flushing []*rank) {
	pulse := a.pulse(a.clock.Now())
	// Asking whether it is frozen takes the disk too. The watcher freezes only a stalled job.
	mayBeFrozen, frozen := a.progress.stalled && a.progress.frozen == 0, false
	a.offLoop(func() {
		_ = a.store.WritePulse(pulse) // a host that can't write falls silent
		frozen = mayBeFrozen && a.store.Frozen()
	}, func() {
		if frozen {
			a.progress.frozen = a.clock.Now()
		}
		if pulse.Final && a.supervised != nil {
			a.complete = true
			a.standby.dismiss()
			close(a.hostDone)
		}
		a.answerFlushes(flushing)
	})
}
