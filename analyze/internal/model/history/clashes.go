package history

import (
	"cmp"
	"maps"
	"slices"

	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// maxClashing bounds the channels whose clashes are held until the pass knows whether to trust them.
const maxClashing = 1 << 14

// probes is the messages of a channel that matched probes have taken, and no receive yet.
type probes struct {
	held int
	sent *trace.Signature // nil once several were held, which may be received in any order
}

// compareEnds checks the datatypes of a message. The send is nil if it has not been read.
func (p *pass) compareEnds(c *channel, send, receive *trace.Signature) {
	if send == nil || receive.Data == "" || send.Data != receive.Data || send.Bytes > receive.Bytes || receive.RecvData != "" {
		p.compareUnlikeEnds(c, send, receive)
	}
}

func (p *pass) compareUnlikeEnds(c *channel, send, receive *trace.Signature) {
	if c.loose || c.distrusted || c.from.threaded || c.to.threaded {
		return
	}
	if isMatchedProbe(receive) {
		if c.probes.held++; c.probes.held == 1 {
			c.probes.sent = send
		} else {
			c.probes.sent = nil
		}
		return
	}
	if send == nil || !ledger.MayClash(send, receive) {
		return
	}
	if p.clashing[c] == nil {
		if len(p.clashing) == maxClashing || p.unplacedWildcard(c) {
			return
		}
		if p.clashing == nil {
			p.clashing = map[*channel]*ledger.Clashes{}
		}
		p.clashing[c] = new(ledger.Clashes)
	}
	p.clashing[c].AddMessage(c.from.Rank, c.to.Rank, send, receive)
}

func isMatchedProbe(call *trace.Signature) bool {
	return call.Data == "" && slices.Contains(call.Func.Info().Params, "message")
}

// unplacedWildcard reports whether a receive that never ended may have taken an earlier message of the channel.
func (p *pass) unplacedWildcard(c *channel) bool {
	return slices.ContainsFunc(p.job.Rank(c.to.Rank).Requests, func(q trace.Request) bool {
		return q.Kind == trace.OpRecv && q.Origin.Comm == c.key.comm && (q.Peer == trace.AnySource || q.Tag == trace.AnyTag) &&
			(q.Tag == trace.AnyTag || q.Tag == c.key.tag) && c.to.clock.At(q.Since) <= c.to.exit
	})
}

// receiveProbed compares the head, which receives a matched message, with the send of that.
func (p *pass) receiveProbed(r *rank) {
	call := r.head.Call
	if c := p.channels[channelKey{call.Comm, call.Peer, r.Rank, call.Tag}]; c != nil && c.probes.held > 0 {
		c.probes.held--
		p.compareUnlikeEnds(c, c.probes.sent, call.Signature)
	}
}

func (p *pass) distrust(c *channel) {
	if c != nil {
		c.distrusted = true
		delete(p.clashing, c)
	}
}

// finishClashes adds the receives that never ended, and keeps what the trusted channels showed.
func (p *pass) finishClashes() {
	for _, r := range p.present {
		if !r.adrift && r.cursor.Err() == nil {
			p.compareUnended(r, p.job.Rank(r.Rank))
		}
	}
	for _, c := range slices.SortedFunc(maps.Keys(p.clashing), func(a, b *channel) int {
		return cmp.Or(cmp.Compare(a.key.comm, b.key.comm), cmp.Compare(a.key.from, b.key.from), cmp.Compare(a.key.to, b.key.to), cmp.Compare(a.key.tag, b.key.tag))
	}) {
		if from, to := p.job.Rank(c.from.Rank), p.job.Rank(c.to.Rank); !from.Ledger.Inexact && !to.Ledger.Inexact {
			p.Clashes.Join(p.clashing[c])
		}
	}
}

func (p *pass) compareUnended(r *rank, state *trace.Rank) {
	if state.Moving || state.Ledger.Lost > 0 || state.End == nil {
		return // its history and its state may be of different moments
	}
	compare := func(c *channel, number uint64, receive *trace.Signature) {
		if m := c.messages.find(number); m != nil && m.state&sendBegun != 0 {
			p.compareUnlikeEnds(c, m.sent, receive)
		}
	}
	for _, q := range state.Requests {
		if b := r.requests[requestKey{q.Request, trace.OpRecv}]; q.Kind == trace.OpRecv && !q.Cancelling && b != nil && b.channel != nil {
			compare(b.channel, b.number, q.Origin)
		}
	}
	if len(state.Threads) != 1 || state.Threads[0].Open == nil {
		return
	}
	call := state.Threads[0].Open
	info, key := call.Func.Info(), channelKey{call.Comm, call.Peer, r.Rank, call.Tag}
	if info.Class == calls.Sendrecv {
		key.from, key.tag = call.RecvPeer, call.RecvTag
	}
	switch c := p.channels[key]; {
	case c == nil:
	case info.Class == calls.MatchedRecv && c.probes.held > 0:
		p.compareUnlikeEnds(c, c.probes.sent, call)
	case (info.Class == calls.Recv || info.Class == calls.Sendrecv) && !info.Has(calls.Nonblocking|calls.Persistent):
		compare(c, c.posted, call)
	}
}

// mixesTypes reports whether a member's call of a collective gives cause to compare the datatypes of all.
func mixesTypes(in *instance, op *opPlan) bool {
	call, first := op.Origin, op.Origin
	if len(call.SendSizes)+len(call.RecvSizes) > 0 {
		return op.unchecked
	}
	if len(in.entries) > 0 {
		first = in.entries[0].Call
	}
	usual := cmp.Or(first.Data, first.RecvData)
	return call.Data != "" && call.Data != usual || call.RecvData != "" && call.RecvData != usual
}

func (p *pass) compareMembers(c *comm, place uint64, in *instance) {
	if in.mixed = false; place <= c.diverged && !c.doubtful && c.ID != finale {
		p.Clashes.AddCollective(p.job, c.Comm, in.entries)
	}
}
