package agent

import (
	"slices"

	"mpitrace/trace"
)

const maxSuspensions = 64

// suspensions has the spans within which a rank or the agent did not run, so that the analysis
// blames no one for them.
type suspensions []trace.Suspension

// add keeps the spans apart and in order. Past a bound, the shortest is forgotten.
func (s *suspensions) add(from, to trace.Time) {
	all := *s
	for len(all) > 0 && all[len(all)-1].To >= from {
		last := all[len(all)-1]
		from, to, all = min(from, last.From), max(to, last.To), all[:len(all)-1]
	}
	if len(all) == maxSuspensions {
		shortest := 0
		for i, span := range all {
			if span.To-span.From < all[shortest].To-all[shortest].From {
				shortest = i
			}
		}
		all = slices.Delete(all, shortest, shortest+1)
	}
	*s = append(all, trace.Suspension{From: from, To: to})
}
