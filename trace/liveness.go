package trace

import (
	"slices"
	"time"
)

// Liveness is what a reader has found out about a host's agent and ranks.
type Liveness uint8

// A sealed trace keeps these values in the flags of each pulse.
const (
	Ended      Liveness = iota // nothing runs there any more
	Recording                  // the agent is at work
	Unrecorded                 // ranks run, and their agent is dead or stopped
	Silent                     // the pulse has stopped, and nothing tells whether the ranks have
)

const (
	livenessShift = 6
	livenessFlags = 3 << livenessShift
)

// Runs reports whether ranks are known to run.
func (l Liveness) Runs() bool { return l == Recording || l == Unrecorded }

// SilentAfter is how long a host may go without a new pulse before its state is out of date. It
// allows for a busy host or file system. p may be nil.
func (p *Pulse) SilentAfter() time.Duration {
	const least, longestInterval = 5 * time.Second, 10 * time.Second
	if p == nil {
		return least
	}
	return least + 3*min(p.Interval, longestInterval)
}

// setLiveness takes what is known of some parts now, in place of what the trace says of them.
func (j *Job) setLiveness(now map[PartID]Liveness) {
	j.Merged = false
	for _, h := range j.Hosts {
		liveness, looked := now[h.Part]
		if looked {
			h.Liveness = liveness
		}
		if h.Final || !slices.ContainsFunc(h.Ranks, func(r *Rank) bool { return r.End == nil }) && h.Liveness != Recording {
			h.Liveness = Ended
		}
		j.Merged = j.Merged || !looked && h.Liveness.Runs()
	}
	j.Running = j.Frozen.IsZero() && slices.ContainsFunc(j.Hosts, func(h *Host) bool { return h.Liveness.Runs() })
	j.Merged = j.Merged && j.Running
}
