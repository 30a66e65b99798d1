package analyze_test

import (
	"path/filepath"
	"strings"
	"testing"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func TestSeveralJobs(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run.trace.parts")
	for _, id := range []string{"before", "stuck", "after"} {
		job := tracetest.New(2)
		if job.ID = id; id == "stuck" {
			storytest.InBarrier(job, 0)
		} else {
			job.Finalize()
		}
		job.WriteParts(t, dir)
	}
	opened, err := trace.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer opened.Close()
	for asked, want := range map[string]report.Outcome{"": report.Hung, "after": report.Completed} {
		if r, err := analyze.Trace(opened, asked, analyze.Options{}); err != nil || r.Outcome != want || len(r.Jobs) != 3 {
			t.Errorf("job %q: got %+v and %v, want one of 3 that is %s", asked, r, err, want)
		}
	}
	if _, err := analyze.Trace(opened, "other", analyze.Options{}); err == nil || !strings.Contains(err.Error(), "stuck") {
		t.Errorf("got %v, want an error that lists the jobs", err)
	}
}
