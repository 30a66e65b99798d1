package history

import "mpitrace/trace"

// crossGap forgets what a rank had pending, and takes the numbers of its messages and collectives
// from the checkpoint that ends the gap.
func (p *pass) crossGap(r *rank, gap *trace.Gap) {
	r.afterGap = r.afterGap || gap.To > gap.From || !r.adrift
	r.resumed, r.adrift, r.wildcards = false, !gap.Synchronised, 0
	r.met = meeting{}
	r.adaptiveFrom = r.index // a wildcard receive may be pending
	p.replay.Forget(r.Rank)
	for _, request := range r.requests {
		*request = begun{}
	}
	if r.adrift {
		return
	}
	r.untracked = r.untracked || p.swept
	counts := map[*channel]uint64{}
	for i := range gap.Counts {
		use := &gap.Counts[i]
		if use.Collectives > 0 && use.ID != finale {
			p.member(r, use.ID).skipTo(use.Collectives)
		}
		for _, sent := range use.Sent {
			p.recount(r, counts, channelKey{use.ID, r.Rank, sent.Peer, sent.Tag}, &sent)
		}
		for _, received := range use.Received {
			p.recount(r, counts, channelKey{use.ID, received.Peer, r.Rank, received.Tag}, &received)
		}
	}
	for _, c := range r.channels {
		count, counted := counts[c]
		switch {
		case c.loose || !c.exact || !counted && r.untracked || c.from == c.to:
			c.loose, c.sent = true, max(c.sent, c.posted)
			c.posted, count = c.sent, c.sent
		case c.from == r:
			c.sent = count
		default:
			c.posted = count
		}
		c.messages.floor = max(c.messages.floor, count)
		c.countEarly()
	}
}

func (p *pass) recount(r *rank, counts map[*channel]uint64, key channelKey, counted *trace.Channel) {
	if counted.Folded {
		r.untracked = true
	} else if c := p.channel(key); c != nil {
		counts[c] = counted.Messages
	}
}
