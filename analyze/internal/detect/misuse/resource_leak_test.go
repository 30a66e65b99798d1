package misuse_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// steady returns 1,024 communicators, one for each call.
func steady() trace.Handles {
	return trace.Handles{
		Kind: trace.CommHandle, Func: calls.Lookup("MPI_Comm_dup"), Live: 1024, Rises: 1024,
		First: trace.Height{Count: 1, CallsAgo: 1025}, Midway: trace.Height{Count: 512, CallsAgo: 514}, Peak: trace.Height{Count: 1024, CallsAgo: 2},
	}
}

func holding(h trace.Handles) *tracetest.Job {
	j := tracetest.New(2)
	h.Site = j.Site("app.c:7")
	j.Rank(1).Edit = func(r *trace.Rank) {
		h.Since = r.Start
		r.Handles = []trace.Handles{h}
	}
	return j
}

func leakOf(t *testing.T, j *tracetest.Job) (f report.Finding, place int) {
	t.Helper()
	findings := storytest.ReportOn(t, j.Build(t)).Findings
	if place = slices.IndexFunc(findings, func(f report.Finding) bool { return f.Kind == report.ResourceLeak }); place >= 0 {
		f = findings[place]
	}
	return f, place
}

func TestOnlySteadyGrowthOfHandlesIsAWarning(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*trace.Handles)
		want   report.Severity
	}{
		"one in each step": {func(*trace.Handles) {}, report.Warning},
		"most are freed":   {func(h *trace.Handles) { h.Live = 300 }, report.Note},
		"a few":            {func(h *trace.Handles) { h.Live, h.Peak.Count, h.Midway.Count = 40, 40, 16 }, report.Note},
		"a table made at once": {func(h *trace.Handles) {
			h.Rises, h.First.CallsAgo, h.Midway.CallsAgo, h.Peak.CallsAgo = 1, 100, 100, 100
		}, report.Note},
		"a cache that is full": {func(h *trace.Handles) {
			h.First.CallsAgo, h.Midway.CallsAgo, h.Peak.CallsAgo = 3000, 2500, 2000
		}, report.Note},
		"a cache that fills ever more slowly": {func(h *trace.Handles) { h.First.CallsAgo, h.Midway.CallsAgo = 8000, 7300 }, report.Note},
	} {
		t.Run(name, func(t *testing.T) {
			h := steady()
			c.change(&h)
			f, _ := leakOf(t, holding(h).Finalize())
			if f.Severity != c.want {
				t.Fatalf("want a %s, got %+v", c.want, f)
			}
			storytest.WantBlame(t, f, []int32{1}, "app.c:7", "Communicator Destructors")
		})
	}
}

func TestHandlesOfAnUnfinishedJobMustHaveGrownForLong(t *testing.T) {
	for length, want := range map[time.Duration]bool{time.Second: false, time.Minute: true} {
		j := holding(steady())
		for r := range j.All {
			r.Compute(length).Barrier()
			r.Kill("SIGTERM")
		}
		if f, place := leakOf(t, j); place >= 0 != want || f.Severity == report.Error {
			t.Errorf("after %v: got %+v", length, f)
		}
	}
}

func TestALeakIsTheCauseOfDeathOnlyWhereTheLibraryRanOut(t *testing.T) {
	for message, want := range map[string]bool{"Too many communicators (0/2048 free on this process)": true, "Invalid communicator": false} {
		j := holding(steady())
		j.Rank(0).Barrier()
		j.Rank(1).Call("MPI_Comm_split").At("app.c:20").Hang()
		j.Rank(1).End(trace.End{Kind: trace.LibraryAborted, FatalError: &trace.FatalError{
			TID: j.Rank(1).TID(), Message: []string{"Fatal error in PMPI_Comm_split: " + message},
		}})
		f, place := leakOf(t, j)
		if leads := place == 0 && f.Severity == report.Error && strings.Contains(f.Summary.String(), "app.c:7"); leads != want {
			t.Errorf("%s: got %+v at %d", message, f, place)
		}
	}
}

func TestACrashIsLaidToHandlesOnlyInTheCallsThatTheyCanBreak(t *testing.T) {
	window := trace.Handles{Kind: trace.WindowHandle, Func: calls.Lookup("MPI_Win_create"), Live: 1}
	group := trace.Handles{Kind: trace.GroupHandle, Func: calls.Lookup("MPI_Comm_group"), Live: 1}
	for name, c := range map[string]struct {
		held trace.Handles
		call string
		want bool
	}{
		"making one more of many":  {steady(), "MPI_Comm_dup", true},
		"another call":             {steady(), "MPI_Barrier", false},
		"finalizing with a window": {window, "MPI_Finalize", true},
		"finalizing with a group":  {group, "MPI_Finalize", false},
		"using a window":           {window, "MPI_Barrier", false},
	} {
		j := holding(c.held)
		j.Rank(0).Barrier()
		j.Rank(1).Call(c.call).At("app.c:7").Hang()
		j.Rank(1).Kill("SIGSEGV")
		if f, place := leakOf(t, j); place >= 0 != c.want {
			t.Errorf("%s: got %+v", name, f)
		}
	}
}
