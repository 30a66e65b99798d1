package agent

import (
	"time"

	"mpitrace/internal/record/process"
	"mpitrace/trace"
)

// samplesPerStall is how often the files of quiet ranks are sampled within the stall threshold.
const samplesPerStall = 20

// fileIO is the source that notes which ranks read or write files in bulk, while none gets on in MPI.
type fileIO struct {
	ranks   map[*rank]*process.FileIO
	sampled trace.Time
	moved   []*rank
}

func (f *fileIO) prepare(a *agent, why occasion) bool {
	if why&onPulse == 0 {
		return false
	}
	now, period := a.clock.Now(), a.recording.StallAfter/samplesPerStall-a.interval()
	if !a.allRanks(func(r *rank) bool { return time.Duration(now-r.activity.Progress) >= period }) {
		f.ranks = nil
		return false
	}
	if time.Duration(now-f.sampled) < period {
		return false
	}
	watched := map[*rank]*process.FileIO{}
	for _, r := range a.ranks {
		if r.gone {
			continue
		}
		// A file that is read again after a call has returned is no longer being polled.
		if watched[r] = f.ranks[r]; watched[r] == nil || r.activity.Progress > f.sampled {
			watched[r] = process.WatchFileIO(r.hello.PID)
		}
	}
	f.ranks, f.sampled, f.moved = watched, now, nil
	return len(watched) > 0
}

func (f *fileIO) gather() {
	for r, files := range f.ranks {
		if files.Moved() {
			f.moved = append(f.moved, r)
		}
	}
}

func (f *fileIO) report(a *agent) {
	for _, r := range f.moved {
		r.process.FileIO, a.written.outdated = f.sampled, true
		a.progress.moved = a.clock.Now()
	}
}
