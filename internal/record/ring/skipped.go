package ring

import (
	"sync/atomic"
	"time"

	"mpitrace/shim/calls"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// skipTable follows the rank's sums of the calls that found a ring full. They only grow.
type skipTable struct {
	entries  []skip
	coarse   []coarseSum
	unlisted map[calls.Func]shm.Sum
}

type skip struct {
	call         trace.Call
	count, ticks uint64
}

// anyRequest stands for the requests of skipped calls, whose numbers are not kept.
const anyRequest = shm.MaxRequests

// countSkipped adds what has been skipped since the last time. overflows is the header's count at
// this point of the history; if it has risen since, the sums include later calls.
func (r *Reader) countSkipped(overflows uint32) {
	now := r.clock.Now()
	for i := range min(int(atomic.LoadUint32(&r.header.Skipped)), shm.MaxSkipped) {
		shared := &r.skipped[i]
		if i == len(r.skips.entries) {
			r.skips.entries = append(r.skips.entries, skip{call: r.skippedCall(shared.Key)})
		}
		seen := &r.skips.entries[i]
		count, ticks := atomic.LoadUint64(&shared.Count), atomic.LoadUint64(&shared.Ticks)
		if count <= seen.count {
			continue
		}
		r.recorder.Skip(&seen.call, count-seen.count, r.clock.duration(ticks-seen.ticks), r.progress)
		if shared.Key.Fate == shm.FateAbandoned {
			r.abandon(r.convert(&shared.Key.Signature), count-seen.count)
		}
		seen.count, seen.ticks = count, ticks
		r.events++
		if seen.call.Signature != nil && progresses(&seen.call) {
			r.progress = max(r.progress, r.lastEntry(now))
		}
	}
	if r.countCoarse() {
		r.progress = max(r.progress, r.lastEntry(now))
	}
	r.recorder.SetSynchronised(len(r.threads) == 1 && overflows == atomic.LoadUint32(&r.header.Overflows))
}

// lastEntry is the best guess at when a skipped call last returned.
func (r *Reader) lastEntry(now trace.Time) (latest trace.Time) {
	for _, t := range r.threads {
		latest = max(latest, r.clock.at(atomic.LoadUint64(&t.shared.Entered)))
	}
	return min(latest, now)
}

func (r *Reader) skippedCall(key shm.SkipKey) trace.Call {
	s := r.convert(&key.Signature)
	var status *shm.Status
	if key.Has_status != 0 {
		status = &key.Status
	}
	var c trace.Call
	switch key.What {
	case shm.SkippedCall:
		c = trace.Call{Signature: &s.Signature, Result: key.Result, Ops: s.ownOps(anyRequest, key.Result, status)}
	case shm.SkippedPolls:
		c = trace.Call{Signature: &s.Signature, Folded: true}
	case shm.SkippedStart:
		c.Ops = s.begin(anyRequest)
	case shm.SkippedEnd:
		if key.Fate == shm.FateAbandoned {
			key.Fate = shm.FateFreed
		}
		c.Ops = s.end(anyRequest, uint16(key.Fate), status)
	}
	r.checkSkipped(&c)
	return c
}

// checkSkipped notices what can't be matched. The sums keep no groups, which a window's epochs need.
func (r *Reader) checkSkipped(c *trace.Call) {
	r.checkOps(c.Ops)
	if c.Signature != nil && (c.Func.Info().Class == calls.WinPost || c.Func.Info().Class == calls.WinStart) {
		r.inexact = true
	}
}

// countUnlisted notices calls that even the coarse sums had no room for.
func (r *Reader) countUnlisted() {
	for f := range r.header.Unlisted {
		if sum := r.header.Unlisted[f]; sum.Calls != r.skips.unlisted[calls.Func(f)].Calls {
			if r.skips.unlisted == nil {
				r.skips.unlisted = map[calls.Func]shm.Sum{}
			}
			r.skips.unlisted[calls.Func(f)] = sum
			r.progress = max(r.progress, r.lastEntry(r.clock.Now()))
			r.events++
		}
	}
}

func addLost(ledger *trace.Ledger, f calls.Func, count, bytes uint64, spent time.Duration) {
	ledger.Totals = append(ledger.Totals, trace.Total{Func: f, Calls: count, Bytes: bytes, Time: spent})
	ledger.Lost += count
}
