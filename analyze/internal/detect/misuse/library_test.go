package misuse_test

import (
	"strings"
	"testing"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
)

func TestALibrarysTransfersAreNotTheUsersToChange(t *testing.T) {
	const site = "scatter in /usr/lib/libpetsc.so.3"
	for name, tell := range map[string]func(r *tracetest.Rank){
		"unreceived": func(r *tracetest.Rank) { r.Send(1-r.ID, 0, 4).At(site) },
		"leaked":     func(r *tracetest.Rank) { r.Irecv(1-r.ID, 0, 4).At(site) },
		"unsafe": func(r *tracetest.Rank) {
			r.Send(1-r.ID, 0, 4).At(site)
			r.Recv(1-r.ID, 0, 4).At(site)
		},
	} {
		job := tracetest.New(2)
		for r := range job.All {
			tell(r)
		}
		findings := storytest.Played(t, job).Findings
		if len(findings) == 0 {
			t.Fatalf("%s: no finding", name)
		}
		if advice := strings.Join(report.Lines(findings[0].Advice), " "); !strings.Contains(advice, "PETSc's own") || strings.Contains(advice, "MPI_") {
			t.Errorf("%s: the advice is %q", name, advice)
		}
	}
}
