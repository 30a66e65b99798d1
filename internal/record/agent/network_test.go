package agent

import (
	"testing"
	"time"

	"mpitrace/internal/record/rdma"
	"mpitrace/internal/record/ring"
	"mpitrace/trace"
)

func TestAStallWaitsForTheNetworksReadingButNotForEver(t *testing.T) {
	const threshold, moved = time.Minute, trace.Time(time.Hour)
	for name, c := range map[string]struct {
		read, now time.Duration // after the last progress
		stalled   bool
	}{
		"read just now":                  {threshold, threshold, true},
		"read a pulse ago":               {threshold - time.Second, threshold, true},
		"not read since it moved":        {-time.Second, threshold + time.Minute, false},
		"read early in the quiet":        {threshold / 2, threshold, false},
		"blocked after a stall was seen": {threshold, threshold + time.Minute, true},
		"blocked for good":               {-time.Second, threshold + longestUnseen, true},
	} {
		p := progress{moved: moved, networkRead: moved + trace.Time(c.read)}
		if quiet := p.quiet(moved+trace.Time(c.now), threshold); quiet >= threshold != c.stalled || c.stalled && quiet != c.now {
			t.Errorf("%s: quiet for %v", name, quiet)
		}
	}
}

func TestALateReadingDoesNotDateProgressLater(t *testing.T) {
	a := newAgent(newRecording(t, time.Minute))
	a.clock = ring.NewClock(false)
	n := &network{began: a.clock.Now() - trace.Time(4*time.Second), rdma: rdma.Progress{Moved: true}}
	if n.noteProgress(a); n.rdmaMoved != n.began || a.progress.networkRead != n.began || a.progress.moved <= n.began {
		t.Errorf("a reading at %d has payload at %d, and the progress %+v", n.began, n.rdmaMoved, a.progress)
	}
}
