package misuse_test

import (
	"testing"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
)

func TestRejectedCalls(t *testing.T) {
	storytest.WantVerdicts(t, []storytest.Verdict{
		{Name: "returned, and the job finished", Size: 2, Tell: func(j *tracetest.Job) {
			j.Rank(0).Send(1, -3, 8).At("app.c:5").Fails(4)
			j.Finalize()
		}, Kind: report.RejectedCall, Severity: report.Warning, Culprits: []int32{0}, Phrases: []string{"app.c:5", "8 B to rank 1", "the tag is negative"}},
		{Name: "returned, and the partner hangs", Size: 2, Tell: func(j *tracetest.Job) {
			j.Rank(0).Send(1, -3, 8).Fails(4)
			storytest.InBarrier(j, 0)
			j.Rank(1).Recv(0, 3, 8).Hang()
		}, Kind: report.Deadlock, Culprits: []int32{0, 1}, Phrases: []string{"perhaps the reason: earlier, MPI_Send returned an error"}},
		{Name: "after MPI_Finalize", Size: 1, Tell: func(j *tracetest.Job) {
			j.Rank(0).Finalize()
			j.Rank(0).Barrier().Hang()
			j.Rank(0).Exit(1)
		}, Kind: report.RankExited, Culprits: []int32{0}, Phrases: []string{"FAILED", "it was called after MPI_Finalize"}},
		{Name: "fatal", Size: 2, Tell: func(j *tracetest.Job) {
			j.Quiet = 1
			j.Rank(0).Send(1, 0, 400)
			storytest.InBarrier(j, 0)
			j.Rank(1).Recv(0, 0, 40).Hang()
			j.Rank(1).Exit(15)
		}, Kind: report.RankExited, Culprits: []int32{1}, Waiting: []int32{0}, Call: "MPI_Recv", Phrases: []string{"the message is too long"}},
	})
}
