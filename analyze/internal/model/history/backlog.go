package history

import (
	"mpitrace/analyze/internal/threshold"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

const maxSearches = 256

// Backlog is the messages that were sent to a rank before it had posted their receives.
type Backlog struct {
	Longest int64
	// Overtaking counts the receives that passed over a long queue of older messages.
	Overtaking int64

	length   int64
	arrivals uint32
}

// Search is like calls that look for a message, in ranks that have had a long Backlog.
type Search struct {
	// Long and Short have the calls that were made with a long backlog, and with next to none.
	Long, Short Cell
	// Time is that of Long without its waiting, by rank.
	Time map[int32]int64
}

// countEarly brings the receiver's backlog up to date with a channel.
func (c *channel) countEarly() {
	var early int64
	if c.sent > c.posted && !c.dropped {
		early = int64(c.sent - c.posted)
	}
	b := &c.to.Backlog
	b.length, c.early = b.length+early-c.early, early
	b.Longest = max(b.Longest, b.length)
}

// enqueue puts a message that has just been sent at the end of its receiver's backlog.
func (c *channel) enqueue(m *message) {
	c.to.Backlog.arrivals++
	if m != nil {
		m.arrival = c.to.Backlog.arrivals
	}
	c.countEarly()
}

// dequeue takes out the message of a receive that has just been posted.
func (c *channel) dequeue(m *message) {
	c.countEarly()
	// All but those sent after it are older, at the least.
	if b := &c.to.Backlog; m != nil && m.state&sendBegun != 0 && b.length-int64(b.arrivals-m.arrival) >= threshold.LongQueue {
		b.Overtaking++
	}
}

// searches reports whether a call looks through the messages that came early.
func searches(call *trace.Call) bool {
	info := call.Func.Info()
	return !call.Folded && !info.Has(calls.Persistent) && (info.Class == calls.Recv || info.Class == calls.Sendrecv || info.Class == calls.Probe)
}

// addSearch sums the head, if it is such a call.
func (p *pass) addSearch(r *rank, waiting int64) {
	pl, length := r.plan, r.Backlog.length
	if length >= threshold.ShortQueue && length < threshold.LongQueue || r.exit == r.enter || !searches(pl.call) || p.unheld(r.exit) {
		return
	}
	s := p.Searches[pl.cell]
	if s == nil {
		if p.Searches == nil {
			p.Searches = map[*Cell]*Search{}
		} else if len(p.Searches) == maxSearches {
			return
		}
		empty := Cell{cellKey: pl.cell.cellKey, Fastest: never}
		s = &Search{Long: empty, Short: empty, Time: map[int32]int64{}}
		p.Searches[pl.cell] = s
	}
	if length < threshold.ShortQueue {
		s.Short.add(pl.bytes, r.exit-r.enter, waiting)
		return
	}
	s.Long.add(pl.bytes, r.exit-r.enter, waiting)
	s.Time[r.Rank] += r.exit - r.enter - waiting
}
