package ledger

import (
	"maps"
	"slices"

	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// ClashesOfState compares the calls that the state holds and surely pairs: the last message of a
// channel, and the latest collectives.
func ClashesOfState(job *trace.Job, messages *Messages, orders Orders) *Clashes {
	c := new(Clashes)
	for r := range job.Ranks {
		c.addCalls(r)
		if messages.job.Rank(r.Rank) != nil && !r.Ledger.Inexact {
			c.addReceives(messages, r)
		}
	}
	for _, order := range orders.Sorted() {
		if !order.Doubtful() {
			c.addOrder(job, order)
		}
	}
	return c
}

func (c *Clashes) addCalls(r *trace.Rank) {
	for i := range r.Threads {
		c.AddCall(r.Rank, r.Threads[i].Open)
		c.AddCall(r.Rank, r.Threads[i].Last)
	}
	for i := range r.Requests {
		c.AddCall(r.Rank, r.Requests[i].Origin)
	}
	for _, rejected := range r.Ledger.Rejected {
		c.AddCall(r.Rank, rejected.Call)
	}
	for i := range r.Ledger.Comms {
		for _, count := range r.Ledger.Comms[i].Calls {
			c.AddCall(r.Rank, count.Last)
		}
	}
}

func (c *Clashes) addReceives(m *Messages, r *trace.Rank) {
	// The last receive to end is the last that was posted, if it blocked the only thread.
	add := func(channel *Channel, receive *trace.Signature) {
		if channel.LastSend == nil || receive == nil || channel.Folded || channel.doubted > 0 || !MayClash(channel.LastSend, receive) {
			return
		}
		inOrder := func(r *trace.Rank) bool { return r != nil && len(r.Threads) == 1 && r.Ledger.Lost == 0 && !cancels(r) }
		sender, blocks := m.job.Rank(channel.From), !receive.Func.Info().Has(calls.Nonblocking|calls.Persistent)
		if sender != nil && !sender.Ledger.Inexact && (channel.Sent == 1 && !cancels(sender) || blocks && inOrder(r) && inOrder(sender)) {
			c.AddMessage(channel.From, channel.To, channel.LastSend, receive)
		}
	}
	pending := map[trace.CommID]bool{}
	for _, t := range m.transfers[r.Rank] {
		if t.Sends || t.Probes() {
			continue
		}
		pending[t.Origin.Comm] = pending[t.Origin.Comm] || t.Thread == nil
		if channel := t.Channel; channel != nil && channel.taken == 1 && channel.Sent == channel.Received+1 && !m.chosen[receiver{r.Rank, channel.Comm}] &&
			(channel.Received == 0 || !pending[channel.Comm]) && !slices.ContainsFunc(r.Requests, func(q trace.Request) bool { return q.Cancelling }) {
			add(channel, t.Origin)
		}
	}
	for i := range m.inboxes[r.Rank] {
		if channel := &m.inboxes[r.Rank][i]; channel.Sent == channel.Received {
			add(channel, channel.LastReceive)
		}
	}
}

// cancels reports whether a rank's last send or receive may be one that it took back.
func cancels(r *trace.Rank) bool {
	return slices.ContainsFunc(r.Ledger.Totals, func(t trace.Total) bool { return t.Func.Info().Class == calls.Cancel })
}

func (c *Clashes) addOrder(job *trace.Job, order *Order) {
	byPlace := map[uint64][]Entry{}
	for i := range order.Members {
		m := &order.Members[i]
		for place, call := range m.Calls {
			if order.Mismatch == nil || place <= order.Mismatch.Place {
				byPlace[place] = append(byPlace[place], Entry{m.Rank, call})
			}
		}
	}
	for _, place := range slices.Sorted(maps.Keys(byPlace)) {
		c.AddCollective(job, order.Comm, byPlace[place])
	}
}
