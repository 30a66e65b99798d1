package agent

import (
	"time"

	"mpitrace/internal/record/parts"
	"mpitrace/trace"
)

const (
	// A short stall threshold brings the interval down, so that the verdict is prompt.
	shortestInterval = 400 * time.Millisecond
	longestInterval  = 5 * time.Second
	// intervalPerHost holds a job's writes to a shared file system to a fixed rate.
	intervalPerHost = 2 * time.Millisecond
	// sourcesTimeout bounds how long a pulse waits for the sources. A late one counts for the next.
	sourcesTimeout = 100 * time.Millisecond
	maxListedRanks = 32 // keeps a pulse small
	// longestUnseen is how long a stall waits for a reading of the network, which may never come.
	longestUnseen = 2 * time.Minute
)

// progress follows whether the job moves on this host.
type progress struct {
	moved       trace.Time // the last progress, or the end of a suspension
	networkRead trace.Time // when the last finished reading of sockets and RDMA began
	awake       trace.Time // when the loop last ran
	stalled     bool
	stopped     int // ranks that a signal or a debugger holds
	suspensions suspensions

	begun    bool      // a pulse waits for its sources
	due      time.Time // the end of that wait, or else the next pulse
	pulses   int
	observed trace.Time // when the last pulse read the ranks

	// frozen is when the job was found to be given up by --kill-on-stall.
	frozen   trace.Time
	endSteps int // that have been taken since
}

func (a *agent) jobSize() (size int) {
	size = a.givenSize
	for _, r := range a.ranks {
		size = max(size, r.size)
	}
	return size
}

func (a *agent) interval() time.Duration {
	hosts := a.jobSize() / max(len(a.ranks), 1)
	wanted := min(max(shortestInterval, a.recording.StallAfter/10), parts.UsualInterval)
	return min(max(wanted, time.Duration(hosts)*intervalPerHost), longestInterval)
}

func (a *agent) mostHandles() (most int) {
	for _, r := range a.ranks {
		most = max(most, r.activity.Handles)
	}
	return most
}

func (a *agent) quiet() time.Duration { return a.progress.quiet(a.clock.Now(), a.recording.StallAfter) }

// quiet stays short of the threshold until the network has been read near it: payload may be moving unseen.
func (p *progress) quiet(now trace.Time, threshold time.Duration) time.Duration {
	quiet, seen := time.Duration(max(now-p.moved, 0)), time.Duration(p.networkRead-p.moved)
	if seen < threshold-min(threshold/2, blockedAfter) && quiet-threshold < longestUnseen {
		return min(quiet, max(threshold-time.Millisecond, 0))
	}
	return quiet
}

// noteAwake keeps the time for which the agent itself was suspended out of the quiet.
func (a *agent) noteAwake() {
	p, now := &a.progress, a.clock.Now()
	if p.awake != 0 && time.Duration(now-p.awake) > a.interval()+2*time.Second {
		p.moved = now
		p.suspensions.slept = trace.Suspension{From: p.awake, To: now}
	}
	p.awake = now
}

// advancePulse begins a pulse that is due, and ends one whose sources are done or overdue.
func (a *agent) advancePulse(now time.Time) {
	p := &a.progress
	if !p.begun {
		if now.Before(p.due) {
			return
		}
		if a.over() {
			p.due = now.Add(a.interval())
			return
		}
		p.begun, p.due = true, now.Add(sourcesTimeout)
		a.beginPulse()
	}
	if !a.awaitsSources(false) || !now.Before(p.due) {
		p.begun, p.due = false, now.Add(a.interval())
		a.endPulse()
	}
}

func (a *agent) beginPulse() {
	now := a.clock.Now()
	a.progress.observed = now
	for _, r := range a.ranks {
		if !a.reap(r, now) {
			a.observe(r)
		}
	}
	a.runSources(onPulse)
}

// endPulse judges whether the host has stalled, and saves what is new.
func (a *agent) endPulse() {
	p, stopped := &a.progress, 0
	for _, r := range a.ranks {
		if r.process.Stopped {
			stopped++
		}
	}
	if stopped < p.stopped {
		p.moved = a.clock.Now()
	}
	if stopped != p.stopped {
		p.stopped, a.written.outdated = stopped, true
	}
	stalled := a.quiet() >= a.recording.StallAfter
	if stalled && !p.stalled {
		a.history.markStall()
	}
	p.stalled = stalled
	a.endIfFrozen(a.clock.Now())
	a.save(a.written.outdated || time.Now().After(a.written.refreshDue))
	if p.pulses++; p.pulses == a.pulseLimit {
		a.ending.noted = true
	}
}

func (a *agent) pulse(now trace.Time) *trace.Pulse {
	w := &a.written
	pulse := &trace.Pulse{
		At: now, Interval: a.interval(), JobSize: a.jobSize(), Ranks: len(a.ranks) + a.inherited.Ended,
		Quiet: a.quiet(), Suspended: a.progress.stopped > 0, Gathering: a.gathering() || w.snapshotWanted,
		Final: w.final && a.final() && !w.snapshotWanted, Uptime: trace.Uptime(), Replaces: a.inherited.Parts,
	}
	pulse.MemoryPermille = int(1000 * a.memory.reading.Share)
	pulse.Handles = a.mostHandles()
	if !w.outdated {
		pulse.Snapshot = w.at
	}
	for _, r := range a.ranks {
		if !r.gone && len(pulse.RankPIDs) < maxListedRanks {
			pulse.RankPIDs = append(pulse.RankPIDs, r.hello.PID)
		}
		if r.end != nil {
			continue
		}
		pulse.Alive++
		if since := r.activity.WaitingSince; since != 0 && !r.process.Stopped {
			pulse.LongestWait = max(pulse.LongestWait, time.Duration(now-since))
		}
	}
	return pulse
}
