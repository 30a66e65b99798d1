package misuse_test

import (
	"testing"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func breakSampleRule(j *tracetest.Job, rank int) {
	j.Rank(rank).Breaks(trace.Breach{
		Rule: "sample", Call: j.Side("MPI_Recv", "app.c:5"), Other: j.Side("MPI_Irecv", "app.c:3"), Values: [4]int64{7}, Count: 10,
	})
}

func TestBrokenRulesAreGroupedAndRanked(t *testing.T) {
	storytest.WantVerdicts(t, []storytest.Verdict{
		{Name: "on two ranks of a job that finished", Size: 3, Tell: func(j *tracetest.Job) {
			breakSampleRule(j, 0)
			breakSampleRule(j, 2)
			j.Rank(1).Breaks(trace.Breach{Rule: "of a later release", Call: j.Side("MPI_Recv", "app.c:5")})
			j.Finalize()
		}, Kind: report.InvalidArgument, Culprits: []int32{0, 2}, Call: "MPI_Recv", Phrases: []string{
			"takes 7", "app.c:5", "20 times", "it began: MPI_Irecv", "app.c:3", `"Samples": take none`, "Take none.",
		}},
		{Name: "in the call that hangs", Size: 2, Tell: func(j *tracetest.Job) {
			breakSampleRule(j, 0)
			j.Rank(0).Recv(1, 0, 8).At("app.c:5").Hang()
			storytest.InBarrier(j, 1)
		}, Kind: report.InvalidArgument, Culprits: []int32{0}, Waiting: []int32{1}},
		{Name: "before a crash", Size: 1, Tell: func(j *tracetest.Job) {
			breakSampleRule(j, 0)
			j.Rank(0).Kill("SIGSEGV")
		}, Kind: report.RankExited, Culprits: []int32{0}, Phrases: []string{"perhaps the reason: MPI_Recv on rank 0 takes 7"}},
	})
}
