package trace

import (
	"iter"
	"time"
)

// StateTime returns the moment at which the state of a rank holds: its end, or its host's snapshot.
func (j *Job) StateTime(r *Rank) Time {
	if r.End != nil && !r.End.Later {
		return r.End.At
	}
	return j.Host(r.Rank).At
}

// Totals yields all calls of a rank, and whether they had returned: the totals of its ledger, then
// its open calls and runs of failed polls. Sums by function or site are sums of these.
func (j *Job) Totals(r *Rank) iter.Seq2[Total, bool] {
	return func(yield func(total Total, returned bool) bool) {
		for _, total := range r.Ledger.Totals {
			if !yield(total, true) {
				return
			}
		}
		for i := range r.Threads {
			t := &r.Threads[i]
			// The operations that it awaits are in the ledger already.
			if s := t.Open; s != nil && !yield(Total{
				Func: s.Func, Site: s.Site, Comm: s.Comm, Calls: 1,
				Bytes: uint64(j.OpenCall(r, s).Moved()), Time: max(time.Duration(j.StateTime(r)-t.Since), 0),
			}, false) {
				return
			}
			for _, poll := range t.Polling {
				if s := poll.Call; poll.Count > 0 && !yield(Total{Func: s.Func, Site: s.Site, Comm: s.Comm, Calls: poll.Count, Polls: poll.Count}, false) {
					return
				}
			}
		}
	}
}
