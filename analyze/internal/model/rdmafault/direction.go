package rdmafault

import (
	"slices"
	"time"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/netmap"
	"mpitrace/trace"
)

// Sign is what shows the direction in which packets are lost.
type Sign uint8

// The signs.
const (
	Missing    Sign = iota + 1 // From sent more than To received, and the other way all arrived
	Gaps                       // To misses packets, and From misses none
	Duplicates                 // From has got packets again since To last heard anything: its answers are lost
	Silence                    // From has sent since To last heard anything
)

// Direction says that what one port sends is lost on its way to another.
type Direction struct {
	From, To netmap.Port
	Sign     Sign
}

// Between returns the direction of the loss between two ports, unless it may be either or both.
func Between(a, b netmap.Port) (Direction, bool) {
	for _, test := range []struct {
		sign  Sign
		loses func(from, to netmap.Port) bool
	}{{Missing, missing}, {Gaps, gaps}, {Duplicates, unacknowledged}, {Silence, unheard}} {
		switch there, back := test.loses(a, b), test.loses(b, a); {
		case there && back:
			return Direction{}, false
		case there:
			return Direction{a, b, test.sign}, true
		case back:
			return Direction{b, a, test.sign}, true
		}
	}
	return Direction{}, false
}

// Shortfall returns how many more packets one port sent than another received.
func Shortfall(from, to netmap.Port) int64 { return int64(from.PacketsSent - to.PacketsReceived) }

func magnitude(n int64) int64 { return max(n, -n) }

// Mirrored reports whether two ports seem to talk to each other, and to nothing else.
func Mirrored(a, b netmap.Port) bool {
	arrives := func(from, to netmap.Port) bool {
		return from.PacketsSent > 0 && float64(magnitude(Shortfall(from, to))) <= threshold.MirrorShare*float64(from.PacketsSent)
	}
	return arrives(a, b) || arrives(b, a)
}

// AllArrived reports whether each of two ports received what the other sent, so that any retry was needless.
func AllArrived(a, b netmap.Port) bool {
	return Mirrored(a, b) && magnitude(Shortfall(a, b)) < threshold.FewLost && magnitude(Shortfall(b, a)) < threshold.FewLost
}

func missing(from, to netmap.Port) bool {
	lost := Shortfall(from, to)
	return to.Counts(trace.PacketsReceived) && Mirrored(from, to) &&
		lost >= threshold.RepeatedRetries && magnitude(Shortfall(to, from)) <= lost/threshold.OneWayFactor
}

// Ago returns how long before its host's last sample something happened at a port. Never is the job's start.
func Ago(p netmap.Port, t trace.Time) time.Duration {
	return time.Duration(p.Host.At - max(t, p.Host.Network.Start))
}

func unheard(from, to netmap.Port) bool { return deafSince(to, from, from.Spoke) }

func unacknowledged(from, to netmap.Port) bool {
	return deafSince(to, from, from.Heard) && slices.ContainsFunc(Risen(from, from.Heard, trace.Duplicate), func(c trace.Counter) bool {
		return c.SinceMoved >= threshold.RepeatedRetries
	})
}

// AloneDeaf reports whether every other port has heard something since one last did.
func AloneDeaf(p netmap.Port, all []netmap.Port) bool {
	return !slices.ContainsFunc(all, func(other netmap.Port) bool { return other != p && !deafSince(p, other, other.Heard) })
}

// deafSince reports whether a port has heard nothing since something happened at another.
func deafSince(to, from netmap.Port, t trace.Time) bool {
	var margin time.Duration
	if from.Host != to.Host {
		margin = threshold.SnapshotSkew
	}
	return countsArrivals(to) && t != 0 && Ago(to, to.Heard)-Ago(from, t) > margin
}

func gaps(from, to netmap.Port) bool {
	seen := Total(to, trace.GapSeen)
	return seen >= threshold.FewLost && from.Counts(trace.GapSeen) && Total(from, trace.GapSeen) <= seen/threshold.OneWayFactor
}

// Total returns the largest rise, in the whole job, among a port's counters of a meaning.
func Total(p netmap.Port, meaning trace.CounterMeaning) (rise uint64) {
	for _, c := range Risen(p, 0, meaning) {
		rise = max(rise, c.Rise)
	}
	return rise
}
