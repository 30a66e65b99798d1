package launch

import (
	"time"

	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// fewHandles pass without a look at the snapshots.
const fewHandles = 500

// handleTrend tells from pulses alone when a job's handles are worth an analysis: each time that
// they have grown by a tenth, and not for the first height, which may be that of the start-up.
type handleTrend struct {
	held int
	rose time.Time
	told bool
}

func (t *handleTrend) worthALook(held int, now time.Time) bool {
	if t.told || held < max(fewHandles, t.held+t.held/10) || now.Sub(t.rose) < risePause {
		return false
	}
	first := t.held == 0
	t.held, t.rose = held, now
	return !first
}

// warnOfHandles says once for each job that its handles pile up.
func (w *watcher) warnOfHandles(pulses []trace.Pulse) {
	for job, held := range highestByJob(pulses, func(p trace.Pulse) int { return p.Handles }) {
		if w.handles[job] == nil {
			w.handles[job] = new(handleTrend)
		}
		if trend := w.handles[job]; trend.worthALook(held, time.Now()) {
			trend.told = w.warnOf(job, report.ResourceLeak)
		}
	}
}
