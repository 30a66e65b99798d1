package death_test

import (
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func TestEndedFromOutside(t *testing.T) {
	storytest.WantVerdicts(t, []storytest.Verdict{
		{Name: "the whole job, before any stall", Size: 3, Tell: func(j *tracetest.Job) {
			j.Quiet, j.Run = time.Millisecond, &trace.Run{Signal: "SIGTERM"}
			storytest.InBarrier(j, 0, 2)
		}, Kind: report.RankExited, Waiting: []int32{0, 2}, Call: "MPI_Barrier", Phrases: []string{"FAILED", "from outside, by SIGTERM"}},
	})
}
