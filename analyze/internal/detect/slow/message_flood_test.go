package slow_test

import (
	"testing"
	"time"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
)

const floodSize = 2000

// flooded has rank 1 send all its messages before rank 0 receives any. A receive takes what cost
// gives for the number that are left.
func flooded(reversed bool, cost func(left int) time.Duration) *tracetest.Job {
	job := tracetest.New(2)
	receiver, sender := job.Rank(0), job.Rank(1)
	sends := make([]*tracetest.Call, floodSize)
	for tag := range sends {
		sends[tag] = sender.Isend(0, tag, 8).At("scatter app.c:10")
	}
	receiver.Barrier()
	sender.Barrier()
	for tag := range floodSize {
		left := floodSize - 1 - tag
		if reversed {
			tag = left
		}
		receiver.Recv(1, tag, 8).At("gather app.c:20").Takes(200*time.Nanosecond + cost(left))
	}
	receiver.Barrier()
	sender.Barrier()
	sender.Wait(sends...)
	return job
}

func searching(left int) time.Duration { return time.Duration(left) * 200 * time.Nanosecond }

func TestMessageFloodIsNoStraggler(t *testing.T) {
	f := storytest.WantKinds(t, storytest.Played(t, flooded(true, searching)), report.MessageFlood)
	storytest.WantBlame(t, f, []int32{0}, "2,000 messages", "MPI_Recv at gather (app.c:20)", "MPI_Isend at scatter (app.c:10)")
	const unjudged = threshold.LongQueue // the last receives, whose queue is not long
	storytest.WantAbout(t, "the time saved", f.SecondsSaved, (floodSize*searching(floodSize)-unjudged*searching(unjudged))/2)
}

func TestQueuesThatSlowNothing(t *testing.T) {
	for name, job := range map[string]*tracetest.Job{
		"a quick search":        flooded(true, func(int) time.Duration { return 0 }),
		"as slow with no queue": flooded(true, func(int) time.Duration { return 200 * time.Microsecond }),
		"nothing passed over":   flooded(false, searching),
		"a few lost their core": flooded(true, func(left int) time.Duration {
			if left%50 == 49 {
				return 10 * time.Millisecond
			}
			return 0
		}),
	} {
		for _, f := range storytest.Played(t, job).Findings {
			if f.Kind == report.MessageFlood {
				t.Errorf("%s: %s", name, f.Summary)
			}
		}
	}
}
