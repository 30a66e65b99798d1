package agent

import (
	"slices"
	"time"

	"mpitrace/trace"
)

// suspensions has the spans within which a rank was stopped or frozen, so that the analysis
// blames no one for them.
type suspensions struct {
	spans []trace.Suspension
	slept trace.Suspension // the last time that the agent itself did not run
}

// observe takes two successive looks at a rank. An agent that is frozen with its job never sees a
// stopped rank, only one that has had no CPU time meanwhile.
func (s *suspensions) observe(before, now *trace.Process) {
	switch {
	case before.At == 0:
	case before.Stopped || now.Stopped:
		s.add(before.At, now.At)
	case before.At <= s.slept.From && s.slept.To <= now.At:
		// The rank ran before and after, and the agent's clock can miss a little of either.
		if asleep := time.Duration(s.slept.To - s.slept.From); now.CPUTime-before.CPUTime < time.Duration(now.At-before.At)-asleep/2 {
			s.add(s.slept.From, s.slept.To)
		}
	}
}

// add keeps the spans apart and in order. Past a bound, the shortest is forgotten.
func (s *suspensions) add(from, to trace.Time) {
	all := s.spans
	for len(all) > 0 && all[len(all)-1].To >= from {
		last := all[len(all)-1]
		from, to, all = min(from, last.From), max(to, last.To), all[:len(all)-1]
	}
	if len(all) == trace.MostSuspensions {
		shortest := 0
		for i, span := range all {
			if span.To-span.From < all[shortest].To-all[shortest].From {
				shortest = i
			}
		}
		all = slices.Delete(all, shortest, shortest+1)
	}
	s.spans = append(all, trace.Suspension{From: from, To: to})
}
