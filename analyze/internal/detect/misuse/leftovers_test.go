package misuse_test

import (
	"testing"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
)

func TestLeftovers(t *testing.T) {
	storytest.WantVerdicts(t, []storytest.Verdict{
		{Name: "never received, in a job that finished", Size: 2, Tell: func(j *tracetest.Job) {
			j.Rank(0).Send(1, 3, 8).At("app.c:7")
			j.Finalize()
		}, Kind: report.UnmatchedMessage, Severity: report.Warning, Culprits: []int32{0, 1}, Phrases: []string{"COMPLETED", "app.c:7", "never received"}},
		{Name: "never completed, in a job that finished", Size: 2, Tell: func(j *tracetest.Job) {
			j.Rank(0).Isend(1, 3, 8).At("app.c:7")
			j.Rank(1).Recv(0, 3, 8)
			j.Finalize()
		}, Kind: report.UnmatchedMessage, Severity: report.Warning, Culprits: []int32{0}, Phrases: []string{"app.c:7", "never completed"}},
		{Name: "one of two sends that may share a handle", Size: 2, Tell: func(j *tracetest.Job) {
			j.Rank(0).Wait(j.Rank(0).Isend(1, 3, 8).At("app.c:6"))
			j.Rank(0).Isend(1, 3, 8).At("app.c:7")
			j.Rank(1).Recv(0, 3, 8)
			j.Rank(1).Recv(0, 3, 8)
			j.Finalize()
		}, Kind: report.UnmatchedMessage, Severity: report.Warning, Culprits: []int32{0}, Phrases: []string{"app.c:7", "may be another", "app.c:6"}},
	})
}
