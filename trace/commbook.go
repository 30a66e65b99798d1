package trace

import (
	"cmp"
	"slices"

	"mpitrace/shim/calls"
)

// commBook keeps the sums that a CommUse shows.
type commBook struct {
	freed          bool
	collectives    uint64
	recent         [maxRecent]*Signature // by place, modulo the length
	known          uint64                // how many of the last collectives are in recent
	calls          map[callKey]*CallCount
	sent, received map[int32]*peerBook

	// The collective skipped in a gap, or nil once there were different ones.
	skippedIn int
	skipped   *Signature
}

type callKey struct {
	site     SiteID
	group    uint64 // a hash
	op       string
	peer     int32
	function calls.Func
}

// maxCallCounts bounds CommUse.Calls, for a program that never repeats a group.
const maxCallCounts = 1 << 16

func (c *commBook) begin(s *Signature, ordered bool) {
	c.recent[c.collectives%maxRecent] = s
	c.collectives++
	if c.known++; !ordered {
		c.known = 0
	}
}

// skip counts collectives lost in a gap. Their order is known only while they are all alike.
func (c *commBook) skip(s *Signature, count uint64, gap int, ordered bool) {
	if c.skippedIn != gap {
		c.skippedIn, c.skipped = gap, s
	} else if c.skipped != s {
		c.skipped = nil
	}
	kept := min(count, maxRecent)
	c.collectives += count - kept
	for range kept {
		c.begin(s, ordered && c.skipped != nil)
	}
}

// countCall reports false if there is no room for the call.
func (c *commBook) countCall(s *Signature, e *entry) bool {
	key := callKey{site: s.Site, op: s.Op, peer: s.Peer, function: s.Func}
	for _, stride := range s.Group {
		for _, n := range [...]int32{stride.First, stride.Step, stride.Count} {
			const fnvPrime = 1099511628211
			key.group = (key.group ^ uint64(n) + 1) * fnvPrime
		}
	}
	if len(c.calls) >= maxCallCounts && c.calls[key] == nil {
		return false
	}
	count := obtain(&c.calls, key)
	count.Count += e.count
	if e.at >= count.At || count.Last == nil {
		count.Last, count.At = s, e.at
	}
	return true
}

func (c *commBook) counts(id CommID) CommUse {
	return CommUse{ID: id, Freed: c.freed, Collectives: c.collectives, Sent: channels(c.sent), Received: channels(c.received)}
}

func (c *commBook) use(id CommID) CommUse {
	use := c.counts(id)
	for place := c.collectives - min(c.known, maxRecent); place < c.collectives; place++ {
		use.Recent = append(use.Recent, c.recent[place%maxRecent])
	}
	for _, count := range c.calls {
		use.Calls = append(use.Calls, *count)
	}
	slices.SortFunc(use.Calls, func(x, y CallCount) int {
		return cmp.Or(cmp.Compare(x.At, y.At), cmp.Compare(x.Last.Func, y.Last.Func),
			cmp.Compare(x.Last.Site, y.Last.Site), cmp.Compare(x.Last.Peer, y.Last.Peer))
	})
	return use
}

// peerBook has the channels to or from one peer.
type peerBook struct {
	byTag  map[int32]*Channel
	folded bool
}

func (p *peerBook) channel(tag int32) *Channel {
	if !p.folded && len(p.byTag) == TagBuckets && p.byTag[tag] == nil {
		p.fold()
	}
	if p.folded {
		tag = TagGroup(tag)
	}
	return obtain(&p.byTag, tag)
}

func (p *peerBook) fold() {
	exact := p.byTag
	p.byTag, p.folded = nil, true
	for _, tag := range sortedKeys(exact) {
		from, into := exact[tag], obtain(&p.byTag, TagGroup(tag))
		into.Messages += from.Messages
		into.Largest = max(into.Largest, from.Largest)
		if from.Last != nil && from.At >= into.At {
			into.Tag, into.Last, into.At = from.Tag, from.Last, from.At
		}
	}
}

func (c *Channel) count(op *Op, e *entry) {
	c.Messages += e.count
	if e.at >= c.At || c.Last == nil {
		c.Tag, c.Last, c.At = op.Tag, op.Origin, e.at
	}
}

func (c *Channel) noteSize(op *Op) {
	if op.Ends && !op.Cancelled && !op.Freed {
		c.Largest = max(c.Largest, op.Bytes)
	}
}

// channels lists those that hold messages, by peer and tag.
func channels(peers map[int32]*peerBook) []Channel {
	var list []Channel
	for peer, p := range peers {
		for _, c := range p.byTag {
			if int64(c.Messages) > 0 {
				list = append(list, *c)
				list[len(list)-1].Peer, list[len(list)-1].Folded = peer, p.folded
			}
		}
	}
	slices.SortFunc(list, func(x, y Channel) int { return cmp.Or(cmp.Compare(x.Peer, y.Peer), cmp.Compare(x.Tag, y.Tag)) })
	return list
}
