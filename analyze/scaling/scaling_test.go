package scaling_test

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze/compare"
	"mpitrace/analyze/report"
	"mpitrace/analyze/scaling"
	"mpitrace/export/html"
	"mpitrace/internal/present/textreport"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

const (
	ms    = time.Millisecond
	steps = 3
)

// step is what a rank of n does in each step of a program.
type step func(r *tracetest.Rank, n time.Duration)

func millisEach(ranks time.Duration, millis int) time.Duration {
	return time.Duration(int(ranks)*millis) * ms
}

func perfect(r *tracetest.Rank, n time.Duration) {
	r.Compute(100 * time.Second / n).Allreduce(8).At("solve app.c:30")
}

// amdahl has a serial part of 1%.
func amdahl(r *tracetest.Rank, n time.Duration) {
	if r.ID == 0 {
		r.Compute(time.Second)
	}
	r.Bcast(0, 8).At("refine app.c:20")
	r.Compute(99 * time.Second / n).Allreduce(8).At("solve app.c:30")
}

func weak(r *tracetest.Rank, _ time.Duration) {
	r.Compute(time.Second).Allreduce(8).At("solve app.c:30")
}

func (s step) job(ranks int) *tracetest.Job {
	job := tracetest.New(ranks).OnHosts((ranks + 63) / 64)
	for r := range job.All {
		for range steps {
			s(r, time.Duration(ranks))
		}
	}
	return job
}

func summary(t *testing.T, job *tracetest.Job) []*compare.Run {
	t.Helper()
	opened := job.Open(t)
	runs, err := compare.Summarize(fmt.Sprint("np", opened.Jobs[0].Size), opened, report.CodeRules{})
	if err != nil {
		t.Fatal(err)
	}
	return runs
}

func (s step) runs(t *testing.T, counts ...int) (runs []*compare.Run) {
	t.Helper()
	for _, ranks := range counts {
		runs = append(runs, summary(t, s.job(ranks).Finalize())...)
	}
	return runs
}

// judged also checks that every form can be written, and that the text has the phrases.
func judged(t *testing.T, runs []*compare.Run, mode scaling.Mode, phrases ...string) *scaling.Result {
	t.Helper()
	r, err := scaling.Runs(runs, mode)
	if err != nil {
		t.Fatal(err)
	}
	var text, page bytes.Buffer
	if err := errors.Join(json.NewEncoder(io.Discard).Encode(r), textreport.Scaling(&text, r), html.WriteScaling(&page, r)); err != nil {
		t.Fatal(err)
	}
	t.Log("\n" + text.String())
	for _, phrase := range phrases {
		if !strings.Contains(text.String(), phrase) {
			t.Errorf("want %q in the text", phrase)
		}
	}
	if strings.Contains(page.String(), `="NaN`) {
		t.Error("a plot has a point that is not a number")
	}
	return r
}

func near(t *testing.T, what string, got, want float64) {
	t.Helper()
	if !(math.Abs(got-want) <= 0.01*want) {
		t.Errorf("%s is %g, want %g", what, got, want)
	}
}

func wantVerdict(t *testing.T, r *scaling.Result, verdict scaling.Verdict, worth int, kinds ...report.Kind) {
	t.Helper()
	var got []report.Kind
	for _, f := range r.Findings {
		got = append(got, f.Kind)
	}
	if r.Verdict != verdict || r.Worth != worth || !slices.Equal(got, kinds) {
		t.Fatalf("%s up to %d ranks with %v, want %s up to %d with %v", r.Verdict, r.Worth, got, verdict, worth, kinds)
	}
}

func TestAmdahlsLaw(t *testing.T) {
	r := judged(t, step(amdahl).runs(t, 1024, 1, 32, 4, 64), scaling.Auto,
		"LIMITED", "strong scaling is assumed", "the code before MPI_Bcast at refine (app.c:20) runs on one rank", "run on 32 ranks", "70% or more")
	wantVerdict(t, r, scaling.Limited, 32, report.PoorScaling)
	for _, p := range r.Points {
		n := float64(p.Ranks)
		near(t, "speed-up", p.Speedup, 100/(1+99/n))
		near(t, "load balance", p.LoadBalance, p.Efficiency)
		near(t, "global efficiency", p.Global, p.Efficiency)
		near(t, "computation scalability", p.Computation, 1)
	}
	near(t, "the saving", r.Findings[0].SecondsSaved, steps)
	if !slices.Equal(r.Findings[0].Culprits, []int32{0}) {
		t.Errorf("culprits %v", r.Findings[0].Culprits)
	}
}

func TestProgramsThatScaleGetNoFinding(t *testing.T) {
	for mode, program := range map[scaling.Mode]step{scaling.Strong: perfect, scaling.Weak: weak} {
		for _, counts := range [][]int{{1, 2}, {96, 112}, {4, 64, 1024}} {
			r := judged(t, program.runs(t, counts...), scaling.Auto, "SCALES", string(mode)+" scaling is assumed")
			top := counts[len(counts)-1]
			wantVerdict(t, r, scaling.Scales, top)
			near(t, "speed-up", r.Points[len(counts)-1].Speedup, float64(top)/float64(counts[0]))
		}
	}
}

func TestEachCauseIsNamed(t *testing.T) {
	for name, c := range map[string]struct {
		also  step
		cause scaling.Cause
	}{
		"MPI_Alltoall at transpose (app.c:7)": {func(r *tracetest.Rank, n time.Duration) {
			r.Call("MPI_Alltoall").At("transpose app.c:7").Takes(millisEach(n, 50))
		}, scaling.Collective},
		"MPI_Sendrecv at halo (app.c:8)": {func(r *tracetest.Rank, _ time.Duration) {
			r.Sendrecv(r.ID^1, r.ID^1, 0, 8).At("halo app.c:8").Takes(2 * time.Second)
		}, scaling.Messages},
		"MPI_File_write_at at save (app.c:9)": {func(r *tracetest.Rank, n time.Duration) {
			r.Call("MPI_File_write_at").At("save app.c:9").Takes(millisEach(n, 50))
		}, scaling.IO},
		"the code before MPI_Barrier at move (app.c:10)": {func(r *tracetest.Rank, n time.Duration) {
			const work, mostPieces = 20 * time.Second, 8
			if r.ID < mostPieces {
				r.Compute(work / min(n, mostPieces))
			}
			r.Barrier().At("move app.c:10")
		}, scaling.Imbalance},
		"the code outside MPI": {func(r *tracetest.Rank, _ time.Duration) { r.Compute(2 * time.Second) }, scaling.MoreWork},
	} {
		program := step(func(r *tracetest.Rank, n time.Duration) { c.also(r, n); perfect(r, n) })
		r := judged(t, program.runs(t, 2, 8, 64), scaling.Auto, "Warning: "+name, "not split by function")
		if wantVerdict(t, r, scaling.Limited, 8, report.PoorScaling); r.Limits[0].Cause != c.cause {
			t.Errorf("%s is %s, want %s", name, r.Limits[0].Cause, c.cause)
		}
	}
}

func TestWeakScalingWithAGrowingCollective(t *testing.T) {
	program := step(func(r *tracetest.Rank, n time.Duration) {
		r.Compute(time.Second).Call("MPI_Allgather").At("share app.c:7").Takes(millisEach(n, 5))
	})
	r := judged(t, program.runs(t, 4, 64, 256), scaling.Auto, "weak scaling", "MPI_Allgather at share (app.c:7)", "from one host to 4")
	wantVerdict(t, r, scaling.Limited, 64, report.PoorScaling)
	near(t, "efficiency", r.Points[2].Efficiency, 1.02/2.28)
}

func TestAProgramThatDividesNothingLooksWeakUnlessTold(t *testing.T) {
	runs := step(weak).runs(t, 1, 8)
	judged(t, runs, scaling.Auto, "give --assume strong")
	r := judged(t, runs, scaling.Strong, "as asked")
	if wantVerdict(t, r, scaling.Limited, 1, report.PoorScaling); r.Limits[0].Cause != scaling.Replicated {
		t.Errorf("the cause is %s", r.Limits[0].Cause)
	}
}

func TestWorkAfterTheLastCallOfTheOthersCounts(t *testing.T) {
	var runs []*compare.Run
	for _, ranks := range []int{1, 8, 64} {
		job := step(perfect).job(ranks)
		job.Rank(0).Compute(10 * time.Second)
		runs = append(runs, summary(t, job.Finalize())...)
	}
	r := judged(t, runs, scaling.Auto, "the code before MPI_Finalize")
	near(t, "the time", r.Points[2].Seconds, 10+300.0/64)
}

func TestOneDisturbedRepeatChangesNothing(t *testing.T) {
	runs := slices.Concat(step(perfect).runs(t, 1, 8, 8), step(func(r *tracetest.Rank, _ time.Duration) { perfect(r, 2) }).runs(t, 8))
	wantVerdict(t, judged(t, runs, scaling.Auto, "the runs at 8 ranks took from"), scaling.Scales, 8)
}

func TestAPauseInAShortRunIsNoFinding(t *testing.T) {
	program := step(func(r *tracetest.Rank, n time.Duration) { r.Compute(20 * ms / n).Barrier().Takes(millisEach(n, 10)) })
	wantVerdict(t, judged(t, program.runs(t, 1, 2), scaling.Auto, "too short"), scaling.Unclear, 0)
}

func TestRunsThatLackedCoresAreNotJudged(t *testing.T) {
	job := step(func(r *tracetest.Rank, _ time.Duration) { perfect(r, 2) }).job(4)
	for r := range job.All {
		r.Process = trace.Process{CPUs: "0-1", CPUTime: 75 * time.Second, RunDelay: 75 * time.Second}
	}
	crowded := summary(t, job.Finalize())
	wantVerdict(t, judged(t, slices.Concat(step(perfect).runs(t, 1, 2), crowded), scaling.Auto, "lacked cores", "no core for 50%"), scaling.Scales, 2)
	wantVerdict(t, judged(t, slices.Concat(step(perfect).runs(t, 1), crowded), scaling.Auto, "4 ranks (lacked cores)"), scaling.Unclear, 0)
}

func TestARunThatHungIsAnError(t *testing.T) {
	job := step(perfect).job(4)
	for r := range job.All {
		r.Recv(r.ID^1, 0, 8).Hang()
	}
	r := judged(t, slices.Concat(step(perfect).runs(t, 1, 2), summary(t, job)), scaling.Auto, "in np4 (4 ranks)", "mpitrace analyze np4")
	if r.Worth != 2 || !r.HasError() || r.Points[2].LeftOut != "hung" {
		t.Errorf("got %+v", r)
	}
}

func TestWhatIsNoSeries(t *testing.T) {
	other := step(func(r *tracetest.Rank, n time.Duration) {
		r.Edit = func(rank *trace.Rank) { rank.Program = "/opt/mesher" }
		amdahl(r, n)
	}).runs(t, 4)
	for phrase, runs := range map[string][]*compare.Run{
		"there is only app at 2 ranks":                              step(perfect).runs(t, 2, 2),
		"different programs (app at 2 ranks and mesher at 4 ranks)": slices.Concat(step(perfect).runs(t, 2), other),
	} {
		if _, err := scaling.Runs(runs, scaling.Auto); err == nil || !strings.Contains(err.Error(), phrase) || compare.IsSeries(runs) {
			t.Errorf("got %v, want %q", err, phrase)
		}
	}
	wantVerdict(t, judged(t, slices.Concat(other, step(perfect).runs(t, 1, 2)), scaling.Auto, "other programs: mesher"), scaling.Scales, 2)
}

func TestAnotherLibraryIsNoted(t *testing.T) {
	changed := step(func(r *tracetest.Rank, n time.Duration) { r.Setup.Version = "5.0.1"; perfect(r, n) })
	judged(t, slices.Concat(step(perfect).runs(t, 1), changed.runs(t, 2)), scaling.Auto, "more than their number of ranks: library")
}

func TestCompareSeesNoRegressionInASeries(t *testing.T) {
	r, err := compare.Runs(step(amdahl).runs(t, 8, 2))
	if err != nil || !r.Series || len(r.Findings) > 0 {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestFunctionsThatDoNotScaleAreNamed(t *testing.T) {
	for cause, also := range map[scaling.Cause]step{
		scaling.Replicated: func(r *tracetest.Rank, _ time.Duration) { r.Run(time.Second, "rebuild mesh.c:4") },
		scaling.MoreWork:   func(r *tracetest.Rank, n time.Duration) { r.Run(millisEach(n, 100), "rebuild mesh.c:4") },
		scaling.IO: func(r *tracetest.Rank, _ time.Duration) {
			r.Run(time.Second, "fsync in /lib/libc.so.6", "rebuild mesh.c:4").Blocked("fsync", "/scratch/mesh")
		},
		scaling.Serial: func(r *tracetest.Rank, _ time.Duration) {
			if r.ID == 0 {
				r.Run(time.Second, "rebuild mesh.c:4")
			}
		},
		scaling.Imbalance: func(r *tracetest.Rank, n time.Duration) {
			if r.Run(8*time.Second/n, "rebuild mesh.c:4"); r.ID == 0 {
				r.Run(2*time.Second, "rebuild mesh.c:4")
			}
		},
	} {
		program := step(func(r *tracetest.Rank, n time.Duration) {
			also(r, n)
			r.Run(8*time.Second/n, "smooth grid.c:9")
			r.Allreduce(8).At("solve app.c:30")
		})
		r := judged(t, program.runs(t, 1, 16), scaling.Auto)
		wantVerdict(t, r, scaling.Limited, 1, report.PoorScaling)
		if len(r.Limits) != 1 || r.Limits[0].Cause != cause || !strings.Contains(r.Findings[0].Summary.String(), "rebuild (mesh.c:4)") {
			t.Errorf("want %s in rebuild alone, got %+v", cause, r.Limits)
		}
	}
}

func TestARunThatWasDisturbedIsPointedOut(t *testing.T) {
	job := step(weak).job(2)
	for r := range job.All {
		r.Process = trace.Process{CPUs: "0-1", CPUTime: time.Second}
		r.Usage = &trace.Usage{At: 1 << 50, Age: 3 * time.Second, Swapped: 1 << 30, SwapFaults: 50000, Paging: 2 * time.Second}
	}
	h := job.Host(0)
	h.Load = &trace.Load{Span: 3 * time.Second, Allowed: "0-1", SwapIns: 100000}
	h.Suspensions = []trace.Suspension{{From: h.Time(100 * ms), To: h.Time(200 * ms)}}
	judged(t, append(summary(t, job.Finalize()), step(weak).runs(t, 4)...), scaling.Weak, "np2 measures the machine too: swapping", "np2 was suspended")
}
