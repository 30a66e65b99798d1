package ledger

import (
	"cmp"
	"slices"

	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// Match says what has become of a Transfer.
type Match uint8

// The states of a transfer.
const (
	Unknown   Match = iota // the trace can't tell
	Unmatched              // its partner has not begun
	Matched                // its partner has begun
	Settled                // its partner has ended, though a sent message may still be on its way
)

// Transfer is a send, receive or probe whose end the program has not seen.
type Transfer struct {
	Origin  *trace.Signature
	Channel *Channel // of a send, and of a receive that has a partner
	Bytes   int64
	Since   trace.Time
	Thread  *trace.Thread // that is in it; nil for a request
	Request uint32
	Peer    int32 // as the program gave it
	Tag     int32
	Sends   bool
	Match   Match
	// Guessed marks an Unmatched that rests on a guess: of its place among sends that ended in another
	// order than they began, or of which message a wildcard receive has taken.
	Guessed bool
	// Doubted marks an Unknown whose counts are at hand, and would fit both with and without a partner.
	Doubted bool

	later uint64 // sends of its channel that began after it
}

// Probes reports whether the transfer leaves the message that it finds.
func (t *Transfer) Probes() bool { return t.Origin.Func.Info().Class == calls.Probe }

// Channel is the messages from one rank to another on one communicator under one tag, or under
// all tags that fold to one.
type Channel struct {
	Comm     trace.CommID
	From, To int32
	Tag      int32 // of the last message
	Folded   bool
	key      int32

	Sent, Received uint64 // sends that began, and receives that ended
	Unfinished     uint64 // sends that have not ended
	taken, wanted  uint64 // by receives that have not ended; by those of them without wildcard
	doubted        uint64 // messages that may never have left, or may have found a receive uncounted

	LastSend, LastReceive *trace.Signature
	sentAt, receivedAt    trace.Time // of those two
	lastTaken             int32      // the tag of LastReceive's message
	Largest               int64      // send that ended
	open                  bool       // its last send is an open call
	lastGone              bool       // a receive that has not ended may have its last message
}

// Unmatched returns how many messages no receive has been posted for.
func (c *Channel) Unmatched() uint64 { return c.left() - min(c.left(), c.doubted) }

// left returns how many messages may still be without a receive.
func (c *Channel) left() uint64 { return c.Sent - min(c.Sent, c.Received+c.taken) }

// OneTag reports whether all the messages are known to have had the tag Tag.
func (c *Channel) OneTag() bool { return !c.Folded || c.Sent == 1 }

// Holds reports whether an unmatched message is known to fit a tag. Of a group of tags only the last
// message is known, which counts as unreceived unless the last receive took that tag.
func (c *Channel) Holds(tag int32) bool {
	if c.Unmatched() == 0 {
		return false
	}
	return !c.Folded || tag == trace.AnyTag || tag == c.Tag && !c.lastGone && (c.Received == 0 || c.lastTaken != tag)
}

// Messages is the matching of all point-to-point operations.
type Messages struct {
	job       *Job
	transfers [][]Transfer // by rank, in order of beginning
	inboxes   []inbox      // by receiver
	// chosen marks the receivers at which a wildcard was given one of several messages.
	chosen map[receiver]bool
}

type receiver struct {
	rank int32
	comm trace.CommID
}

// MatchMessages matches the operations that have not ended. Counts stand in for the messages
// themselves, since those of a channel are matched in order:
//
//  1. Lay each sender's count for a channel beside its receiver's.
//  2. Hand the difference to the receiver's posted receives, in the order of posting.
//  3. What is left belongs to the channel's latest sends.
func MatchMessages(job *Job) *Messages {
	m := &Messages{job: job, transfers: make([][]Transfer, len(job.Ranks)), inboxes: make([]inbox, len(job.Ranks))}
	m.chosen = map[receiver]bool{}
	sent := make([][]delivery, len(job.Ranks))
	for rank, r := range job.Ranks {
		if r != nil {
			m.transfers[rank] = transfersOf(r)
			m.deliver(int32(rank), r, sent)
		}
	}
	var scratch inbox
	for rank, r := range job.Ranks {
		if r != nil {
			scratch = scratch[:0].with(int32(rank), r, sent[rank])
			m.inboxes[rank] = slices.Clone(scratch.merged())
			m.inboxes[rank].doubt(job)
		}
	}
	for _, step := range []func(rank int32){m.placeSends, m.matchReceives, m.matchSends} {
		for rank := range int32(len(job.Ranks)) {
			step(rank)
		}
	}
	return m
}

// WithDoubted returns a copy in which all Doubted transfers have a Match, to see what would follow from it.
func (m *Messages) WithDoubted(match Match) *Messages {
	other := *m
	other.transfers = make([][]Transfer, len(m.transfers))
	for rank := range m.transfers {
		transfers := slices.Clone(m.transfers[rank])
		for i := range transfers {
			if transfers[i].Doubted {
				transfers[i].Match = match
			}
		}
		other.transfers[rank] = transfers
	}
	return &other
}

// Transfers returns a rank's transfers in order of beginning.
func (m *Messages) Transfers(rank int32) []Transfer { return m.transfers[rank] }

// Unreceived returns the channels to a rank that hold messages for which it has posted no receive.
func (m *Messages) Unreceived(rank int32) []*Channel {
	var channels []*Channel
	if m.job.Rank(rank) == nil {
		return nil
	}
	for i := range m.inboxes[rank] {
		if c := &m.inboxes[rank][i]; c.Unmatched() > 0 && m.job.knows(rank, c.Comm) {
			channels = append(channels, c)
		}
	}
	return channels
}

// OfTag returns the channel of such a message if its counts are that tag's alone, or else nil.
func (m *Messages) OfTag(comm trace.CommID, from, to, tag int32) *Channel {
	if c := m.Channel(comm, from, to, tag); c != nil && c.OneTag() && c.Tag == tag {
		return c
	}
	return nil
}

// LastTook returns the channel of such a message if the last that was received from it had that
// tag, or else nil.
func (m *Messages) LastTook(comm trace.CommID, from, to, tag int32) *Channel {
	if c := m.Channel(comm, from, to, tag); c != nil && c.Received > 0 && c.lastTaken == tag {
		return c
	}
	return nil
}

// Channel returns the channel that such a message would go by, or nil if it was never used. It may
// count other tags too.
func (m *Messages) Channel(comm trace.CommID, from, to, tag int32) *Channel {
	if m.job.Rank(to) == nil {
		return nil
	}
	return m.inboxes[to].find(comm, from, tag)
}

func transfersOf(r *trace.Rank) []Transfer {
	var all []Transfer
	add := func(t Transfer) {
		if t.Origin != nil && t.Peer != trace.ProcNull {
			all = append(all, t)
		}
	}
	for i := range r.Requests {
		if q := &r.Requests[i]; (q.Kind == trace.OpSend || q.Kind == trace.OpRecv) && !q.Cancelling {
			add(Transfer{Origin: q.Origin, Request: q.Request, Sends: q.Kind == trace.OpSend,
				Peer: q.Peer, Tag: q.Tag, Bytes: q.Bytes, Since: q.Since})
		}
	}
	for i := range r.Threads {
		thread := &r.Threads[i]
		if thread.Open != nil {
			addCall(add, thread, thread.Open)
			continue
		}
		for _, poll := range thread.Polling {
			addCall(add, thread, poll.Call)
		}
	}
	slices.SortStableFunc(all, func(a, b Transfer) int { return cmp.Compare(a.Since, b.Since) })
	return all
}

func addCall(add func(Transfer), thread *trace.Thread, call *trace.Signature) {
	if call == nil || call.Func.Info().Has(calls.Nonblocking|calls.Persistent) {
		return
	}
	t := Transfer{Origin: call, Thread: thread, Peer: call.Peer, Tag: call.Tag, Bytes: call.Bytes, Since: thread.Since}
	switch call.Func.Info().Class {
	case calls.Send:
		t.Sends = true
		add(t)
	case calls.Recv, calls.Probe:
		add(t)
	case calls.Sendrecv:
		t.Sends = true
		add(t)
		t.Sends, t.Peer, t.Tag, t.Bytes = false, call.RecvPeer, call.RecvTag, call.RecvBytes
		add(t)
	default:
	}
}

// deliver files a rank's counts of sent messages, and its open sends, with their receivers.
func (m *Messages) deliver(rank int32, r *trace.Rank, sent [][]delivery) {
	file := func(d delivery) {
		if m.job.Rank(d.Peer) != nil {
			sent[d.Peer] = append(sent[d.Peer], d)
		}
	}
	for i := range r.Ledger.Comms {
		use := &r.Ledger.Comms[i]
		for j := range use.Sent {
			file(delivery{Channel: &use.Sent[j], comm: use.ID, from: rank})
		}
	}
	for _, t := range m.transfers[rank] {
		if t.Sends && t.Thread != nil {
			file(delivery{Channel: &trace.Channel{Peer: t.Peer, Tag: t.Tag, Messages: 1, Last: t.Origin}, comm: t.Origin.Comm, from: rank, open: true})
		}
	}
}

// placeSends takes a rank's unfinished sends for the latest of their channels.
func (m *Messages) placeSends(rank int32) {
	for i := len(m.transfers[rank]) - 1; i >= 0; i-- {
		t := &m.transfers[rank][i]
		if !t.Sends {
			continue
		}
		if t.Channel = m.Channel(t.Origin.Comm, rank, t.Peer, t.Tag); t.Channel != nil {
			last := t.Channel.LastSend
			t.Guessed = t.Channel.Unfinished == 0 && last != nil && (last.Func != t.Origin.Func || last.Site != t.Origin.Site)
			t.Guessed = t.Guessed || !t.Channel.OneTag() && t.Channel.Received > 0 && t.Tag != t.Channel.Tag
			t.later = t.Channel.Unfinished
			t.Channel.Unfinished++
		}
	}
}

func (m *Messages) matchSends(rank int32) {
	for i := range m.transfers[rank] {
		t := &m.transfers[rank][i]
		switch c := t.Channel; {
		case !t.Sends || c == nil || !m.job.knows(t.Peer, c.Comm):
		case t.later >= c.Unmatched() && t.later < c.left(), c.Folded && c.left() > 0 && c.left() < c.Unfinished:
			t.Doubted = true
		case t.later < c.Unmatched():
			// The sends that have ended may lie between this one and the latest.
			ended := c.Sent - min(c.Sent, c.Unfinished)
			t.Match = Unmatched
			t.Guessed = t.Guessed || t.later > 0 && t.later+ended >= c.Unmatched() || m.chosen[receiver{c.To, c.Comm}]
		case t.later < c.left()+c.taken:
			t.Match = Matched
		default:
			t.Match = Settled
		}
	}
}

func (m *Messages) matchReceives(rank int32) {
	box, transfers := m.inboxes[rank], m.transfers[rank]
	for i := range transfers {
		if t := &transfers[i]; !t.Sends && !t.Probes() && !t.wild() {
			if c := box.find(t.Origin.Comm, t.Peer, t.Tag); c != nil {
				c.wanted++
			}
		}
	}
	wild := wildcards{inbox: box}
	for _, probes := range []bool{false, true} { // a probe sees only what no receive takes
		for i := range transfers {
			if t := &transfers[i]; !t.Sends && t.Probes() == probes {
				m.matchReceive(rank, t, &wild)
			}
		}
	}
}

func (t *Transfer) wild() bool { return t.Peer == trace.AnySource || t.Tag == trace.AnyTag }

func (m *Messages) matchReceive(rank int32, t *Transfer, wild *wildcards) {
	var c *Channel
	var choices int // the channels that it could take from, were the earlier receives matched otherwise
	if t.wild() {
		c, choices = wild.find(t.Origin.Comm, t.Peer, t.Tag)
	} else if c = wild.inbox.find(t.Origin.Comm, t.Peer, t.Tag); c != nil {
		if choices = int(min(c.taken, 1)); !t.Probes() {
			c.wanted--
		}
	}
	switch {
	case c != nil && c.left() > 0 && !c.Holds(t.Tag):
		t.Doubted = true
		if !t.Probes() {
			c.doubted++
		}
	case c != nil && c.left() > 0:
		t.Channel, t.Match = c, Matched
		if c.Unmatched() > c.Unfinished {
			t.Match = Settled
		}
		if !t.Probes() {
			c.taken++
			c.lastGone = true
			if choices > 1 {
				m.chosen[receiver{rank, c.Comm}] = true
			}
		}
	case t.Peer == trace.AnySource && t.Origin.Comm != 0 || m.job.knows(t.Peer, t.Origin.Comm):
		t.Match, t.Guessed = Unmatched, choices > 0 && m.chosen[receiver{rank, t.Origin.Comm}]
	}
}
