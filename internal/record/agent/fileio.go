package agent

import (
	"time"

	"mpitrace/internal/record/process"
	"mpitrace/trace"
)

const (
	// looksPerStall is how often the files of quiet ranks are looked at within the stall threshold.
	looksPerStall = 20
	// filePatience is how long a pulse waits for a look, which a file server may hold up for ever.
	filePatience = 100 * time.Millisecond
)

// fileWatch follows the file I/O of a host's ranks, while none of them gets on in MPI.
type fileWatch struct {
	ranks    map[*rank]*process.FileIO
	lastLook trace.Time
	underWay chan []*rank // gives those that have moved data
}

// watchFiles notes which ranks read or write files in bulk.
func (a *agent) watchFiles(now trace.Time) {
	w := &a.progress.files
	if w.underWay != nil && !a.collectFileIO(0) {
		return
	}
	period := a.recording.StallAfter/looksPerStall - a.interval()
	if !a.allRanks(func(r *rank) bool { return time.Duration(now-r.activity.Progress) >= period }) {
		w.ranks = nil
		return
	}
	if time.Duration(now-w.lastLook) < period {
		return
	}
	watched, result := map[*rank]*process.FileIO{}, make(chan []*rank, 1)
	for _, r := range a.ranks {
		if r.gone {
			continue
		}
		// A file that is read again after a call has returned is no longer being polled.
		if watched[r] = w.ranks[r]; watched[r] == nil || r.activity.Progress > w.lastLook {
			watched[r] = process.WatchFileIO(r.hello.PID)
		}
	}
	w.ranks, w.lastLook, w.underWay = watched, now, result
	go func() {
		var moved []*rank
		for r, files := range watched {
			if files.Moved() {
				moved = append(moved, r)
			}
		}
		result <- moved
	}()
	a.collectFileIO(filePatience)
}

func (a *agent) collectFileIO(patience time.Duration) (done bool) {
	w := &a.progress.files
	select {
	case moved := <-w.underWay:
		for _, r := range moved {
			r.process.FileIO, a.written.outdated = a.clock.Now(), true
		}
		w.underWay = nil
		return true
	case <-time.After(max(patience, time.Millisecond)):
		return false
	}
}
