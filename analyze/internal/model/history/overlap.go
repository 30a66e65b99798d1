package history

import (
	"slices"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// Transfers is what the pass learned of large transfers between hosts.
type Transfers struct {
	// Bytes counts them all, blocking or not, once at each end.
	Bytes int64
	// Overlaps has the waits for them, by index into Codes.
	Overlaps map[int32]*Overlap
}

// Overlap sums the waits of one line for large non-blocking transfers between hosts.
type Overlap struct {
	Wait, Begin *trace.Signature // of one of them
	Bytes       int64
	// Sent and Received divide Bytes. A collective counts as both.
	Sent, Received int64
	Ranks          map[int32]*OverlapTime
}

// OverlapTime is one rank's part in an Overlap.
type OverlapTime struct {
	Calls int64
	// Work is the time outside MPI after both ends had begun, and Transfer that in the waits, without
	// the waiting for partners.
	Work, Transfer int64
	// Hideable is the part of Transfer for which there was Work, wait by wait.
	Hideable int64
}

// ripe is the large transfers that the head ends.
type ripe struct {
	begin                 *trace.Signature
	bytes, sent, received int64
	work                  int64
}

// outside returns the time in which the rank has not called MPI, up to its head. It did while it polled.
func (r *rank) outside() int64 { return r.Covered - r.InMPI - r.Polling + r.enter - r.left }

func isLarge(op opPlan) bool {
	return op.Bytes >= threshold.LargeMessage && !op.Cancelled && !op.Freed
}

// ripeTransfers must look before the head is resolved, which forgets its partners.
func (p *pass) ripeTransfers(r *rank) (all ripe) {
	var largest int64
	for i := range r.ending {
		t := &r.ending[i]
		if !isLarge(*t.op) {
			continue
		}
		joined, remote := t.joinedAt(r)
		if !remote {
			continue
		}
		all.bytes += t.op.Bytes
		if t.op.Kind != trace.OpRecv {
			all.sent += t.op.Bytes
		}
		if t.op.Kind != trace.OpSend {
			all.received += t.op.Bytes
		}
		// The least work counts, since any of the transfers may be the one that kept the wait open.
		work := max(min(r.outside()-max(t.outside, r.overlapped), r.enter-joined), 0)
		if all.begin == nil || work < all.work {
			all.work = work
		}
		if t.op.Bytes > largest {
			all.begin, largest = t.op.Origin, t.op.Bytes
		}
	}
	return all
}

// joinedAt returns when the last partner began a transfer, and whether one is on another host.
func (t *transfer) joinedAt(r *rank) (at int64, remote bool) {
	if t.member != nil {
		c := t.member.comm
		if c.Kind == trace.File {
			return 0, false
		}
		at = r.enter
		if in := c.instances.find(t.number); in != nil {
			at = in.last.at
		}
		return at, slices.ContainsFunc(c.joined, func(m *member) bool { return m.rank.host != r.host })
	}
	c := t.channel
	at = r.enter
	if m := c.messages.find(t.number); m != nil && m.state&(sendBegun|recvBegun) == sendBegun|recvBegun {
		at = max(m.send.at, m.recv.at)
	}
	return at, c.from.host != c.to.host
}

// addOverlap sums a head that has ended large transfers.
func (p *pass) addOverlap(r *rank, ended ripe, waiting int64) {
	p.Transfers.Bytes += ended.bytes
	pl := r.plan
	if ended.begin == nil || r.helper || pl.polls || pl.class != calls.WaitAll && pl.class != calls.WaitAny {
		return
	}
	o := p.Transfers.Overlaps[pl.code]
	if o == nil {
		if p.Transfers.Overlaps == nil {
			p.Transfers.Overlaps = map[int32]*Overlap{}
		}
		o = &Overlap{Wait: pl.call.Signature, Begin: ended.begin, Ranks: map[int32]*OverlapTime{}}
		p.Transfers.Overlaps[pl.code] = o
	}
	own := o.Ranks[r.Rank]
	if own == nil {
		own = new(OverlapTime)
		o.Ranks[r.Rank] = own
	}
	transfer := r.exit - r.enter - waiting
	hideable := min(ended.work, transfer)
	o.Bytes, o.Sent, o.Received = o.Bytes+ended.bytes, o.Sent+ended.sent, o.Received+ended.received
	own.Calls, own.Work, own.Transfer, own.Hideable = own.Calls+1, own.Work+ended.work, own.Transfer+transfer, own.Hideable+hideable
	if hideable > 0 { // the same work can't hide the next wait too
		r.overlapped = r.outside() - ended.work + hideable
	}
}
