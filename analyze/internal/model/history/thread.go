package history

import "mpitrace/shim/calls"

// A rank's time is that of its main thread: a helper may sit in a receive all along at no cost.
// Which thread that is can change, so it is the one that has lately made most calls.
type election struct {
	main uint16
	lead int
}

const (
	// The thread that starts MPI begins with a lead.
	firstLead, maxLead = 8, 64
	// Helpers seldom call collectives, so one counts for many other calls.
	collectiveVotes = 16
)

// helps counts the head of a rank with several threads, and reports whether a helper made it.
func (r *rank) helps() bool {
	e, votes := &r.election, 1
	switch {
	case r.head.Call.Folded || r.plan.starts:
		votes = 0
	case r.plan.class == calls.Collective || r.plan.class == calls.Finalize:
		votes = collectiveVotes
	}
	if r.plan.thread != e.main {
		votes = -votes
	}
	if e.lead = min(e.lead+votes, maxLead); e.lead < 0 {
		e.main, e.lead = r.plan.thread, -e.lead
	}
	return r.plan.thread != e.main || r.enter < r.left && !r.head.Call.Folded
}
