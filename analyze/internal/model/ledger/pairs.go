package ledger

import (
	"slices"

	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// HalvesDiffer reports whether a collective sends blocks of one size, and expects blocks of another.
// On an intracommunicator that is wrong whatever the other members do.
func HalvesDiffer(call *trace.Signature) bool {
	return call.RecvBytes > 0 && call.Bytes >= 0 && call.RecvBytes != call.Bytes && call.Func.Info().Has(calls.SameSize)
}

// halvesMismatch finds the members whose halves differ, in a collective on whose Size all agree.
func (o *Order) halvesMismatch(place uint64) *Mismatch {
	var sends, expects Side
	for i := range o.Members {
		call := o.Members[i].At(place)
		if call == nil {
			continue
		}
		rank := o.Members[i].Rank
		if HalvesDiffer(call) && (expects.Call == nil || expects.Bytes == call.RecvBytes) {
			expects = Side{Call: call, Bytes: call.RecvBytes, Ranks: append(expects.Ranks, rank)}
		}
		if call.Bytes >= 0 && (call.Func.Info().Flow != calls.OneToAll || call.Peer == rank) {
			sends = Side{Call: call, Bytes: call.Bytes, Ranks: append(sends.Ranks, rank)}
		}
	}
	if sends.Call == nil || expects.Call == nil {
		return nil
	}
	return &Mismatch{Place: place, Aspect: Halves, Sides: []Side{sends, expects}, Odd: expects.Ranks}
}

// pair is what passes between two members, by their ranks in the communicator, as each end has it.
type pair struct {
	from, to       int
	sent, expected int64
}

// pairMismatch checks the per-peer sizes of a v or w collective against each other.
func (o *Order) pairMismatch(place uint64) *Mismatch {
	if o.Comm.Members.Len() > len(o.Members)+len(o.Unknown) {
		return nil
	}
	byRank := map[int32]*trace.Signature{}
	for i := range o.Members {
		byRank[o.Members[i].Rank] = o.Members[i].At(place)
	}
	ranks := slices.Collect(o.Comm.Members.All)
	made := make([]*trace.Signature, len(ranks))
	for i, rank := range ranks {
		made[i] = byRank[rank]
	}
	var shown *pair
	var common []int // the members that are in every pair that disagrees
	for i, call := range made {
		if call == nil || max(len(call.SendSizes), len(call.RecvSizes)) != len(ranks) {
			continue
		}
		for j, peer := range made {
			if peer == nil {
				continue
			}
			p := exchange(call, peer, i, j)
			if p.sent == p.expected || min(p.sent, p.expected) < 0 {
				continue
			}
			if shown == nil {
				common = slices.Compact([]int{i, j})
			}
			if shown == nil || shown.from == shown.to && i != j {
				shown = new(p)
			}
			common = slices.DeleteFunc(common, func(member int) bool { return member != i && member != j })
		}
	}
	if shown == nil {
		return nil
	}
	mismatch := &Mismatch{Place: place, Aspect: PairSize, Sides: []Side{
		{Call: made[shown.from], Bytes: shown.sent, Ranks: ranks[shown.from : shown.from+1]},
		{Call: made[shown.to], Bytes: shown.expected, Ranks: ranks[shown.to : shown.to+1]},
	}}
	if len(common) == 2 {
		common = shown.oddEnd(made)
	}
	if len(common) == 1 {
		mismatch.Odd = []int32{ranks[common[0]]}
	}
	return mismatch
}

// oddEnd returns the ends of the only pair that disagrees whose size the rest don't bear out.
func (p *pair) oddEnd(made []*trace.Signature) (odd []int) {
	sender, receiver := made[p.from], made[p.to]
	witnesses := func(size int64) bool {
		if allGathers(receiver) {
			return slices.ContainsFunc(made, func(third *trace.Signature) bool {
				return third != nil && third != sender && third != receiver && sizeAt(third.RecvSizes, p.from) == size
			})
		}
		return allBut(sender.SendSizes, p.to, size) || allBut(receiver.RecvSizes, p.from, size)
	}
	if !witnesses(p.sent) {
		odd = append(odd, p.from)
	}
	if !witnesses(p.expected) {
		odd = append(odd, p.to)
	}
	return odd
}

// allBut reports whether there are several sizes beside one, and all of them are as given.
func allBut(sizes []int64, but int, size int64) bool {
	return len(sizes) > max(2, but) && !slices.ContainsFunc(slices.Concat(sizes[:but], sizes[but+1:]), func(s int64) bool { return s != size })
}

func sizeAt(sizes []int64, member int) int64 {
	if member >= len(sizes) {
		return trace.UnknownSize
	}
	return sizes[member]
}

// allGathers reports whether a call with per-peer sizes is of the kind of MPI_Allgatherv.
func allGathers(call *trace.Signature) bool {
	info := call.Func.Info()
	return info.Flow == calls.Loose && !slices.Contains(info.Params, "counts")
}

// exchange returns what passes between member i, whose call has per-peer sizes, and member j.
func exchange(call, peer *trace.Signature, i, j int) pair {
	// A call that works in place has only one of its halves.
	own, inPlace := i == j, call.Bytes == call.RecvBytes
	switch info := call.Func.Info(); {
	case info.Flow == calls.OneToAll && own:
		if call.RecvBytes == 0 {
			return pair{}
		}
		return pair{i, i, sizeAt(call.SendSizes, i), call.RecvBytes}
	case info.Flow == calls.OneToAll:
		return pair{i, j, sizeAt(call.SendSizes, j), peer.Bytes}
	case info.Flow != calls.Loose && info.Flow != calls.AllToOne || info.Has(calls.SameSize):
		return pair{}
	case info.Flow == calls.Loose && !allGathers(call):
		return pair{i, j, sizeAt(call.SendSizes, j), sizeAt(peer.RecvSizes, i)}
	case own && (inPlace || call.RecvBytes == 0):
		return pair{}
	case own || info.Flow == calls.AllToOne:
		return pair{j, i, peer.Bytes, sizeAt(call.RecvSizes, j)}
	default: // all must expect from j what it expects from itself
		return pair{j, i, sizeAt(peer.RecvSizes, j), sizeAt(call.RecvSizes, j)}
	}
}
