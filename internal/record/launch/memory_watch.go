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
	fullest := map[string]int{}
	for _, p := range pulses {
		if p.Alive > 0 {
			fullest[p.Job] = max(fullest[p.Job], p.MemoryPermille)
		}
	}
	for job, permille := range fullest {
		if w.memory[job] == nil {
			w.memory[job] = new(memoryTrend)
		}
		if !w.memory[job].worthALook(permille, time.Now()) {
			continue
		}
		r, err := w.analyze(job)
		if err != nil {
			continue // the next rise tries again
		}
		if i := slices.IndexFunc(r.Findings, func(f report.Finding) bool { return f.Kind == report.MemoryGrowth }); i >= 0 {
			w.memory[job].told = true
			say(w.messages, "warning: %s", r.Findings[i].Summary)
		}
	}
}
