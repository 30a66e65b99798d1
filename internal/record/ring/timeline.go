package ring

import (
	"slices"
	"sort"
	"sync/atomic"
	"time"

	"mpitrace/shim/calls"
	"mpitrace/trace"
)

const (
	// shortestStretch and maxStretches bound a thread's timeline to what a few pulses need.
	shortestStretch = trace.Time(250 * time.Microsecond)
	maxStretches    = 4096
	// densePoll is the time between polls up to which a thread does nothing else.
	densePoll = trace.Time(5 * time.Microsecond)
)

// Whereabouts is where a thread was at some moment, by its calls. It is zero if that is unknown.
type Whereabouts struct {
	In      calls.Func   // zero between calls
	Site    trace.SiteID // of that call, or else of the last
	Polling bool         // it may have been between two polls
}

// stretch is a call, or a run of polls, and the time before it.
type stretch struct {
	from, enter, exit trace.Time
	polls             uint64
	before, during    Whereabouts
}

func after(last *trace.Signature) Whereabouts {
	if last == nil {
		return Whereabouts{}
	}
	return Whereabouts{Site: last.Site}
}

func (t *thread) stretchUpTo(call *trace.Signature, enter, exit trace.Time, polls uint64) stretch {
	return stretch{t.timelineEnd, enter, exit, polls, after(t.last), Whereabouts{In: call.Func, Site: call.Site}}
}

func (t *thread) extendTimeline(e *event) {
	if e.exit-t.timelineEnd >= shortestStretch && t.reader.keepsTimelines && len(t.timeline) < maxStretches {
		var polls uint64
		if e.call.Folded {
			polls = e.count
		}
		t.timeline = append(t.timeline, t.stretchUpTo(e.call.Signature, e.enter, e.exit, polls))
	}
	t.timelineEnd = e.exit
}

func (s stretch) at(moment trace.Time) Whereabouts {
	switch {
	case moment < s.from:
		return Whereabouts{}
	case moment < s.enter || s.polls > 0 && s.polls < uint64((s.exit-s.enter)/densePoll):
		return s.before
	}
	s.during.Polling = s.polls > 0
	return s.during
}

// Locate says where a thread was at a moment before the last Drain. Amid short calls that is unknown.
func (r *Reader) Locate(tid int, moment trace.Time) Whereabouts {
	for _, t := range slices.Backward(r.threads) {
		if t.tid() == tid && r.err == nil && r.adopted == nil {
			return t.locate(moment)
		}
	}
	return Whereabouts{}
}

func (t *thread) locate(moment trace.Time) Whereabouts {
	if i := sort.Search(len(t.timeline), func(i int) bool { return moment <= t.timeline[i].exit }); i < len(t.timeline) {
		return t.timeline[i].at(moment)
	}
	if moment <= t.timelineEnd {
		return Whereabouts{}
	}
	now, found := t.reader.clock.Now(), after(t.last)
	open, entered := atomic.LoadUint64(&t.shared.Open), t.reader.clock.at(atomic.LoadUint64(&t.shared.Entered))
	if slots := t.polledSlots(); len(slots) > 0 {
		found = t.stretchUpTo(t.signatureAt(uint64(slots[0])), entered, now, max(t.pollCount, 1)).at(moment)
	} else if open != 0 {
		found = t.stretchUpTo(t.signatureAt(open-1), entered, now, 0).at(moment)
	}
	if t.held || atomic.LoadUint64(&t.shared.Head) != t.head || atomic.LoadUint32(&t.shared.Overflowing) != 0 {
		return Whereabouts{} // a call has ended that is not in the timeline
	}
	return found
}

// ForgetBefore lets go of what Locate knows of earlier moments. Until it is first called, nothing is kept.
func (r *Reader) ForgetBefore(moment trace.Time) {
	r.keepsTimelines = true
	for _, t := range r.threads {
		t.timeline = slices.DeleteFunc(t.timeline, func(s stretch) bool { return s.exit < moment })
	}
}
