package ledger

import (
	"cmp"
	"maps"
	"slices"

	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// Order is how far each member has come in the collectives of one communicator, window or file.
type Order struct {
	Comm    *trace.Comm
	Members []Member // whose state is known, those that have begun the fewest first
	Unknown []int32  // the other members
	// Mismatch is the earliest collective within sight on which members disagree, or nil.
	Mismatch *Mismatch

	taken    map[int32][]trace.FailedCollective // by rank: those that are read as having taken their places
	doubtful bool
}

// Member is one rank's part in an Order.
type Member struct {
	Rank  int32
	Use   *trace.CommUse // never nil
	Begun uint64         // counts an open collective too
	Open  *trace.Signature
	// Pending has its non-blocking collectives that have not ended.
	Pending []*trace.Request
}

// Calls yields the member's collectives that the state still holds, by place. One may come twice.
func (m *Member) Calls(yield func(place uint64, call *trace.Signature) bool) {
	for _, q := range m.Pending {
		if !yield(q.Place, q.Origin) {
			return
		}
	}
	first := m.Use.Collectives - uint64(len(m.Use.Recent))
	for i, call := range m.Use.Recent {
		if call != nil && !yield(first+uint64(i), call) {
			return
		}
	}
	if m.Open != nil {
		yield(m.Use.Collectives, m.Open)
	}
}

// At returns the member's collective at a place, or nil if it has not begun it or that is long ago.
func (m *Member) At(place uint64) *trace.Signature {
	for p, call := range m.Calls {
		if p == place {
			return call
		}
	}
	return nil
}

// Absent returns the members that have not begun the collective at a place.
func (o *Order) Absent(place uint64) []Member {
	n, _ := slices.BinarySearchFunc(o.Members, place+1, func(m Member, begun uint64) int { return cmp.Compare(m.Begun, begun) })
	return o.Members[:n]
}

// Orders is the matching of all collectives.
type Orders map[trace.CommID]*Order

// Sorted returns the orders with that of MPI_COMM_WORLD first.
func (o Orders) Sorted() []*Order {
	return slices.SortedFunc(maps.Values(o), func(a, b *Order) int { return cmp.Compare(a.Comm.ID, b.Comm.ID) })
}

// MatchCollectives returns the Order of every communicator on which a collective has begun.
func MatchCollectives(job *Job) Orders {
	orders := Orders{}
	for rank, r := range job.Ranks {
		if r != nil {
			orders.addRank(job, int32(rank), r)
		}
	}
	listed := make([]*Order, len(job.Ranks))
	for _, o := range orders {
		o.addIdle(job, listed)
		o.compare()
		o.readFailures(job)
	}
	return orders
}

func (o *Order) compare() {
	slices.SortStableFunc(o.Members, func(a, b Member) int { return cmp.Compare(a.Begun, b.Begun) })
	o.Mismatch = o.firstMismatch()
}

var unused = &trace.CommUse{}

func (o Orders) addRank(job *Job, rank int32, r *trace.Rank) {
	member := func(id trace.CommID) *Member {
		if o[id] == nil {
			comm := job.Comm(id)
			if comm == nil {
				return &Member{Use: unused}
			}
			o[id] = &Order{Comm: comm}
		}
		members := &o[id].Members
		if n := len(*members); n == 0 || (*members)[n-1].Rank != rank {
			*members = append(*members, Member{Rank: rank, Use: unused})
		}
		return &(*members)[len(*members)-1]
	}
	for i := range r.Ledger.Comms {
		if use := &r.Ledger.Comms[i]; use.Collectives > 0 && use.Collectives >= uint64(len(use.Recent)) {
			m := member(use.ID)
			m.Use, m.Begun = use, use.Collectives
		}
	}
	for i := range r.Requests {
		if q := &r.Requests[i]; q.Kind == trace.OpCollective && q.Origin != nil {
			m := member(q.Origin.Comm)
			m.Pending = append(m.Pending, q)
		}
	}
	for i := range r.Threads {
		if call := r.Threads[i].Open; call != nil && call.Func.Info().Class == calls.Collective {
			m := member(call.Comm)
			m.Open, m.Begun = call, m.Use.Collectives+1
		}
	}
}

// addIdle lists the members that have begun no collective. listed is scratch space, by rank.
func (o *Order) addIdle(job *Job, listed []*Order) {
	for i := range o.Members {
		listed[o.Members[i].Rank] = o
	}
	for _, stride := range Everyone(o.Comm) {
		for rank := range (trace.Members{stride}).All {
			if rank < 0 || int(rank) >= len(listed) {
				o.Unknown = append(o.Unknown, trace.OutsideJob)
				break
			}
			switch {
			case listed[rank] == o:
			case job.knows(rank, o.Comm.ID):
				o.Members = append(o.Members, Member{Rank: rank, Use: unused})
			default:
				o.Unknown = append(o.Unknown, rank)
			}
			listed[rank] = o
		}
	}
}
