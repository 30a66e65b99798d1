package hang_test

import (
	"testing"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func TestUnexplainedStalls(t *testing.T) {
	storytest.WantVerdicts(t, []storytest.Verdict{
		{Name: "calls that match", Size: 3, Tell: func(j *tracetest.Job) { storytest.InBarrier(j, 0, 1, 2) },
			Kind: report.UnexplainedStall, Waiting: storytest.UpTo(0, 2), Call: "MPI_Barrier", Phrases: []string{"ruled out"}},
		{Name: "a missing rank is no culprit", Size: 3, Tell: func(j *tracetest.Job) {
			j.OnHosts(3).Host(2).Missing = true
			storytest.InBarrier(j, 0, 1)
		}, Kind: report.UnexplainedStall, Waiting: []int32{0, 1}, Phrases: []string{"rank 2, whose present state the trace lacks"}},
		{Name: "a write that does not return", Size: 2, Tell: func(j *tracetest.Job) {
			storytest.InBarrier(j, 0)
			j.Rank(1).Call("MPI_File_write").On(object(j, trace.File, "out.dat", 1)).Hang()
		}, Kind: report.UnexplainedStall, Waiting: []int32{0, 1}, Call: "MPI_File_write", Phrases: []string{"file system"}},
	})
}
