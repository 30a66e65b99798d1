package slow_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// inTurns has ranks read for equally long, and then take turns at the heavy share of a step.
func inTurns(ranks, steps int, light, heavy time.Duration, meet func(*tracetest.Rank)) *tracetest.Job {
	job := tracetest.New(ranks)
	for r := range job.All {
		r.Run(1500*time.Millisecond, "read_input app.c:3", "main app.c:20")
		r.Bcast(0, 4).At("main app.c:21")
		for step := range steps {
			work := light
			if step%ranks == r.ID {
				work = heavy
			}
			r.Run(70*time.Millisecond, "solve app.c:5", "main app.c:23")
			r.Run(work, "push app.c:8", "main app.c:24")
			meet(r)
		}
	}
	return job
}

func reduce(r *tracetest.Rank) { r.Allreduce(8).At("main app.c:25") }

func wantSeverity(t *testing.T, f report.Finding, want report.Severity) {
	t.Helper()
	if f.Severity != want {
		t.Errorf("got a %s, want a %s: %s", f.Severity, want, f.Summary)
	}
}

func TestLoadImbalance(t *testing.T) {
	for name, meet := range map[string]func(*tracetest.Rank){
		"collective": reduce,
		"exchange":   func(r *tracetest.Rank) { r.Sendrecv(1-r.ID, 1-r.ID, 0, 8).At("main app.c:25") },
	} {
		t.Run(name, func(t *testing.T) {
			f := storytest.WantKinds(t, storytest.Played(t, inTurns(2, 40, 10*time.Millisecond, 90*time.Millisecond, meet)), report.LoadImbalance)
			storytest.WantBlame(t, f, nil, "in push (app.c:8) under main (app.c:24), in the code before")
			storytest.WantAbout(t, "the time saved", f.SecondsSaved, 40*40*time.Millisecond)
			wantSeverity(t, f, report.Warning)
			if text := strings.Join(report.Lines(f.Evidence), "\n"); f.UserSite != "push (app.c:8)" || strings.Contains(text, "solve") || strings.Contains(text, "app.c:21") {
				t.Errorf("at %s:\n%s", f.UserSite, text)
			}
		})
	}
}

func TestASmallLossIsANote(t *testing.T) {
	wantSeverity(t, storytest.WantKinds(t, storytest.Played(t, inTurns(2, 40, 10*time.Millisecond, 30*time.Millisecond, reduce)), report.LoadImbalance), report.Note)
	steady := map[int]time.Duration{0: 100 * time.Millisecond, 1: 116 * time.Millisecond}
	wantSeverity(t, storytest.WantKinds(t, storytest.Played(t, storytest.Stepping(2, steady)), report.Straggler), report.Note)
	storytest.WantKinds(t, storytest.Played(t, inTurns(2, 40, 10*time.Millisecond, 18*time.Millisecond, reduce)))
}

func TestNoLoadImbalance(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for name, step := range map[string]func(r *tracetest.Rank, step int){
		"jitter": func(r *tracetest.Rank, _ int) {
			reduce(r)
			r.Compute(50*time.Millisecond + time.Duration(random.IntN(5000))*time.Microsecond)
		},
		"one pause": func(r *tracetest.Rank, step int) {
			if r.Compute(50 * time.Millisecond); step == 7 && r.ID == 1 {
				r.Compute(200 * time.Millisecond)
			}
			reduce(r)
		},
		"a dialogue": func(r *tracetest.Rank, step int) {
			if step%2 == r.ID {
				r.Compute(50*time.Millisecond).Send(1-r.ID, 0, 8)
			} else {
				r.Recv(1-r.ID, 0, 8)
			}
		},
	} {
		t.Run(name, func(t *testing.T) {
			job := tracetest.New(2)
			for r := range job.All {
				for i := range 30 {
					step(r, i)
				}
			}
			storytest.WantKinds(t, storytest.Played(t, job))
		})
	}
}

func TestUnevenStepsWithoutCoresAreNoWarning(t *testing.T) {
	job := inTurns(2, 40, 10*time.Millisecond, 90*time.Millisecond, reduce)
	for r := range job.All {
		r.Process = trace.Process{CPUTime: 6 * time.Second, RunDelay: 1600 * time.Millisecond}
	}
	for _, f := range storytest.Played(t, job).Findings {
		if f.Kind == report.LoadImbalance {
			wantSeverity(t, f, report.Note)
		}
	}
}

func TestOneRankWithoutACoreIsNeitherSlowNorUneven(t *testing.T) {
	job := storytest.Stepping(8, map[int]time.Duration{3: 100 * time.Millisecond})
	job.Rank(3).Process = trace.Process{CPUTime: 200 * time.Millisecond, RunDelay: 1800 * time.Millisecond}
	job.Host(0).Machine.CPUs = 8
	storytest.WantKinds(t, storytest.Played(t, job), report.CPUOversubscribed)
}

func TestAStragglersFunctionsAreNamedAsFarAsSamplesGo(t *testing.T) {
	for steps, site := range map[int]string{40: "refine (app.c:8)", 1: "main (app.c:25)"} {
		job := tracetest.New(4)
		for r := range job.All {
			for range steps {
				if r.Run(100*time.Millisecond, "solve app.c:5", "main app.c:23"); r.ID == 2 {
					r.Run(20*time.Millisecond, "refine app.c:8", "main app.c:24")
					r.Compute(100 * time.Millisecond)
				}
				reduce(r)
			}
		}
		f := storytest.WantKinds(t, storytest.Played(t, job), report.Straggler)
		if text := strings.Join(report.Lines(f.Evidence), "\n"); f.UserSite != site || strings.Contains(text, "solve") {
			t.Errorf("after %d steps, at %s:\n%s", steps, f.UserSite, text)
		}
	}
}

func TestASuspensionIsNoOnesFault(t *testing.T) {
	for _, known := range []bool{false, true} {
		job := tracetest.New(2)
		for r := range job.All {
			for step := range 40 {
				if r.Compute(50 * time.Millisecond); step == 20 && r.ID == 1 {
					r.Compute(10 * time.Second)
				}
				reduce(r)
			}
		}
		if !known {
			storytest.WantKinds(t, storytest.Played(t, job), report.Straggler)
			continue
		}
		h := job.Host(0)
		h.Suspensions = []trace.Suspension{{From: h.Time(900 * time.Millisecond), To: h.Time(11300 * time.Millisecond)}}
		analysis := storytest.Played(t, job)
		storytest.WantKinds(t, analysis)
		storytest.WantAbout(t, "the waiting", analysis.Timeline.Waiting.Seconds, 0)
		if function, site := analysis.Functions[0], analysis.Timeline.Sites[0]; function.Seconds > 0.1 || site.Seconds > 0.1 {
			t.Errorf("the tables charge the suspension: %+v, %+v", function, site)
		}
		if analysis.HistoryCut || !strings.Contains(strings.Join(analysis.NotChecked, ";"), "suspension") {
			t.Errorf("cut: %v; not checked: %v", analysis.HistoryCut, analysis.NotChecked)
		}
	}
}

func TestASweepOfEvenWorkIsNoImbalance(t *testing.T) {
	for _, ranks := range []int{2, 4, 8} {
		job := tracetest.New(ranks)
		for r := range job.All {
			for range 20 {
				if r.ID > 0 {
					r.Recv(r.ID-1, 0, 8).At("sweep app.c:5")
				}
				if r.Run(50*time.Millisecond, "sweep app.c:6"); r.ID < ranks-1 {
					r.Send(r.ID+1, 0, 8).At("sweep app.c:7")
				}
				reduce(r)
			}
		}
		for _, f := range storytest.Played(t, job).Findings {
			if f.Kind == report.LoadImbalance {
				t.Errorf("with %d ranks: %s", ranks, f.Summary)
			}
		}
	}
}

func TestPhasesThatAreUnevenInTurnAreAnImbalance(t *testing.T) {
	job := tracetest.New(2)
	for r := range job.All {
		for range 20 {
			r.Compute(time.Duration(20+60*r.ID)*time.Millisecond).Sendrecv(1-r.ID, 1-r.ID, 0, 8).At("main app.c:24")
			r.Compute(time.Duration(80-60*r.ID) * time.Millisecond)
			reduce(r)
		}
	}
	storytest.WantAbout(t, "the time saved", storytest.WantKinds(t, storytest.Played(t, job), report.LoadImbalance).SecondsSaved, 20*60*time.Millisecond)
}

func TestAnExcessIsNamedByTheLineThatHasIt(t *testing.T) {
	const dgemm = "dgemm_ in /usr/lib/libopenblas.so.0"
	for want, extra := range map[string]func(r *tracetest.Rank, step int){
		"4s in dgemm_ in libopenblas, from refine (app.c:8)": func(r *tracetest.Rank, _ int) { r.Run(100*time.Millisecond, dgemm, "refine app.c:8") },
		"4s in refine (app.c:8)": func(r *tracetest.Rank, step int) {
			r.Run(100*time.Millisecond, fmt.Sprintf("Kernel%d in /usr/lib/libpetsc.so.3", step), "refine app.c:8")
		},
	} {
		job := tracetest.New(4)
		for r := range job.All {
			for step := range 40 {
				if r.Run(200*time.Millisecond, dgemm, "solve app.c:5"); r.ID == 2 {
					extra(r, step)
				}
				reduce(r)
			}
		}
		f := storytest.WantKinds(t, storytest.Played(t, job), report.Straggler)
		if storytest.WantBlame(t, f, []int32{2}, want); f.UserSite != "refine (app.c:8)" {
			t.Errorf("at %s: %s", f.UserSite, f.Summary)
		}
	}
}

func TestEveryonesOutputHidesNoUnevenComputing(t *testing.T) {
	for kind, late := range map[report.Kind]func(step int) int{
		report.Straggler: func(int) int { return 1 }, report.LoadImbalance: func(step int) int { return step % 4 },
	} {
		job := tracetest.New(4)
		for r := range job.All {
			for step := range 40 {
				if r.Run(200*time.Millisecond, "write in /lib/libc.so.6", "save app.c:5").Blocked("write", "/scratch/out"); r.ID == late(step) {
					r.Run(300*time.Millisecond, "refine app.c:8")
				}
				reduce(r)
			}
		}
		storytest.WantKinds(t, storytest.Played(t, job), kind, report.IOWait)
	}
}

func TestADozenSamplesNameTheUnevenFunction(t *testing.T) {
	for _, leaves := range [][]string{{"clock_gettime"}, {"clock_gettime", "gettimeofday", "time", "times"}} {
		job := tracetest.New(2)
		job.Host(0).Profile = &trace.Profile{Method: trace.ByPerf, Interval: 100 * time.Millisecond}
		for r := range job.All {
			r.Run(1500*time.Millisecond, "clock_gettime in /lib/libc.so.6", "work app.c:5", "read_input app.c:7")
			r.Bcast(0, 4).At("main app.c:21")
			for step := range 24 {
				if step%2 == r.ID {
					r.Run(100*time.Millisecond, leaves[step/2%len(leaves)]+" in /lib/libc.so.6", "work app.c:5", "push app.c:8")
				}
				r.Compute(10 * time.Millisecond)
				reduce(r)
			}
		}
		storytest.WantBlame(t, storytest.WantKinds(t, storytest.Played(t, job), report.LoadImbalance), nil, "in work (app.c:5) under push (app.c:8), in the code")
	}
}
