package history

import (
	"slices"

	"mpitrace/analyze/internal/model/unbuffered"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// maxEarly is the size of communicator up to which the replay lets a collective hold those that only give data to it.
const maxEarly = 16

// earlyExit is a member that left a collective before a peer, which takes its data, had begun it.
type earlyExit struct {
	rank, peer int32
	need       unbuffered.Ticket
}

// awaitTakers has the root of a broadcast, or a leaf of a reduction, wait in the replay for those
// that take its data, as it does in a library that buffers nothing.
func (p *pass) awaitTakers(r *rank, t *transfer, in *instance, flow calls.Flow) {
	c, call := t.member.comm, t.op.Origin
	if c.size > maxEarly || c.ID == finale || !t.op.Begins || !r.plan.awaitsAll || r.threaded {
		return
	}
	if flow == calls.AllToOne && call.Peer != r.Rank {
		p.awaitTaker(r, t, in, call.Peer)
	}
	if flow == calls.OneToAll && call.Peer == r.Rank {
		for peer := range c.Members.All {
			p.awaitTaker(r, t, in, peer)
		}
	}
}

func (p *pass) awaitTaker(r *rank, t *transfer, in *instance, peer int32) {
	taker := p.rank(peer)
	if taker == nil || taker == r || taker.threaded {
		return
	}
	need := unbuffered.Need{Call: r.index, Peer: peer, Until: unbuffered.Later, Origin: t.op.Origin, Send: true}
	if m := t.member.comm.members[peer]; m == nil || m.place <= t.number {
		in.early = append(in.early, earlyExit{r.Rank, peer, p.replay.Add(r.Rank, need)})
	} else if i := slices.IndexFunc(in.laggers, func(n unbuffered.Need) bool { return n.Peer == peer }); i >= 0 {
		need.Until = min(in.laggers[i].Until, taker.adaptiveFrom)
		p.replay.Add(r.Rank, need)
	}
}

// releaseEarly tells the replay which call those that left before a rank came have waited for. In another
// run, an earlier call whose outcome depends on timing might have let the rank come sooner.
func (p *pass) releaseEarly(r *rank, c *comm, place uint64, in *instance, call *trace.Signature) {
	for _, e := range in.early {
		if e.peer == r.Rank && c.binds(place, in, call) != calls.Loose {
			p.replay.Posted(e.rank, e.need, min(r.index, r.adaptiveFrom))
		}
	}
}
