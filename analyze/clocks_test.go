package analyze_test

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"mpitrace/analyze"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// ringStory has each rank on a host of its own, passing messages around and meeting now and then.
func ringStory(ranks int, random *rand.Rand) *tracetest.Job {
	job := tracetest.New(ranks).OnHosts(ranks)
	for step := range 200 {
		for r := range job.All {
			r.Compute(time.Duration(random.Int64N(int64(100*milli)))).Sendrecv((r.ID+1)%ranks, (r.ID+ranks-1)%ranks, 0, 64)
			if step%4 == 0 {
				r.Allreduce(8)
			}
		}
	}
	return job
}

// wantAligned checks that no message arrives before it was sent, and that the hosts' clocks agree
// within the error that the report states, which is at most limit.
func wantAligned(t *testing.T, story *tracetest.Job, limit time.Duration) {
	t.Helper()
	job := story.Finalize().Build(t)
	report := storytest.ReportOn(t, job)
	clocks, sent, received := report.Clocks(), 0, 0
	err := analyze.Walk(job, clocks, func(s *analyze.Step) error {
		for _, op := range s.Event.Call.Ops {
			if op.Kind == trace.OpSend && op.Begins {
				sent++
			}
		}
		for _, m := range s.Received {
			if received++; m.Sent > s.Exit {
				return fmt.Errorf("rank %d got a message %v before it was sent", s.Rank, m.Sent-s.Exit)
			}
		}
		return nil
	})
	if err != nil || sent != received {
		t.Errorf("%d of %d messages were matched: %v", received, sent, err)
	}
	stated := report.Timeline.ClockError
	if stated < 0 || stated > limit.Seconds() {
		t.Errorf("the stated error is %gs", stated)
	}
	for i, h := range job.Hosts {
		for _, share := range []float64{0.1, 0.5, 0.9} {
			at := time.Duration(share * report.Seconds * 1e9)
			off := clocks.Since(h, story.Host(i).Time(at)) - clocks.Since(job.Hosts[0], story.Host(0).Time(at))
			if math.Abs(off.Seconds()) > stated+1e-6 {
				t.Errorf("%v into the job %s is off by %v, and the stated error is %gs", at, h.Name, off, stated)
			}
		}
	}
}

func TestClocksAreAligned(t *testing.T) {
	for name, spoil := range map[string]func(*tracetest.Host){
		"sound":            func(*tracetest.Host) {},
		"monotonic offset": func(h *tracetest.Host) { h.Uptime += 1000 * time.Second },
		"wall ahead":       func(h *tracetest.Host) { h.WallOffset = time.Hour },
		"wall behind":      func(h *tracetest.Host) { h.WallOffset = -3 * milli },
		"drift":            func(h *tracetest.Host) { h.Drift, h.WallDrift = 2e-4, 2e-4 },
		"step":             func(h *tracetest.Host) { h.Step, h.StepAt = -30*time.Second, 4*time.Second },
	} {
		t.Run(name, func(t *testing.T) {
			job := ringStory(3, rand.New(rand.NewPCG(1, 1)))
			spoil(job.Host(1))
			wantAligned(t, job, 100*time.Microsecond)
		})
	}
}

func TestRandomClocksAreAligned(t *testing.T) {
	for seed := range uint64(12) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 2))
			ranks := 2 + random.IntN(7)
			job := ringStory(ranks, random)
			for i := range ranks {
				h := job.Host(i)
				h.WallOffset = time.Duration(random.NormFloat64() * math.Pow(10, 5+6*random.Float64()))
				h.Drift = 1e-4 * random.NormFloat64()
				h.Step, h.StepAt = time.Duration(random.IntN(3)-1)*time.Second, time.Duration(random.Int64N(1e10))
			}
			wantAligned(t, job, 200*time.Microsecond)
		})
	}
}

func TestAStragglerIsSeenThroughAWrongClock(t *testing.T) {
	// Causality bounds the clock of a host that always comes last from one side only.
	for _, offset := range []time.Duration{0, 5 * time.Second, -5 * time.Second} {
		job := storytest.Stepping(3, map[int]time.Duration{1: 100 * milli}).OnHosts(3)
		job.Host(1).WallOffset = offset
		wantCaused(t, storytest.Played(t, job), 0, 2*20*90*milli, 0)
	}
}

func TestAWaitWithinTheClockErrorIsBlamedOnNoOne(t *testing.T) {
	job := tracetest.New(2).OnHosts(2)
	job.Transfer = func(int, int, int64) time.Duration { return 500 * time.Microsecond }
	for range 100 {
		job.Rank(0).Compute(200*time.Microsecond).Sendrecv(1, 1, 0, 8)
		job.Rank(1).Sendrecv(0, 0, 0, 8)
		for r := range job.All {
			r.Barrier()
		}
	}
	timeline := storytest.Played(t, job).Timeline
	if w := timeline.Waiting; w.Seconds < 0.01 || math.Abs(w.Unblamed-w.Seconds) > 1e-9 || len(timeline.Causes) > 0 {
		t.Errorf("with an error of %gs, waiting is %+v and its causes are %+v", timeline.ClockError, w, timeline.Causes)
	}
}

func TestHostsThatNeverTalkAreTiedByTheirStart(t *testing.T) {
	if got := storytest.Played(t, tracetest.New(2).OnHosts(2)).Timeline.ClockError; got < 0.02 || got > 0.03 {
		t.Errorf("the error is %g", got)
	}
}
