// Package netfault tells why connections have stopped delivering, and at which host.
package netfault

import (
	"cmp"
	"slices"
	"time"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/netmap"
	"mpitrace/trace"
)

// Cause is why a route delivers nothing. Where routes differ, the lowest explains the others.
type Cause int

// The causes.
const (
	LinkDown    Cause = iota
	Unreachable       // nothing passes between the hosts, small packets included
	NeverOpened
	Offload
	BlackHole         // full-size frames are lost
	Silent            // nothing passes, and only large packets were tried
	ConnectionBlocked // the hosts reach each other, and this connection does not
	Undetermined      // the kernel tells too little of what has passed
)

// Dead is a route that gets no answer, with what the calls add to it.
type Dead struct {
	*netmap.Route
	// Message is the size of the stuck operation between its ranks, or trace.UnknownSize.
	Message int64
	// Delivered is the largest operation that its receiver is known to have completed, and Earlier
	// bounds the bytes of the calls that its receiver has finished.
	Delivered int64
	Earlier   uint64
}

// Fault is the one cause that best explains some dead routes.
type Fault struct {
	Cause    Cause
	Routes   []Dead
	Suspects []netmap.End // one for each host, the likeliest first
}

const (
	standardMTU = 1500
	delayedAck  = trace.Time(threshold.DelayedAck)
)

// Silence returns for how long a flow has waited for an answer that never came.
func Silence(f *trace.Flow) time.Duration {
	if f.Waiting == 0 || f.Backoff == 0 && !f.Connecting && !StuckInHost(f) {
		return 0
	}
	return time.Duration(f.Last - f.Waiting)
}

// StuckInHost reports whether a flow's data does not leave its own host, though the peer has room for it.
func StuckInHost(f *trace.Flow) bool {
	return f.Unsent > 0 && f.InFlight == 0 && !f.ZeroWindow && !f.Connecting
}

// Diagnose needs at least one route.
func Diagnose(dead []Dead) Fault {
	dead = withoutLostAcks(dead)
	fault := Fault{Cause: Undetermined}
	for _, d := range dead {
		switch cause := d.cause(); {
		case cause < fault.Cause:
			fault.Cause, fault.Routes = cause, []Dead{d}
		case cause == fault.Cause:
			fault.Routes = append(fault.Routes, d)
		}
	}
	if fault.Cause == Unreachable || fault.Cause == Silent { // each dead route helps to find the host
		fault.Routes = dead
	}
	slices.SortStableFunc(fault.Routes, func(a, b Dead) int { return cmp.Compare(Silence(b.From.Flow), Silence(a.From.Flow)) })
	fault.Suspects = netmap.Suspects(fault.Routes, fault.weigh)
	return fault
}

// withoutLostAcks drops each route whose data arrives and whose acknowledgements die on a dead way back.
func withoutLostAcks(dead []Dead) []Dead {
	losing := map[*trace.Flow]bool{}
	for _, d := range dead {
		losing[d.From.Flow] = !d.arrives()
	}
	return slices.DeleteFunc(slices.Clone(dead), func(d Dead) bool { return d.arrives() && losing[d.To.Flow] })
}

// arrives reports whether the receiver has all that is in flight, or keeps getting copies of it.
func (d Dead) arrives() bool {
	from, to := d.From.Flow, d.To.Flow
	if to == nil || from.InFlight <= 1 || !from.Knows(trace.ByteCounts) {
		return false
	}
	const syn = 1 // which only the side that connected counts as acknowledged
	return to.Received+syn >= from.Acked+uint64(from.InFlight) || to.Heard > to.Answered+delayedAck
}

func (d Dead) cause() Cause {
	f := d.From.Flow
	switch {
	case Down(d.From) != nil || Down(d.To) != nil:
		return LinkDown
	case f.Connecting:
		return NeverOpened
	case d.Neighbour().Failed:
		return Unreachable
	case !f.Knows(trace.ByteCounts) || d.To.Flow != nil && !d.To.Flow.Knows(trace.ByteCounts):
		return Undetermined
	}
	tried := f.InFlight
	if StuckInHost(f) {
		tried = f.Unsent
	}
	large := tried > threshold.SmallPacket && (d.Message > threshold.SmallPacket || d.Message == trace.UnknownSize) && !d.arrives()
	offloaded := large && tried > f.MSS && Offloads(d.From)
	alive := d.HeardThrough() != ""
	switch {
	case offloaded && len(OffloadErrors(d.From, f.Waiting)) > 0:
		return Offload
	case !large || d.largeHasPassed():
		switch {
		case !alive:
			return Unreachable
		case offloaded:
			return Offload
		}
		return ConnectionBlocked
	case !d.FullSizeHasPassed() && (f.MSS > standardMTU || f.Overtaken > 0):
		return BlackHole
	case !alive && f.Waiting > f.Answered+delayedAck: // the path may have died in the pause before
		return Silent
	case offloaded:
		return Offload
	case !d.FullSizeHasPassed():
		return BlackHole
	}
	return Silent
}

// largeHasPassed reports whether the connection has carried packets like those now lost.
func (d Dead) largeHasPassed() bool {
	const largestPacket, framing = 64 << 10, 1 << 20
	f := d.From.Flow
	if p := f.Packets; p != nil && p.Offloaded > 0 && p.LargestPassed >= p.Largest {
		return true
	}
	size := int64(largestPacket)
	if d.Message > 0 {
		size = min(size, d.Message)
	}
	// A collective may pass its data on more than once.
	return d.Delivered >= size && f.Acked >= 3*uint64(size) || f.Acked > 2*d.Earlier+framing
}

// FullSizeHasPassed reports whether the receiver has had a segment of the sender's full size.
func (d Dead) FullSizeHasPassed() bool {
	from, to := d.From.Flow, d.To.Flow
	if to == nil {
		return from.Acked > threshold.FullSegments*uint64(from.MSS)
	}
	return to.ReceivedMSS >= from.MSS && to.Received >= uint64(from.MSS)
}

// Neighbour returns what the sender's ARP table says of the receiver.
func (d Dead) Neighbour() trace.Neighbour {
	for _, n := range d.From.Host.Network.Neighbours {
		if n.Address == d.To.Address.Addr() {
			return n
		}
	}
	return trace.Neighbour{}
}

// HeardThrough names what the sender has heard from the receiver's address since the route died.
func (d Dead) HeardThrough() string {
	dead := d.From.Flow
	for i := range d.From.Host.Network.Flows {
		if f := &d.From.Host.Network.Flows[i]; f != dead && f.Remote.Addr() == dead.Remote.Addr() && f.Heard > dead.Waiting+delayedAck {
			return "another connection"
		}
	}
	if n := d.Neighbour(); !n.Failed && n.Confirmed > dead.Waiting+trace.Time(time.Second) {
		return "ARP"
	}
	return ""
}
