package analyze_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/textreport"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// told returns the report on a trace, its text and its closing summary.
func told(t *testing.T, path string) (r *report.Report, text, summary string) {
	t.Helper()
	opened, err := trace.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	if r, err = analyze.Trace(opened, "", analyze.Options{}); err != nil {
		t.Fatal(err)
	}
	var full, closing strings.Builder
	_, _ = textreport.Full(&full, r), textreport.Summary(&closing, r, path)
	return r, full.String(), closing.String()
}

func wantPhrases(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}

func TestTheHeadlineSaysThatATraceIsPartial(t *testing.T) {
	path := storytest.Stepping(2, nil).Finalize().Write(t)
	r, text, _ := told(t, path)
	if wantPhrases(t, text, "No problem found.\nLooked at: ", "Could not look at: TCP connections"); r.Partial {
		t.Errorf("a whole trace is partial: %q", r.Problems)
	}
	content, _ := os.ReadFile(path)
	if err := os.WriteFile(path, content[:len(content)-20], 0o644); err != nil {
		t.Fatal(err)
	}
	lacking := storytest.Stepping(2, nil).OnHosts(2).Finalize()
	lacking.Host(1).Missing = true
	for reason, path := range map[string]string{"cut off": path, "lacks rank 1": lacking.Write(t)} {
		r, text, summary := told(t, path)
		for _, text := range []string{text, summary} {
			headline, _, _ := strings.Cut(text, "\n")
			wantPhrases(t, headline, "the trace is partial")
		}
		if !r.Partial || !strings.Contains(r.Problems[0], reason) || strings.Contains(text, "No problem found") {
			t.Errorf("%s: got %q and\n%s", reason, r.Problems, text)
		}
	}
}

func TestNoJobHidesTheFindingOfAnother(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run.trace.parts")
	add := func(id string, job *tracetest.Job) {
		job.ID = id
		job.WriteParts(t, dir)
	}
	add("a", storytest.Stepping(2, nil).Finalize())
	add("b", storytest.Stepping(4, map[int]time.Duration{1: 100 * milli}).Finalize())
	if r, _, _ := told(t, dir); r.Job != "b" || r.AnyJobHasError() {
		t.Errorf("want the job with the straggler, got %+v", r.Jobs)
	}
	stuck := tracetest.New(2)
	storytest.InBarrier(stuck, 0)
	add("c", stuck)
	r, text, summary := told(t, dir)
	if r.Job != "c" || !r.AnyJobHasError() {
		t.Errorf("want the job that hung, got %+v", r.Jobs)
	}
	wantPhrases(t, text, "job b (", "rank 1 keeps the others waiting", "straggler (warning)")
	wantPhrases(t, summary, "job b (", "[straggler]")
}

func TestAStragglerInACutHistory(t *testing.T) {
	for name, c := range map[string]struct {
		lost    func(rank, step int) bool
		stretch string
	}{
		"one rank lacks most":      {func(rank, step int) bool { return rank == 1 && step >= 30 }, "of the 3s from"},
		"the ranks share no time":  {func(rank, step int) bool { return (rank == 1) == (step < 50) }, "of the run"},
		"the shared time is brief": {func(_, step int) bool { return step < 98 }, "of the"},
	} {
		for _, work := range []time.Duration{14 * milli, 100 * milli} {
			job := tracetest.New(3)
			for r := range job.All {
				for step := range 100 {
					call := r.Compute([]time.Duration{14 * milli, work, 14 * milli}[r.ID]).Allreduce(8).At("step app.c:12")
					if c.lost(r.ID, step) {
						call.Lost()
					}
				}
			}
			t.Run(name, func(t *testing.T) {
				if work == 14*milli {
					storytest.WantKinds(t, storytest.Played(t, job))
					return
				}
				f := storytest.WantKinds(t, storytest.Played(t, job), report.Straggler)
				storytest.WantBlame(t, f, []int32{1}, "waiting for 86% "+c.stretch, "over the whole run, rank 1 was outside MPI for 10s")
				storytest.WantAbout(t, "the time saved", f.SecondsSaved, 100*86*milli)
			})
		}
	}
}

func TestTwoProgramsDoNotDivergeByTheirLines(t *testing.T) {
	job := tracetest.New(2)
	for r := range job.All {
		program := []string{"ocean", "air"}[r.ID]
		r.Edit = func(state *trace.Rank) { state.Program = "/opt/" + program }
		r.Call("MPI_Comm_split").At(program + ".c:5")
		for range 3 - r.ID {
			r.Allreduce(8).At(program + ".c:9")
		}
	}
	job.Rank(0).Allreduce(8).At("ocean.c:9").Hang()
	job.Rank(1).Allreduce(8).At("air.c:9")
	job.Rank(1).Barrier().At("air.c:12").Hang()
	_, text, _ := told(t, job.Write(t))
	if wantPhrases(t, text, "[collective-mismatch]"); strings.Contains(text, "diverged") {
		t.Errorf("got\n%s", text)
	}
}

func TestADeepStackIsShownByItsEnds(t *testing.T) {
	job := tracetest.New(2)
	storytest.InBarrier(job, 0)
	task := job.Rank(1).Doing(trace.Computing, append(slices.Repeat([]string{"descend app.c:3"}, 64), "main app.c:9")...)
	task.Stack[48], task.LeftOut = 0, 1000
	r, text, _ := told(t, job.Write(t))
	wantPhrases(t, text, "← … 1,058 frames cut … ← descend (app.c:3) ← main (app.c:9)")
	wantPhrases(t, r.Findings[0].Stacks[0].Frames[48], "1,000 frames cut")
}
