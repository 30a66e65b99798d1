package analyze_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/frames"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

const (
	inMPI   = "opal_progress in /usr/lib/libopen-pal.so.40"
	normMPI = "VecNorm_MPI in /usr/lib/libpetsc.so.3"
	norm    = "VecNorm in /usr/lib/libpetsc.so.3"
)

// hangInNorm has a rank hang in PETSc, which the given frames of the user's called.
func hangInNorm(r *tracetest.Rank, frames ...string) {
	r.Allreduce(8).At(normMPI).Hang()
	r.Doing(trace.Computing, slices.Concat([]string{inMPI, normMPI, norm}, frames)...)
}

func normOnRoot() *tracetest.Job {
	job := tracetest.New(3)
	hangInNorm(job.Rank(0), "log_residual app.c:7", "solve app.c:12", "main app.c:30")
	for rank := 1; rank < 3; rank++ {
		job.Rank(rank).Barrier().At("solve app.c:14").Hang()
		// Ranks that spin are caught at any depth.
		job.Rank(rank).Doing(trace.Computing, append(slices.Repeat([]string{inMPI}, rank), "solve app.c:14", "main app.c:30")...)
	}
	return job
}

func TestTheVerdictLeadsFromTheUsersLineThroughLibraries(t *testing.T) {
	r, text, _ := told(t, normOnRoot().Write(t))
	wantPhrases(t, text, "HUNG  Cause: ", "log_residual (app.c:7) → PETSc VecNorm → MPI_Allreduce",
		"the stacks part ways in solve: rank 0 is at app.c:12 and ranks 1-2 are at app.c:14")
	if strings.Contains(text, "debug information") {
		t.Errorf("PETSc's lack of lines hides nothing:\n%s", text)
	}
	f := r.Findings[0]
	if len(f.Stacks) != 2 || !slices.Equal(f.Stacks[1].Ranks, []int32{1, 2}) || !slices.Equal(f.Stacks[1].Frames, []string{"MPI_Barrier", "solve (app.c:14)", "main (app.c:30)"}) {
		t.Errorf("got the stacks %+v", f.Stacks)
	}
	if f.UserSite != "log_residual (app.c:7)" {
		t.Errorf("%s has the user's site %q", f.Call, f.UserSite)
	}
}

func TestARuleMovesTheUsersLine(t *testing.T) {
	r, err := analyze.Job(normOnRoot().Build(t), analyze.Options{Code: report.CodeRules{User: "libpetsc", Library: "app.c"}})
	if err != nil || r.Places[1].UserSite != "VecNorm_MPI+0x0 (libpetsc.so.3)" {
		t.Errorf("got %+v and %v", r.Places, err)
	}
}

func TestOneLibraryCallFromTwoLinesIsTwoPlaces(t *testing.T) {
	job := tracetest.New(4)
	hangInNorm(job.Rank(0), "main app.c:7")
	hangInNorm(job.Rank(1), "main app.c:9")
	hangInNorm(job.Rank(2), "main app.c:9")
	job.Rank(3).Doing(trace.Sleeping, "main app.c:5")
	r, _, _ := told(t, job.Write(t))
	if p := r.Places[0]; len(r.Places) != 3 || !slices.Equal(p.Ranks, []int32{1, 2}) || p.UserSite != "main (app.c:9)" || p.Site != "VecNorm_MPI+0x0 (libpetsc.so.3)" {
		t.Errorf("got %+v", r.Places)
	}
}

func TestAFileWithoutLinesIsNamedOnce(t *testing.T) {
	job := tracetest.New(3)
	hangInNorm(job.Rank(0), "log_residual", "main")
	hangInNorm(job.Rank(1), "log_residual", "main")
	job.Rank(2).Doing(trace.Sleeping, "main")
	_, text, _ := told(t, job.Write(t))
	if wantPhrases(t, text, "No debug information was found for /opt/app/app."); strings.Count(text, "debug information") != 1 {
		t.Errorf("got\n%s", text)
	}
}

func TestAFinishedJobHasTheUsersLineFromTheCallersOfItsSites(t *testing.T) {
	job := tracetest.New(3)
	for range 20 {
		job.Rank(1).Compute(100 * time.Millisecond)
		for r := range job.All {
			r.Allreduce(8).At(normMPI + " <- step solve.py:7")
		}
	}
	for r := range job.All {
		r.Finalize()
	}
	r, text, _ := told(t, job.Write(t))
	wantPhrases(t, text, "[straggler]", "MPI_Allreduce at step (solve.py:7)")
	if f := r.Findings[0]; f.UserSite != "step (solve.py:7)" || f.Site != "VecNorm_MPI+0x0 (libpetsc.so.3)" {
		t.Errorf("got the site %q and the user's site %q in\n%s", f.Site, f.UserSite, text)
	}
}

func TestLinesThatAreYetToBeReadAreNotCalledMissing(t *testing.T) {
	site := trace.NativeSite("/opt/app/app", 0x1234)
	site.Unread = true
	if file := (frames.Stack{{Site: site, Owner: frames.User}}).Undebugged(); file != "" {
		t.Errorf("%s is said to lack debug information", file)
	}
}
