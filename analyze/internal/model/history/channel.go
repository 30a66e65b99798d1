package history

import (
	"math"
	"slices"

	"mpitrace/trace"
)

// channel is the messages from one rank to another under one tag. MPI matches them in order.
type channel struct {
	sent, posted uint64
	early        int64 // its part in the Backlog of its receiver
	messages     ring[message]
	from, to     *rank
	// forth is what the receiver measures the sender's lateness from, and back the reverse.
	forth, back *baseline
	link        *Link
	key         channelKey

	dropped bool // it has left the table
	exact   bool // its numbers count from the start of the job
	// loose says that a gap left its numbers unknown, so that only the order of time matches messages.
	loose bool
	// distrusted says that some of its receives may have been given the wrong message.
	distrusted bool
	probes     probes
}

type channelKey struct {
	comm          trace.CommID
	from, to, tag int32
}

func channelLimit(ranks int) int { return 1<<16 + 16*ranks }

// channelOf returns the channel of a send or receive, or nil if it has none in the trace.
func (p *pass) channelOf(r *rank, op *trace.Op) *channel {
	if op.Kind == trace.OpSend {
		return p.channel(channelKey{op.Origin.Comm, r.Rank, op.Peer, op.Tag})
	}
	return p.channel(channelKey{op.Origin.Comm, op.Peer, r.Rank, op.Tag})
}

func (p *pass) channel(key channelKey) *channel {
	if c := p.channels[key]; c != nil {
		return c
	}
	from, to := p.rank(key.from), p.rank(key.to)
	if from == nil || to == nil || key.tag < 0 || key.comm == 0 {
		return nil
	}
	if len(p.channels) >= p.sweepAt {
		p.sweep()
	}
	ends, direction := [2]int32{key.from, key.to}, 0
	if key.from > key.to {
		ends, direction = [2]int32{key.to, key.from}, 1
	}
	pair := p.pairs[ends]
	if pair == nil {
		pair = &[2]baseline{{at: math.MinInt64}, {at: math.MinInt64}}
		p.pairs[ends] = pair
	}
	c := &channel{
		from: from, to: to, key: key, forth: &pair[direction], back: &pair[1-direction],
		exact: !p.swept, loose: from.untracked || to.untracked,
	}
	p.channels[key] = c
	from.channels = append(from.channels, c)
	if to != from {
		to.channels = append(to.channels, c)
	}
	return c
}

func (p *pass) rank(id int32) *rank {
	if id < 0 || int(id) >= len(p.ranks) {
		return nil
	}
	return p.ranks[id]
}

// live returns the channel of an operation, even if the one that was planned has been swept.
func (p *pass) live(op *opPlan) *channel {
	if op.channel != nil && op.channel.dropped {
		op.channel = p.channel(op.channel.key)
	}
	return op.channel
}

// sweep drops idle channels, for programs that never use a tag or a communicator twice. If too many
// are busy, with messages that are never received, those go too, and their ranks become untracked.
func (p *pass) sweep() {
	p.swept = true
	for _, c := range p.channels {
		if c.idle() {
			p.drop(c)
		}
	}
	if len(p.channels) > p.sweepAt*3/4 {
		for _, c := range p.channels {
			c.from.untracked, c.to.untracked = true, true
			p.drop(c)
		}
	}
	if len(p.pairs) > p.sweepAt {
		clear(p.pairs)
	}
	for _, r := range p.present {
		r.channels = slices.DeleteFunc(r.channels, func(c *channel) bool { return c.dropped })
	}
}

func (c *channel) idle() bool {
	for range c.messages.all {
		return false
	}
	return c.sent == c.posted
}

func (p *pass) drop(c *channel) {
	c.dropped = true
	c.countEarly()
	c.messages.clear(&p.spareBytes)
	delete(p.channels, c.key)
}
