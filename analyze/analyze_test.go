package analyze_test

import (
	"path/filepath"
	"strings"
	"testing"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func TestSeveralJobs(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run.trace.parts")
	for _, id := range []string{"before", "stuck", "after"} {
		job := tracetest.New(2)
		if job.ID = id; id == "stuck" {
			inBarrier(job, 0)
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

func TestRejectedCalls(t *testing.T) {
	wantVerdicts(t, []verdict{
		{name: "returned, and the job finished", size: 2, tell: func(j *story) {
			j.Rank(0).Send(1, -3, 8).At("app.c:5").Fails(4)
			j.Finalize()
		}, kind: report.RejectedCall, severity: report.Warning, culprits: ranks{0}, phrases: []string{"app.c:5", "8 B to rank 1", "the tag is negative"}},
		{name: "returned, and the partner hangs", size: 2, tell: func(j *story) {
			j.Rank(0).Send(1, -3, 8).Fails(4)
			inBarrier(j, 0)
			j.Rank(1).Recv(0, 3, 8).Hang()
		}, kind: report.Deadlock, culprits: ranks{0, 1}, phrases: []string{"perhaps the reason: earlier, MPI_Send returned an error"}},
		{name: "after MPI_Finalize", size: 1, tell: func(j *story) {
			j.Rank(0).Finalize()
			j.Rank(0).Barrier().Hang()
			j.Rank(0).Exit(1)
		}, kind: report.RankExited, culprits: ranks{0}, phrases: []string{"FAILED", "it was called after MPI_Finalize"}},
		{name: "fatal", size: 2, tell: func(j *story) {
			j.Quiet = 1
			j.Rank(0).Send(1, 0, 400)
			inBarrier(j, 0)
			j.Rank(1).Recv(0, 0, 40).Hang()
			j.Rank(1).Exit(15)
		}, kind: report.RankExited, culprits: ranks{1}, waiting: ranks{0}, call: "MPI_Recv", phrases: []string{"the message is too long"}},
	})
}
