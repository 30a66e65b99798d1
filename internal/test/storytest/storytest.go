// Package storytest runs the analysis on stories from tracetest, and checks what it finds.
package storytest

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// Played analyses a story after all of its ranks have finalized.
func Played(t *testing.T, story *tracetest.Job) *report.Report {
	t.Helper()
	return ReportOn(t, story.Finalize().Build(t))
}

// ReportOn analyses a job with its history.
func ReportOn(t testing.TB, job *trace.Job) *report.Report {
	t.Helper()
	analysis, err := analyze.Job(job, analyze.Options{})
	if err != nil {
		t.Fatal(err)
	}
	return analysis
}

// WantKinds checks the kinds of all findings, and returns the first.
func WantKinds(t *testing.T, analysis *report.Report, kinds ...report.Kind) report.Finding {
	t.Helper()
	if !slices.EqualFunc(analysis.Findings, kinds, func(f report.Finding, kind report.Kind) bool { return f.Kind == kind }) {
		t.Fatalf("want %v, got %+v", kinds, analysis.Findings)
	}
	if len(kinds) == 0 {
		return report.Finding{}
	}
	return analysis.Findings[0]
}

// WantBlame checks the culprits of a finding, and phrases in its words.
func WantBlame(t *testing.T, f report.Finding, culprits []int32, phrases ...string) {
	t.Helper()
	text := strings.Join(report.Lines(slices.Concat([]report.Statement{f.Summary}, f.Evidence, f.Advice)), "\n")
	if !slices.Equal(f.Culprits, culprits) {
		t.Errorf("the culprits are %v, want %v:\n%s", f.Culprits, culprits, text)
	}
	for _, phrase := range phrases {
		if !strings.Contains(text, phrase) {
			t.Errorf("%q is not in:\n%s", phrase, text)
		}
	}
}

// WantAbout allows 2% and a millisecond, for the time that messages take.
func WantAbout(t *testing.T, what string, got float64, want time.Duration) {
	t.Helper()
	if math.Abs(got-want.Seconds()) > 0.02*want.Seconds()+0.001 {
		t.Errorf("%s is %.4fs, want %v", what, got, want)
	}
}

// Stepping has ranks work and reduce 20 times. The work is 10ms unless it is given.
func Stepping(ranks int, work map[int]time.Duration) *tracetest.Job {
	job := tracetest.New(ranks)
	for r := range job.All {
		for range 20 {
			r.Compute(cmp.Or(work[r.ID], 10*time.Millisecond)).Allreduce(8).At("step app.c:12")
		}
	}
	return job
}

// InBarrier leaves some ranks in a barrier.
func InBarrier(j *tracetest.Job, members ...int) {
	for _, rank := range members {
		j.Rank(rank).Barrier().At("app.c:90").Hang()
	}
}

// UpTo returns a range of ranks, with both ends.
func UpTo(from, to int32) []int32 {
	var all []int32
	for rank := from; rank <= to; rank++ {
		all = append(all, rank)
	}
	return all
}
