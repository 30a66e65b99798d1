package misuse_test

import (
	"slices"
	"strings"
	"testing"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func TestABufferRaceIsToldInTheTermsOfTheOperationThatHoldsTheBuffer(t *testing.T) {
	for _, c := range []struct {
		rule, call, other string
		severity          report.Severity
		phrases           []string
	}{
		{"send-buffer-changed", "MPI_Isend", "MPI_Wait", report.Error, []string{"app.c:3", "MPI_Wait at main (app.c:5)", "Communication Initiation", "test for the MPI_Isend"}},
		{"send-buffer-changed", "MPI_Put", "MPI_Win_fence", report.Error, []string{"Communication Calls", "fence or MPI_Win_complete that ends the MPI_Put"}},
		{"send-buffer-changed", "MPI_Pready", "MPI_Wait", report.Error, []string{"Partitioned"}},
		{"receive-buffer-written", "MPI_Rget", "MPI_Test", report.Error, []string{"changed twice", "Request-based"}},
		{"buffers-overlap", "MPI_Send", "MPI_Ibcast", report.Error, []string{"reads memory that a pending MPI_Ibcast writes", "Nonblocking Collective", "test for the MPI_Ibcast"}},
		{"buffer-unreadable", "MPI_Isend", "MPI_Wait", report.Note, []string{"10 buffers on ranks 0-1 were not checked", "app.c:3"}},
	} {
		job := tracetest.New(2)
		for r := range job.All {
			r.Breaks(trace.Breach{Rule: c.rule, Call: job.Side(c.call, "main app.c:3"), Other: job.Side(c.other, "main app.c:5"), Values: [4]int64{0, 1}, Count: 5})
		}
		findings := storytest.Played(t, job).Findings
		if len(findings) != 1 || findings[0].Kind != report.BufferRace || findings[0].Severity != c.severity {
			t.Fatalf("%s of %s: got %+v", c.rule, c.call, findings)
		}
		f := findings[0]
		text := strings.Join(report.Lines(slices.Concat([]report.Statement{f.Summary}, f.Evidence, f.Advice)), "\n")
		for _, phrase := range c.phrases {
			if !strings.Contains(text, phrase) {
				t.Errorf("%s of %s lacks %q:\n%s", c.rule, c.call, phrase, text)
			}
		}
	}
}
