package history

import (
	"cmp"
	"slices"
	"time"

	"mpitrace/analyze/internal/model/unbuffered"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// message is a send and its receive, for as long as one of them has not ended.
type message struct {
	send, recv stamp
	need       unbuffered.Ticket // of a send that ended before the receive was posted
	state      messageState
	sent, room *trace.Signature // the origins of the send, and of a receive that overtook it
	arrival    uint32           // its number among all messages to the receiver
}

type messageState uint8

const (
	sendBegun messageState = 1 << iota
	sendEnded
	recvBegun
	recvEnded
	// overtaken says that the receive ended before the send was read. recv.at is then its end.
	overtaken
)

func (p *pass) message(c *channel, number uint64) *message {
	if s := c.messages.slot(number); s != nil && s.held == number+1 {
		return &s.record
	} else if s != nil && s.held == 0 {
		s.held, s.record.state = number+1, 0
		return &s.record
	}
	m := c.messages.add(number, &p.spareBytes)
	if m != nil {
		m.state = 0
	}
	return m
}

func (c *channel) end(number uint64, m *message, side messageState) {
	if m.state |= side; m.state&(sendEnded|recvEnded) == sendEnded|recvEnded {
		c.messages.free(number)
	}
}

func (p *pass) beginSend(r *rank, op *opPlan) begun {
	c := p.live(op)
	if c == nil || c.loose && r.enter < c.to.resumedAt {
		return begun{}
	}
	c.sent++
	m := p.message(c, c.sent-1)
	if c.enqueue(m); m != nil {
		r.mark(&m.send)
		m.state |= sendBegun
		if m.sent = op.Origin; m.state&overtaken != 0 && m.room != nil && !isMatchedProbe(m.room) {
			p.compareEnds(c, m.sent, m.room)
		}
		if len(c.to.watched) > 0 {
			p.offerToWildcards(c, m)
		}
		if m.state&overtaken != 0 && p.surveys(c) {
			p.survey.Before(r.moment(r.enter), c.to.moment(m.recv.at), 0)
		}
	}
	return begun{channel: c, number: c.sent - 1}
}

// surveys reports whether a channel's messages tell of the clocks. Threads that share a channel
// leave its order open.
func (p *pass) surveys(c *channel) bool {
	return p.survey != nil && c.from.host != c.to.host && !c.loose && !c.from.threaded
}

func (p *pass) beginRecv(r *rank, op *opPlan) begun {
	if op.wildcard && !op.Ends {
		r.wildcards++
	}
	c := p.live(op)
	if c == nil && !op.Ends && (op.wildcard || op.source.Tag == trace.AnyTag) {
		// Its place among the receives of its channel is that of its posting, so look for its end.
		end := r.nextRecv(func(end *trace.Op) bool { return end.Request == op.source.Request })
		if end == nil {
			posted := new(stamp)
			r.mark(posted)
			return begun{posted: posted}
		}
		if !end.Cancelled {
			c = p.channelOf(r, end)
		}
	}
	b := p.post(c, nil)
	if op.wildcard && c != nil {
		p.watch(op.Origin, c, b.number)
	}
	return b
}

// nextRecv returns the next receive after the head that ends and is wanted, or nil.
func (r *rank) nextRecv(wanted func(*trace.Op) bool) *trace.Op {
	for event := range r.ahead {
		for i := range event.Call.Ops {
			if op := &event.Call.Ops[i]; op.Kind == trace.OpRecv && op.Ends && wanted(op) {
				return op
			}
		}
	}
	return nil
}

// postLate posts a receive at its end, which is the first that the pass learns of its channel.
func (p *pass) postLate(r *rank, op *opPlan, b begun) begun {
	if b.posted == nil {
		// It was posted in a gap, so as early as can be, and kept no sender waiting.
		b.posted = &stamp{at: longAgo}
	}
	p.distrust(p.live(op))
	r.chooses = r.chooses || op.wildcard
	return p.post(p.live(op), b.posted)
}

// post gives a receive its place on a channel. Without a stamp, the head posts it.
func (p *pass) post(c *channel, earlier *stamp) begun {
	if c == nil {
		return begun{}
	}
	number := c.posted
	c.posted++
	m := p.message(c, number)
	if c.dequeue(m); m != nil {
		if earlier == nil {
			c.to.mark(&m.recv)
		} else {
			m.recv = *earlier
		}
		// In another run, an earlier call whose outcome depends on timing might take the message.
		if c.to.adaptiveFrom < m.recv.index {
			m.recv.index = c.to.adaptiveFrom
		}
		if m.state |= recvBegun; m.state&sendEnded != 0 {
			p.replay.Posted(c.from.Rank, m.need, m.recv.index)
		}
	}
	return begun{channel: c, number: number}
}

// withdraw takes a cancelled operation out of its channel. The later ones of its side move up.
func (p *pass) withdraw(r *rank, t *transfer) {
	c, count, side := t.channel, &t.channel.posted, recvBegun
	if t.op.Kind == trace.OpSend {
		count, side = &c.sent, sendBegun
	}
	if *count <= t.number {
		return
	}
	*count--
	for n := t.number; n <= min(*count, t.number+maxSlots); n++ {
		var next message
		if m := c.messages.find(n + 1); m != nil && n < *count {
			next = *m
		}
		if m := c.messages.find(n); m != nil {
			m.adopt(side, &next)
			if m.state == 0 {
				c.messages.free(n)
			}
		}
	}
	if t.number == *count {
		return
	}
	p.distrust(c)
	moveUp := func(kind trace.OpKind, b *begun) {
		if kind == t.op.Kind && b.channel == c && b.number > t.number {
			b.number--
		}
	}
	for key, b := range r.requests {
		moveUp(key.kind, b)
	}
	for i := range r.ending {
		moveUp(r.ending[i].op.Kind, &r.ending[i].begun)
	}
}

// adopt takes over one side of another message.
func (m *message) adopt(side messageState, other *message) {
	if side == sendBegun {
		side |= sendEnded
		m.send, m.need, m.sent = other.send, other.need, other.sent
	} else {
		side |= recvEnded | overtaken
		m.recv, m.room = other.recv, other.room
	}
	m.state = m.state&^side | other.state&side
}

func (p *pass) endSend(r *rank, t *transfer, w *wait) {
	c := t.channel
	m := c.messages.find(t.number)
	if m == nil {
		return
	}
	traits := t.op.traits
	until := uint64(unbuffered.Later)
	if m.state&recvBegun != 0 {
		until = m.recv.index
		// A small send that ends along with other operations was done long before them.
		done := len(r.ending) > 1 && t.op.Bytes <= threshold.EagerMessage && traits&calls.Synchronous == 0
		if m.state&overtaken == 0 && traits&calls.Buffered == 0 && !t.op.Freed && !done && w.mayBeFor(r, &m.recv) {
			w.consider(r, c.to, &m.recv, c.back, LateReceiver, t.op)
		}
	}
	m.need = 0
	if r.plan.awaitsAll && traits&calls.Buffered == 0 && !c.loose && !c.to.threaded && p.replay.Lags(c.to.Rank, until) {
		m.need = p.replay.Add(r.Rank, unbuffered.Need{
			Call: r.index, Peer: c.to.Rank, Until: until, Origin: t.op.Origin, Send: traits&calls.Synchronous == 0,
		})
	}
	c.end(t.number, m, sendEnded)
}

func (p *pass) endRecv(r *rank, t *transfer, w *wait) {
	c := t.channel
	m := c.messages.find(t.number)
	switch {
	case m == nil:
		return
	case t.op.Freed:
	case c.loose && (m.state&sendBegun == 0 || m.send.at > r.exit):
		// Its message was sent in a gap.
		p.withdraw(r, t)
		return
	case m.state&sendBegun != 0 || c.from.threaded && c.foreseeSend(m, r.exit):
		p.received(r, t, m, w)
		if m.state&sendBegun != 0 {
			p.compareEnds(c, m.sent, t.op.Origin)
		}
	default:
		m.recv.at, m.room = r.exit, t.op.Origin
		m.state |= overtaken
		p.compareEnds(c, nil, t.op.Origin)
	}
	c.end(t.number, m, recvEnded)
}

// foreseeSend looks for a send that is still open in one thread while others make calls.
func (c *channel) foreseeSend(m *message, before int64) bool {
	index, sends := c.from.index, func(op trace.Op) bool {
		return op.Kind == trace.OpSend && op.Begins && c.key == channelKey{op.Origin.Comm, c.from.Rank, op.Peer, op.Tag}
	}
	for event := range c.from.ahead {
		index++
		if i := slices.IndexFunc(event.Call.Ops, sends); i >= 0 && c.from.clock.At(event.Enter) <= before {
			m.sent = event.Call.Ops[i].Origin
			m.send = stamp{c.from.clock.At(event.Enter), c.from.waited, index, c.from.stretch.code, event.Call.Thread}
			return true
		}
	}
	return false
}

// received learns what there is to learn from a message that has arrived.
func (p *pass) received(r *rank, t *transfer, m *message, w *wait) {
	c := t.channel
	t.matched, t.peerWaited = true, m.send.waited
	p.hearMessage(c, t.number, m)
	if w.mayBeFor(r, &m.send) {
		w.consider(r, c.from, &m.send, c.forth, LateSender, t.op)
	}
	if p.surveys(c) {
		var allowance int64
		if len(r.ending) == 1 {
			allowance = r.allowance(t.op.Bytes)
		}
		p.survey.Before(c.from.moment(m.send.at), r.moment(r.exit), allowance)
	}
	if r.plan.awaitsAll && !c.loose && !c.from.threaded && r.adaptiveFrom > r.index && p.replay.Lags(c.from.Rank, m.send.index) {
		p.replay.Add(r.Rank, unbuffered.Need{Call: r.index, Peer: c.from.Rank, Until: m.send.index, Origin: t.op.Origin})
	}
	if t.op.Bytes >= threshold.LargeMessage {
		p.addToLink(r, c, m, t.op.Bytes)
	}
	if p.visit != nil {
		p.step.Received = append(p.step.Received, Message{
			From: c.from.Rank, Index: m.send.index, Thread: m.send.thread, Bytes: t.op.Bytes,
			Sent: time.Duration(m.send.at - p.origin), Send: m.sent, Receive: t.op.source,
		})
	}
}

// allowance returns how soon the head must have returned after its partner arrived, if it was open
// so long that it surely waited for that. Otherwise it returns zero.
func (r *rank) allowance(bytes int64) int64 {
	if allowance := threshold.BestLatency + max(bytes, 0)*threshold.SlowByte; r.exit-r.enter > 2*allowance {
		return allowance
	}
	return 0
}

func (p *pass) addToLink(r *rank, c *channel, m *message, bytes int64) {
	start := max(m.send.at, m.recv.at)
	if r.enter-start > r.exit-r.enter || start >= r.exit {
		return // it may have been complete long before the receiver asked
	}
	if c.link == nil {
		hosts := HostPair{c.from.host, r.host}
		if p.Links[hosts] == nil && len(p.Links) == maxLinks {
			return
		}
		c.link = cmp.Or(p.Links[hosts], &Link{until: start})
		p.Links[hosts] = c.link
	}
	c.link.Messages++
	c.link.Bytes += uint64(bytes)
	c.link.Busy += r.exit - max(start, c.link.until)
	c.link.until = r.exit
}

const maxLinks = 1 << 16

// probe finds what a probe waited for: the message of the receive that follows it.
func (p *pass) probe(r *rank, w *wait) {
	call := r.head.Call
	key := channelKey{call.Comm, call.Peer, r.Rank, call.Tag}
	if call.Peer == trace.AnySource || call.Tag == trace.AnyTag {
		end := r.nextRecv(func(op *trace.Op) bool {
			return op.Origin.Comm == call.Comm && (call.Peer == trace.AnySource || call.Peer == op.Peer) &&
				(call.Tag == trace.AnyTag || call.Tag == op.Tag)
		})
		if end == nil {
			return
		}
		key.from, key.tag = end.Peer, end.Tag
	}
	if c := p.channels[key]; c != nil && !r.adrift {
		if m := c.messages.find(c.posted); m != nil && m.state&sendBegun != 0 {
			w.offer(r, c.from, &m.send, c.forth, LateSender)
			if w.idle = call.Peer == trace.AnySource; w.idle {
				p.watchProbe(call.Signature, c, m)
			}
		}
	}
}
