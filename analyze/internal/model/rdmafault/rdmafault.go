// Package rdmafault tells from the state and counters of RDMA ports why transfers have stopped or
// are slow. It needs no queue pairs, which the commonest set-up hides.
package rdmafault

import (
	"cmp"
	"slices"
	"time"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/netmap"
	"mpitrace/trace"
)

// Cause is why a port's transfers have stopped. Of two, the earlier could bring about the later.
type Cause uint8

// The causes.
const (
	Down           Cause = iota + 1
	Flapped              // the link was down, and came back
	GaveUpNotReady       // the sender's retries on a receiver with no buffer ran out
	GaveUp               // its retries for an answer ran out
	Unanswered           // it keeps retrying
	Damaged
	PeerNotReady // it keeps being told that the receiver has no buffer
	Unheard      // it goes on sending, and nothing arrives. No counter has the retries of datagrams
	BrokenPair   // a queue pair is in error, and nothing says why
)

// OfReceiver reports whether the cause shows that the fabric delivers.
func (c Cause) OfReceiver() bool { return c == GaveUpNotReady || c == PeerNotReady }

// Wait is the time in which ranks got nowhere, on the clock of a port's host.
type Wait struct {
	Since, Until trace.Time
	// Joined is when the last of the stuck calls began, or zero.
	Joined trace.Time
}

// Fault is a port that explains a Wait.
type Fault struct {
	Cause Cause
	Port  netmap.Port
	Wait  Wait
}

// At returns the fault of a port during a wait, if it has one.
func At(p netmap.Port, w Wait) (Fault, bool) {
	has := func(test func(netmap.Port, trace.Counter) bool, meanings ...trace.CounterMeaning) bool {
		return slices.ContainsFunc(Risen(p, w.Since, meanings...), func(c trace.Counter) bool { return test(p, c) })
	}
	f := Fault{Port: p, Wait: w}
	// Retries for a buffered send may run out before anyone waits for it. Then the port falls silent.
	for _, c := range Risen(p, 0, trace.RetriesExhausted) {
		if c.Rose < w.Since && c.Rose > max(p.Heard, p.Moved) {
			w.Since, f.Wait.Since = c.Rose, c.Rose
		}
	}
	switch {
	case !p.Up:
		f.Cause = Down
	case p.Changed != 0 && p.Changed >= w.Since, has(lastEvent, trace.LinkFlap):
		f.Cause = Flapped
	case has(w.isNew, trace.NotReadyExhausted):
		f.Cause = GaveUpNotReady
	case has(w.isNew, trace.RetriesExhausted):
		f.Cause = GaveUp
	case has(w.persists, trace.AckTimeout, trace.Resent), has(wholeRound, trace.AckTimeout):
		f.Cause = Unanswered
	case IsDamaged(p, w):
		f.Cause = Damaged
	case has(w.persists, trace.PeerNotReady):
		f.Cause = PeerNotReady
	}
	return f, f.Cause != 0
}

// CallsInVain reports whether a port went on sending in a wait, long after it last received anything.
// Whichever job sends, a fabric that works brings answers.
func CallsInVain(p netmap.Port, w Wait) bool {
	return countsArrivals(p) && time.Duration(p.Spoke-max(p.Heard, w.Since)) >= threshold.UnansweredFor
}

// Ignores reports whether a port gets packets in a wait and sends none. Then it is its rank that
// does not answer.
func Ignores(p netmap.Port, w Wait) bool {
	during := w.Since + trace.Time(threshold.UnansweredFor)
	return !countsArrivals(p) || p.Heard >= during && time.Duration(p.Heard-p.Spoke) >= threshold.UnansweredFor
}

func countsArrivals(p netmap.Port) bool {
	return p.Counts(trace.PacketsReceived) || p.Counts(trace.BytesReceived)
}

// Began returns when the trouble of a fault was first seen.
func (f Fault) Began() trace.Time {
	risen := Risen(f.Port, f.Wait.Since, Troubles...)
	if len(risen) == 0 {
		return max(f.Wait.Since, f.Port.Heard)
	}
	return slices.MinFunc(risen, func(a, b trace.Counter) int { return cmp.Compare(a.Began, b.Began) }).Began
}

// Refuses reports whether a port keeps telling senders that it has no buffer. That is no fault
// unless one is refused: the counter also takes dropped datagrams, and soft RoCE's failed answers.
func Refuses(p netmap.Port, w Wait) bool {
	return slices.ContainsFunc(Risen(p, w.Since, trace.NotReady), func(c trace.Counter) bool { return w.persists(p, c) })
}

// Risen returns a port's counters of some meanings that rose at or after a time, in the order of those.
func Risen(p netmap.Port, since trace.Time, meanings ...trace.CounterMeaning) (risen []trace.Counter) {
	for _, meaning := range meanings {
		for _, c := range p.Errors {
			if c.Rose >= since && trace.MeaningOf(c.Name) == meaning {
				risen = append(risen, c)
			}
		}
	}
	return risen
}

// Troubles are the meanings of counters that don't rise in health, the most telling first.
var Troubles = []trace.CounterMeaning{
	trace.LinkFlap, trace.RetriesExhausted, trace.NotReadyExhausted, trace.AckTimeout, trace.LinkDamage, trace.PeerNotReady, trace.NotReady,
	trace.GapSeen, trace.GapReported, trace.Resent, trace.Duplicate, trace.Discarded, trace.RequestFailed,
}

// lastEvent reports whether the port has carried no payload since a counter rose.
func lastEvent(p netmap.Port, c trace.Counter) bool { return c.Rose > p.Moved }

// wholeRound finds retries that ran out, where no counter says so, or of which a starved agent saw only
// the first: its last readings were so far apart that one of them holds retry after retry.
func wholeRound(p netmap.Port, c trace.Counter) bool {
	unrecovered, span := min(c.SinceMoved, c.Spell), time.Duration(c.Rose-c.Began)
	starved := c.Spell == c.Step && span > threshold.PortSampleLag && Ago(p, c.Rose) <= threshold.RetryPause+2*span
	return unrecovered >= threshold.RetryLimit || starved && unrecovered >= threshold.RetriesBesideTraffic
}

// isNew leaves out a counter that rose before the wait too, on a port that works: that is another job's.
func (w Wait) isNew(p netmap.Port, c trace.Counter) bool {
	return lastEvent(p, c) || (c.Rises == 1 || w.began(c.First)) && !w.longBefore(c.First)
}

func (w Wait) began(t trace.Time) bool { return t >= w.Since-trace.Time(threshold.PortSampleLag) }

// longBefore reports whether the calls had long been stuck at a time, so that what began then did not stop them.
func (w Wait) longBefore(t trace.Time) bool {
	return w.Joined != 0 && time.Duration(t-w.Joined) > threshold.LatestOnset
}

// persists reports whether a counter has risen again and again, and still does. One rise is an
// error that was recovered from.
func (w Wait) persists(_ netmap.Port, c trace.Counter) bool {
	if time.Duration(w.Until-c.Rose) > threshold.RetryPause {
		return false
	}
	unrecovered := min(c.SinceMoved, c.Spell)
	return unrecovered > c.Step && unrecovered >= threshold.RepeatedRetries ||
		c.Spell > c.Step && c.Spell >= threshold.RetriesBesideTraffic && w.began(c.Began) && !w.longBefore(c.Began)
}

// damages leaves out errors that the job lived with before the wait.
func (w Wait) damages(p netmap.Port, c trace.Counter) bool {
	return w.persists(p, c) && w.began(c.Began)
}

// IsDamaged reports whether a port's link errors began with a wait, and still go on.
func IsDamaged(p netmap.Port, w Wait) bool {
	return slices.ContainsFunc(Risen(p, w.Since, trace.LinkDamage), func(c trace.Counter) bool { return w.damages(p, c) })
}
