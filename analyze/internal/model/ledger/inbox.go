package ledger

import (
	"cmp"
	"slices"

	"mpitrace/trace"
)

// inbox is the channels to one rank. Once merged, it is sorted and has each channel once.
type inbox []Channel

// delivery is a sender's side of a channel.
type delivery struct {
	*trace.Channel
	comm trace.CommID
	from int32
	open bool
}

// with adds both sides of the channels to a rank.
func (in inbox) with(rank int32, r *trace.Rank, sent []delivery) inbox {
	for _, d := range sent {
		in = append(in, Channel{Comm: d.comm, From: d.from, To: rank, Tag: d.Tag, Folded: d.Folded,
			Sent: d.Messages, LastSend: d.Last, sentAt: d.At, Largest: d.Largest, open: d.open})
	}
	for _, use := range r.Ledger.Comms {
		for _, c := range use.Received {
			in = append(in, Channel{Comm: use.ID, From: c.Peer, To: rank, Tag: c.Tag, Folded: c.Folded, Received: c.Messages, LastReceive: c.Last, lastTaken: c.Tag, receivedAt: c.At})
		}
	}
	return in
}

func bySender(a, b *Channel) int {
	return cmp.Or(cmp.Compare(a.Comm, b.Comm), cmp.Compare(a.From, b.From))
}

func keyOf(tag int32, folded bool) int32 {
	if folded {
		return trace.TagGroup(tag)
	}
	return tag
}

// merged joins the two sides' counts of each channel. If one side has folded its tags, both are.
func (in inbox) merged() inbox {
	slices.SortStableFunc(in, func(a, b Channel) int { return bySender(&a, &b) })
	out := in[:0]
	for rest := in; len(rest) > 0; {
		n, folded := 0, false
		for ; n < len(rest) && bySender(&rest[0], &rest[n]) == 0; n++ {
			folded = folded || rest[n].Folded
		}
		pair := rest[:n]
		rest = rest[n:]
		for i := range pair {
			pair[i].Folded, pair[i].key = folded, keyOf(pair[i].Tag, folded)
		}
		slices.SortStableFunc(pair, func(a, b Channel) int { return cmp.Compare(a.key, b.key) })
		for i, c := range pair {
			if i > 0 && out[len(out)-1].key == c.key {
				out[len(out)-1].add(&c)
			} else {
				out = append(out, c)
			}
		}
	}
	return out
}

func (c *Channel) add(part *Channel) {
	c.Sent += part.Sent
	c.Received += part.Received
	c.Largest = max(c.Largest, part.Largest)
	if part.Received > 0 && (c.LastReceive == nil || part.receivedAt >= c.receivedAt) {
		c.LastReceive, c.lastTaken, c.receivedAt = part.LastReceive, part.lastTaken, part.receivedAt
	}
	if part.Sent > 0 && (part.open || c.LastSend == nil || part.sentAt >= c.sentAt) {
		c.Tag, c.LastSend, c.sentAt, c.open = part.Tag, part.LastSend, part.sentAt, part.open
	}
}

// doubt marks the messages of which the counts don't say whether they wait for a receive.
func (in inbox) doubt(job *Job) {
	for i := range in {
		c := &in[i]
		if !job.Rank(c.To).CountsReceives() {
			c.doubted = c.Sent
		} else if sender := job.Rank(c.From); sender != nil && c.left() > 0 {
			for _, sends := range sender.Ledger.Uncounted.Abandoned {
				if sends.Comm == c.Comm && sends.Peer == c.To && sends.TagGroup == trace.TagGroup(c.Tag) {
					c.doubted += min(sends.Messages, c.Sent)
				}
			}
		}
	}
}

func (in inbox) find(comm trace.CommID, from, tag int32) *Channel {
	i, found := slices.BinarySearchFunc(in, Channel{Comm: comm, From: from}, func(c, want Channel) int {
		return cmp.Or(bySender(&c, &want), cmp.Compare(c.key, keyOf(tag, c.Folded)))
	})
	if !found {
		return nil
	}
	return &in[i]
}

// wildcards finds messages for a rank's wildcard receives. The state does not say which message
// such a receive has taken, so it is given the one that leaves the fewest operations unmatched.
type wildcards struct {
	inbox  inbox
	queues map[pattern]*queue
}

type pattern struct {
	comm      trace.CommID
	from, tag int32
	folded    bool
}

// queue holds the channels that fit a pattern. Channels only ever empty, so it is read once.
type queue struct {
	spare []*Channel // may hold more messages than exact receives want
	all   []*Channel
	size  int // at first
}

// find returns the channel to take from, or nil, and how many there were to choose from at first.
func (w *wildcards) find(comm trace.CommID, from, tag int32) (c *Channel, choices int) {
	if w.queues == nil {
		w.index()
	}
	patterns := []pattern{{comm, from, tag, false}}
	if tag != trace.AnyTag {
		patterns = append(patterns, pattern{comm, from, keyOf(tag, true), true})
	}
	for _, p := range patterns {
		if q := w.queues[p]; q != nil {
			c, choices = cmp.Or(c, q.next()), choices+q.size
		}
	}
	return c, choices
}

func (w *wildcards) index() {
	w.queues = map[pattern]*queue{}
	for _, open := range []bool{false, true} { // a sender that still blocks is the least likely partner
		for i := range w.inbox {
			if c := &w.inbox[i]; c.open == open && c.left() > 0 {
				w.enqueue(c, pattern{c.Comm, trace.AnySource, trace.AnyTag, false})
				w.enqueue(c, pattern{c.Comm, trace.AnySource, c.key, c.Folded})
				w.enqueue(c, pattern{c.Comm, c.From, trace.AnyTag, false})
			}
		}
	}
}

func (w *wildcards) enqueue(c *Channel, p pattern) {
	q := w.queues[p]
	if q == nil {
		q = &queue{}
		w.queues[p] = q
	}
	q.all = append(q.all, c)
	q.spare, q.size = q.all, len(q.all)
}

func (q *queue) next() *Channel {
	for ; len(q.spare) > 0; q.spare = q.spare[1:] {
		if c := q.spare[0]; c.Unmatched() > c.wanted {
			return c
		}
	}
	for ; len(q.all) > 0; q.all = q.all[1:] {
		if q.all[0].left() > 0 {
			return q.all[0]
		}
	}
	return nil
}
