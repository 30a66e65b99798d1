package ledger

import (
	"cmp"
	"math"
	"slices"

	"mpitrace/trace"
)

// A collective that failed may or may not have taken its place in the order. A reading says which
// did, by line. Members disagree only if they do under every reading.

// mostFailedLines bounds the readings that are tried. With more lines, no mismatch is claimed.
const mostFailedLines = 4

// mostRecent bounds the collectives that a member shows once failed ones are among them.
const mostRecent = 64

// PlaceOf returns the place of a rank's collective, given the successful ones before it.
func (o *Order) PlaceOf(rank int32, before uint64) uint64 {
	return before + countUpTo(o.taken[rank], before)
}

// TookPlace reports whether a rank's failed call is read as having taken its place.
func (o *Order) TookPlace(rank int32, call *trace.Signature) bool {
	return slices.ContainsFunc(o.taken[rank], func(f trace.FailedCollective) bool { return f.Last.SameLine(call) })
}

// Doubtful reports whether failed collectives leave open which later calls pair up.
func (o *Order) Doubtful() bool { return o.doubtful }

func countUpTo(failed []trace.FailedCollective, before uint64) (count uint64) {
	for _, f := range failed {
		if f.After <= before {
			count += f.Count
		}
	}
	return count
}

// readFailures gives the order the reading of its failed collectives that fits best.
func (o *Order) readFailures(job *Job) {
	failed := map[int32][]trace.FailedCollective{}
	var lines []*trace.Signature
	unlisted := false
	for _, m := range o.Members {
		r := job.Rank(m.Rank)
		for _, f := range r.FailedCollectives {
			if f.Last.Comm != o.Comm.ID {
				continue
			}
			failed[m.Rank] = append(failed[m.Rank], f)
			if len(lines) <= mostFailedLines && !slices.ContainsFunc(lines, f.Last.SameLine) {
				lines = append(lines, f.Last)
			}
		}
		// A trace of release 1 shows that a call failed, but not when.
		unlisted = unlisted || failed[m.Rank] == nil && slices.ContainsFunc(r.Ledger.Rejected, func(r trace.Rejected) bool {
			return (&trace.Call{Signature: r.Call, Result: r.Result}).MayHaveTakenPlace() && r.Call.Comm == o.Comm.ID
		})
	}
	from, differ := o.firstUnsharedFailure(failed)
	if !differ && !unlisted {
		return
	}
	if unlisted || len(lines) > mostFailedLines {
		if o.doubtful = true; o.Mismatch != nil && (unlisted || o.Mismatch.Place >= from) {
			o.Mismatch = nil
		}
		return
	}
	best := o
	for reading := 1; reading < 1<<len(lines); reading++ {
		other := o.withFailures(failed, func(s *trace.Signature) bool { return reading>>slices.IndexFunc(lines, s.SameLine)&1 != 0 })
		if cmp.Or(cmp.Compare(best.agreesUntil(), other.agreesUntil()), cmp.Compare(other.spread(), best.spread())) < 0 {
			best = other
		}
	}
	*o = *best
	o.doubtful = true
}

// firstUnsharedFailure returns the earliest place of a failure, unless all members failed alike,
// which leaves them in step under any reading.
func (o *Order) firstUnsharedFailure(failed map[int32][]trace.FailedCollective) (place uint64, differ bool) {
	place = math.MaxUint64
	for _, m := range o.Members {
		for _, f := range failed[m.Rank] {
			place = min(place, f.After)
		}
		differ = differ || !slices.EqualFunc(failed[m.Rank], failed[o.Members[0].Rank], func(a, b trace.FailedCollective) bool {
			return a.After == b.After && a.Count == b.Count && a.Last.Func == b.Last.Func
		})
	}
	return place, differ
}

func (o *Order) agreesUntil() uint64 {
	if o.Mismatch == nil {
		return math.MaxUint64
	}
	return o.Mismatch.Place
}

// spread is how far apart the members are in the collectives that they have returned from.
func (o *Order) spread() uint64 {
	least, most := uint64(math.MaxUint64), uint64(0)
	for _, m := range o.Members {
		least, most = min(least, m.Use.Collectives), max(most, m.Use.Collectives)
	}
	return most - least
}

// withFailures returns the order as it is if some failed calls took their places.
func (o *Order) withFailures(failed map[int32][]trace.FailedCollective, took func(*trace.Signature) bool) *Order {
	other := &Order{Comm: o.Comm, Unknown: o.Unknown, Members: slices.Clone(o.Members), taken: map[int32][]trace.FailedCollective{}}
	for i := range other.Members {
		m := &other.Members[i]
		if taken := slices.DeleteFunc(slices.Clone(failed[m.Rank]), func(f trace.FailedCollective) bool { return !took(f.Last) }); len(taken) > 0 {
			other.taken[m.Rank] = taken
			m.insert(taken)
		}
	}
	other.compare()
	return other
}

// insert gives failed collectives their places among a member's others.
func (m *Member) insert(taken []trace.FailedCollective) {
	use, first := *m.Use, m.Use.Collectives-uint64(len(m.Use.Recent))
	use.Recent, use.Calls = nil, slices.Clone(use.Calls)
	for before := first; before <= m.Use.Collectives; before++ {
		var only *trace.Signature
		var count uint64
		for _, f := range taken {
			if f.After == before {
				only, count = f.Last, count+f.Count
			}
		}
		if count == 1 {
			use.Recent = append(use.Recent, only)
		} else { // their order and sizes are not kept
			use.Recent = append(use.Recent, make([]*trace.Signature, min(count, mostRecent))...)
		}
		if before < m.Use.Collectives {
			use.Recent = append(use.Recent, m.Use.Recent[before-first])
		}
	}
	use.Recent = use.Recent[max(len(use.Recent)-mostRecent, 0):]
	for _, f := range taken {
		use.Calls = append(use.Calls, trace.CallCount{Last: f.Last, Count: f.Count})
	}
	added := countUpTo(taken, use.Collectives)
	use.Collectives += added
	m.Use, m.Begun, m.Pending = &use, m.Begun+added, slices.Clone(m.Pending)
	for i, q := range m.Pending {
		moved := *q
		moved.Place += countUpTo(taken, q.Place)
		m.Pending[i] = &moved
	}
}

// OrderWithFailures returns the Order of a communicator on which a rank's collective has failed, or
// nil if the state no longer shows that.
func OrderWithFailures(job *trace.Job, rank int32, id trace.CommID) *Order {
	if !slices.ContainsFunc(job.Rank(rank).FailedCollectives, func(f trace.FailedCollective) bool { return f.Last.Comm == id }) {
		return nil
	}
	state := &Job{Ranks: make([]*trace.Rank, job.Size), Comm: job.Comm}
	for r := range job.Ranks {
		state.Ranks[r.Rank] = r
	}
	if order := MatchCollectives(state)[id]; order != nil {
		return order
	}
	return &Order{Comm: job.Comm(id)} // no collective of it has succeeded
}
