package ledger

import "mpitrace/trace"

// Entry is one member's call of a collective.
type Entry struct {
	Rank int32
	Call *trace.Signature
}

// Compare returns how the calls of one collective disagree, or nil. They need not be all of them.
func Compare(comm *trace.Comm, place uint64, entries []Entry) *Mismatch {
	order := Order{Comm: comm, Members: make([]Member, len(entries))}
	use := &trace.CommUse{Collectives: place}
	for i, e := range entries {
		order.Members[i] = Member{Rank: e.Rank, Use: use, Open: e.Call}
	}
	return order.firstMismatch()
}
