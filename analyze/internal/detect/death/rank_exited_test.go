package death_test

import (
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func TestRanksThatLeft(t *testing.T) {
	leaves := func(how func(*tracetest.Rank)) func(*tracetest.Job) {
		return func(j *tracetest.Job) {
			j.Quiet = time.Second
			how(j.Rank(1))
			storytest.InBarrier(j, 0, 2)
			j.Rank(0).Kill("SIGTERM")
			j.Rank(2).Kill("SIGTERM")
		}
	}
	left := func(name string, how func(*tracetest.Rank), phrases ...string) storytest.Verdict {
		return storytest.Verdict{Name: name, Size: 3, Tell: leaves(how), Kind: report.RankExited, Culprits: []int32{1}, Waiting: []int32{0, 2}, Phrases: phrases}
	}
	storytest.WantVerdicts(t, []storytest.Verdict{
		left("exit", func(r *tracetest.Rank) { r.Exit(0) }, "FAILED", "exited with status 0 without calling MPI_Finalize", "ranks 0,2 were killed by SIGTERM"),
		left("crash", func(r *tracetest.Rank) { r.Kill("SIGSEGV") }, "crashed with SIGSEGV"),
		left("kill", func(r *tracetest.Rank) { r.Kill("SIGKILL") }, "out-of-memory"),
		left("abort", func(r *tracetest.Rank) { r.Abort(3).At("check app.c:4") }, "MPI_Abort with code 3 at check (app.c:4)"),
		{Name: "killed unlike the rest, in no visible order", Size: 3, Tell: func(j *tracetest.Job) {
			j.Quiet, j.Run = time.Millisecond, &trace.Run{Status: 15}
			for r := range j.All {
				r.Barrier().Hang()
				r.Kill("SIGKILL")
			}
			j.Rank(2).Kill("SIGTERM")
		}, Kind: report.RankExited, Culprits: []int32{2}, Waiting: []int32{0, 1}},
		{Name: "finalized a turn too soon", Size: 3, Tell: func(j *tracetest.Job) {
			for r := range j.All {
				r.Allreduce(8)
				if r.ID == 1 {
					r.Finalize().Hang()
				} else {
					r.Allreduce(8).Hang()
				}
			}
		}, Kind: report.RankExited, Culprits: []int32{1}, Waiting: []int32{0, 2}, Call: "MPI_Allreduce", Phrases: []string{"2 collectives and rank 1 only 1"}},
	})
}
