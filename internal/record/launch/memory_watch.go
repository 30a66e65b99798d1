package launch

import (
	"slices"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/trace"
)

const (
	// A rise is a new peak of memory, by so many thousandths of the limit and so long after the last.
	risePermille = 10
	risePause    = 3 * time.Second
	// startUpRises pass without a look at the snapshots.
	startUpRises = 3
)

// memoryPause bounds the time between looks at the pulses of so many hosts, however far off a stall is.
func memoryPause(hosts int) time.Duration {
	return risePause + time.Duration(hosts)*20*time.Millisecond
}

// memoryTrend tells from pulses alone when a job's memory is worth an analysis.
type memoryTrend struct {
	permille, rises int
	rose            time.Time
	told            bool
}

func (t *memoryTrend) worthALook(permille int, now time.Time) bool {
	if t.told || permille < t.permille+risePermille || now.Sub(t.rose) < risePause {
		return false
	}
	t.permille, t.rises, t.rose = permille, t.rises+1, now
	return t.rises > startUpRises
}

// warnOfMemory says once for each job that its memory will run out.
func (w *watcher) warnOfMemory(pulses []trace.Pulse) {
	for job, permille := range highestByJob(pulses, func(p trace.Pulse) int { return p.MemoryPermille }) {
		if w.memory[job] == nil {
			w.memory[job] = new(memoryTrend)
		}
		if trend := w.memory[job]; trend.worthALook(permille, time.Now()) {
			trend.told = w.warnOf(job, report.MemoryGrowth)
		}
	}
}

// highestByJob returns the highest value among each job's hosts that still have ranks.
func highestByJob(pulses []trace.Pulse, value func(trace.Pulse) int) map[string]int {
	highest := map[string]int{}
	for _, p := range pulses {
		if p.Alive > 0 {
			highest[p.Job] = max(highest[p.Job], value(p))
		}
	}
	return highest
}

// warnOf analyses a job, and prints its warning of a kind if it has one.
func (w *watcher) warnOf(job string, kind report.Kind) (told bool) {
	r, err := w.analyze(job)
	if err != nil {
		return false // the next rise tries again
	}
	i := slices.IndexFunc(r.Findings, func(f report.Finding) bool { return f.Kind == kind && f.Severity == report.Warning })
	if i >= 0 {
		say(w.messages, "warning: %s", r.Findings[i].Summary)
	}
	return i >= 0
}
