package agent

import (
	"time"

	"mpitrace/trace"
)

const (
	// usualInterval leaves time to write within the second that a kill may lose. A short stall
	// threshold brings it down, so that the verdict is prompt.
	usualInterval    = 750 * time.Millisecond
	shortestInterval = 400 * time.Millisecond
	longestInterval  = 5 * time.Second
	// intervalPerHost holds a job's writes to a shared file system to a fixed rate.
	intervalPerHost = 2 * time.Millisecond
	// processesPerPulse bounds the reading of /proc, which goes round the ranks.
	processesPerPulse = 8
)

// progress follows whether the job moves on this host.
type progress struct {
	moved    trace.Time // the last progress, or the end of a suspension
	lastBeat trace.Time
	stalled  bool
	nextRank int
	stopped  int // ranks that a signal or a debugger holds
	files    fileWatch
	// frozen is when the job was found to be given up by --kill-on-stall.
	frozen     trace.Time
	terminated bool
}

func (a *agent) jobSize() (size int) {
	for _, r := range a.ranks {
		size = max(size, r.size)
	}
	return size
}

func (a *agent) interval() time.Duration {
	hosts := a.jobSize() / len(a.ranks)
	wanted := min(max(shortestInterval, a.recording.StallAfter/10), usualInterval)
	return min(max(wanted, time.Duration(hosts)*intervalPerHost), longestInterval)
}

// beat looks at the ranks and the host, and saves what is new.
func (a *agent) beat() {
	p, now := &a.progress, a.clock.Now()
	for range min(len(a.ranks), processesPerPulse) {
		p.nextRank = (p.nextRank + 1) % len(a.ranks)
		a.ranks[p.nextRank].sampleProcess(now)
	}
	agentResumed := p.lastBeat != 0 && time.Duration(now-p.lastBeat) > a.interval()+2*time.Second
	stoppedBefore := p.stopped
	p.lastBeat, p.stopped = now, 0
	for _, r := range a.ranks {
		if a.reap(r, now) {
			continue
		}
		before := r.activity.Changes
		a.observe(r)
		a.tendStacks(r, now)
		a.written.outdated = a.written.outdated || r.activity.Changes != before
		p.moved = max(p.moved, r.activity.Progress)
		if r.process.Stopped {
			p.stopped++
		}
	}
	a.watchFiles(now)
	for _, r := range a.ranks {
		p.moved = max(p.moved, r.process.FileIO)
	}
	if a.network.Sample() || agentResumed || p.stopped < stoppedBefore {
		p.moved = now
	}
	if time.Duration(now-p.moved) >= a.recording.StallAfter/2 {
		a.network.ClaimAttempts(a.jobListens)
	}
	if p.stopped != stoppedBefore || a.network.Changed() {
		a.written.outdated = true
	}

	quiet := time.Duration(now - p.moved)
	stalled := quiet >= a.recording.StallAfter
	if stalled && !p.stalled {
		a.store.MarkStall()
	}
	p.stalled = stalled
	a.endIfFrozen(now)
	a.sites.resolve(quiet >= shortestInterval/2)
	a.save(a.written.outdated || time.Now().After(a.written.refreshDue))
}

func (a *agent) pulse(now trace.Time) *trace.Pulse {
	pulse := &trace.Pulse{
		At: now, Interval: a.interval(), Snapshot: a.written.at, JobSize: a.jobSize(), Ranks: len(a.ranks),
		Suspended: a.progress.stopped > 0, Final: a.final(),
	}
	moved := a.progress.moved
	for _, r := range a.ranks {
		moved = max(moved, r.activity.Progress)
		if r.end != nil {
			continue
		}
		pulse.Alive++
		if since := r.activity.WaitingSince; since != 0 && !r.process.Stopped {
			pulse.LongestWait = max(pulse.LongestWait, time.Duration(now-since))
		}
	}
	pulse.Quiet = time.Duration(max(now-moved, 0))
	pulse.Gathering = a.gathering()
	return pulse
}

// gathering reports whether stacks or source lines are still to come.
func (a *agent) gathering() bool {
	return !a.sites.idle() || !a.allRanks(func(r *rank) bool { return !r.stacks.underWay })
}
