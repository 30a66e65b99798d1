package ledger

import (
	"cmp"
	"math"
	"slices"

	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// Aspect is what the calls of a collective disagree on.
type Aspect string

// The aspects, in the order in which they are compared.
const (
	Kind      Aspect = "kind"
	Root      Aspect = "root"
	Operation Aspect = "operation"
	Size      Aspect = "size"
	Halves    Aspect = "halves" // a rank expects blocks of another size than all send
	PairSize  Aspect = "pair"   // what one rank sends is not what its peer expects
)

// Mismatch is a collective on which members disagree.
type Mismatch struct {
	Place  uint64
	Aspect Aspect
	// Sides has the largest first. Of Halves and a PairSize it has the senders, then the receivers.
	Sides []Side
	// Odd has the ranks that disagree with the rest, where the sizes of the Sides don't tell.
	Odd []int32
}

// Side is the ranks that agree with each other.
type Side struct {
	Call  *trace.Signature
	Bytes int64
	Ranks []int32
}

// terms is what all calls of a collective must have in common. A negative number and an empty
// string agree with anything.
type terms struct {
	name, op string
	root     int32
	bytes    int64
}

func termsOf(comm *trace.Comm, rank int32, call *trace.Signature) terms {
	info := call.Func.Info()
	t := terms{name: info.Plain, op: call.Op, root: call.Peer, bytes: call.Bytes}
	if call.Peer == trace.IsRoot {
		t.root = rank
	}
	if call.Peer == trace.ProcNull || call.Peer == trace.IsRoot {
		t.op = ""
	}
	if !info.Has(calls.SameSize) || len(comm.Remote) > 0 {
		t.bytes = trace.UnknownSize
	}
	return t
}

// only blanks all terms but one, and reports whether that one is known.
func (t terms) only(aspect Aspect) (terms, bool) {
	switch aspect {
	case Kind:
		return terms{name: t.name}, true
	case Root:
		return terms{root: t.root}, t.root >= 0
	case Operation:
		return terms{op: t.op}, t.op != ""
	default:
		return terms{bytes: t.bytes}, t.bytes >= 0
	}
}

// absorb fills t's unknown terms from other, and returns the first aspect on which they disagree.
func (t *terms) absorb(other terms) Aspect {
	switch {
	case *t == other:
	case t.name != other.name:
		return Kind
	case t.root != other.root && min(t.root, other.root) >= 0:
		return Root
	case t.op != other.op && t.op != "" && other.op != "":
		return Operation
	case t.bytes != other.bytes && min(t.bytes, other.bytes) >= 0:
		return Size
	default:
		t.root, t.op, t.bytes = max(t.root, other.root), cmp.Or(t.op, other.op), max(t.bytes, other.bytes)
	}
	return ""
}

func (o *Order) firstMismatch() *Mismatch {
	const none = math.MaxUint64
	agreed := map[uint64]*terms{}
	var perPeer []uint64
	first := uint64(none)
	for i := range o.Members {
		m := &o.Members[i]
		for place, call := range m.Calls {
			t := termsOf(o.Comm, m.Rank, call)
			if seen := agreed[place]; seen == nil {
				agreed[place] = new(t)
			} else if seen.absorb(t) != "" {
				first = min(first, place)
			}
			if (len(call.SendSizes)+len(call.RecvSizes) > 0 || HalvesDiffer(call)) && len(o.Comm.Remote) == 0 && !slices.Contains(perPeer, place) {
				perPeer = append(perPeer, place)
			}
		}
	}
	if rootless := o.deniedRoot(agreed, first); rootless != nil {
		return rootless
	}
	slices.Sort(perPeer)
	for _, place := range perPeer {
		if place >= first {
			break
		}
		if mismatch := cmp.Or(o.halvesMismatch(place), o.pairMismatch(place)); mismatch != nil {
			return mismatch
		}
	}
	if first == none {
		return nil
	}
	for _, aspect := range []Aspect{Kind, Root, Operation, Size} {
		if sides := o.sides(first, aspect); len(sides) > 1 {
			return &Mismatch{Place: first, Aspect: aspect, Sides: sides}
		}
	}
	return nil
}

// deniedRoot finds the earliest collective of an intercommunicator, before a place, in which the rank
// that the other group names as root passes MPI_PROC_NULL.
func (o *Order) deniedRoot(agreed map[uint64]*terms, before uint64) *Mismatch {
	if len(o.Comm.Remote) == 0 {
		return nil
	}
	var mismatch *Mismatch
	for i := range o.Members {
		m := &o.Members[i]
		for place, call := range m.Calls {
			if place < before && call.Peer == trace.ProcNull && agreed[place].root == m.Rank {
				denier := Side{Call: call, Bytes: call.Bytes, Ranks: []int32{m.Rank}}
				before, mismatch = place, &Mismatch{Place: place, Aspect: Root, Sides: append(o.sides(place, Root), denier)}
			}
		}
	}
	return mismatch
}

func (o *Order) sides(place uint64, aspect Aspect) []Side {
	var sides []Side
	index := map[terms]int{}
	for i := range o.Members {
		m := &o.Members[i]
		call := m.At(place)
		if call == nil {
			continue
		}
		key, known := termsOf(o.Comm, m.Rank, call).only(aspect)
		if !known {
			continue
		}
		if _, ok := index[key]; !ok {
			index[key] = len(sides)
			sides = append(sides, Side{Call: call, Bytes: call.Bytes})
		}
		sides[index[key]].Ranks = append(sides[index[key]].Ranks, m.Rank)
	}
	slices.SortStableFunc(sides, func(a, b Side) int { return len(b.Ranks) - len(a.Ranks) })
	return sides
}
