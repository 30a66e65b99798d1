package netfault

import (
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/netmap"
	"mpitrace/trace"
)

// weigh says how much a route speaks against its sender and against its receiver.
func (f *Fault) weigh(d Dead) (route *netmap.Route, sender, receiver int) {
	sender, receiver = netmap.Suspect, netmap.Suspect+1
	if StuckInHost(d.From.Flow) && f.Cause != LinkDown && !d.Neighbour().Failed {
		return d.Route, sender, 0
	}
	switch f.Cause {
	case Offload:
		receiver = 0
	case LinkDown:
		if Down(d.From) == nil {
			sender = 0
		}
		if Down(d.To) == nil {
			receiver = 0
		}
	case BlackHole:
		if passesFullSize(d.From, d.To, d.From.Flow.MSS) {
			sender = netmap.Cleared
		}
		if passesFullSize(d.To, d.From, d.From.Flow.MSS) {
			receiver = netmap.Cleared
		}
	case Unreachable, Silent, NeverOpened, ConnectionBlocked, Undetermined:
		if f.Cause != NeverOpened && fellSilentFirst(d.From, d.To) {
			sender, receiver = receiver, sender
		}
		if f.Cause != NeverOpened && hasOther(d.From, d.To, func(o *trace.Flow) bool { return o.Heard > d.From.Flow.Waiting+delayedAck }) {
			sender = netmap.Cleared
		}
		// Snapshots of two hosts are taken at nearly one time, so ages compare roughly.
		recently := trace.Time(Silence(d.From.Flow) - threshold.SnapshotSkew)
		if f.Cause != NeverOpened && hasOther(d.To, d.From, func(o *trace.Flow) bool { return d.To.Host.At-o.Heard < recently }) {
			receiver = netmap.Cleared
		}
		// A network is seldom quiet for long, so a NIC that alone hears nothing at all is the one cut off.
		if d.From.NIC != nil && d.To.NIC != nil && recently > trace.Time(threshold.SnapshotSkew) {
			receivesNothing := func(e netmap.End) bool { return e.Host.At-e.NIC.Heard > recently }
			if receivesNothing(d.From) && !receivesNothing(d.To) {
				sender, receiver = netmap.Suspect, netmap.Cleared
			} else if receivesNothing(d.To) && !receivesNothing(d.From) {
				sender, receiver = netmap.Cleared, netmap.Suspect
			}
		}
	}
	return d.Route, sender, receiver
}

// fellSilentFirst reports whether a host stopped hearing anybody before another did, as one that
// is cut off does. It compares two wall clocks, so it serves only to break a tie.
func fellSilentFirst(end, other netmap.End) bool {
	lastHeard := func(e netmap.End) int64 {
		var last trace.Time
		for i := range e.Host.Network.Flows {
			if f := &e.Host.Network.Flows[i]; f.Local.Addr() == e.Address.Addr() && f.Remote.Addr() != f.Local.Addr() {
				last = max(last, f.Heard)
			}
		}
		return e.Host.WallClock().Nanos(last)
	}
	return other.Host != nil && lastHeard(end)+int64(threshold.KernelTick) < lastHeard(other)
}

func passesFullSize(end, but netmap.End, mss uint32) bool {
	return hasOther(end, but, func(o *trace.Flow) bool {
		return o.ReceivedMSS >= mss && o.Received >= uint64(mss) ||
			o.MSS >= mss && o.Backoff == 0 && o.Acked > threshold.FullSegments*uint64(mss) && o.Knows(trace.SegmentCounts) && o.Acked > 600*o.Segments
	})
}

// hasOther reports whether an end's address has a flow to a third host that passes a test.
func hasOther(end, but netmap.End, test func(*trace.Flow) bool) bool {
	if end.Host == nil {
		return false
	}
	for i := range end.Host.Network.Flows {
		o := &end.Host.Network.Flows[i]
		if remote := o.Remote.Addr(); o.Local.Addr() == end.Address.Addr() && remote != but.Address.Addr() && remote != o.Local.Addr() && test(o) {
			return true
		}
	}
	return false
}
