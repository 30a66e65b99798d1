package analyze_test

import (
	"slices"
	"testing"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/tracetest"
)

func TestAFailedCollectiveIsReadBothWays(t *testing.T) {
	for _, c := range []struct {
		name     string
		after    func(*tracetest.Rank) // what rank 1 calls between its failure and the barriers
		mismatch bool
	}{
		{"it took its place", func(*tracetest.Rank) {}, false},
		{"it did not, and is made again", func(r *tracetest.Rank) { r.Allreduce(8) }, false},
		{"neither fits", func(r *tracetest.Rank) { r.Bcast(1, 8) }, true},
	} {
		t.Run(c.name, func(t *testing.T) {
			j := tracetest.New(2)
			j.Rank(0).Allreduce(8)
			j.Rank(1).Allreduce(8).Fails(32)
			c.after(j.Rank(1))
			for r := range j.All {
				r.Barrier()
			}
			analysis, err := analyze.Job(j.Finalize().Build(t), analyze.Options{})
			if err != nil {
				t.Fatal(err)
			}
			findings := analysis.Findings
			has := func(kind report.Kind) bool {
				return slices.ContainsFunc(findings, func(f report.Finding) bool { return f.Kind == kind })
			}
			if has(report.CollectiveMismatch) != c.mismatch || !has(report.RejectedCall) {
				t.Errorf("got %+v", findings)
			}
		})
	}
}
