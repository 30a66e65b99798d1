package analyze_test

import (
	"testing"
	"time"

	"mpitrace/analyze"
	"mpitrace/internal/test/mpitest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func stalls(t *testing.T, job *tracetest.Job) bool {
	t.Helper()
	r, err := analyze.Job(job.Build(t), analyze.Options{StateOnly: true})
	mpitest.Must(t, err)
	return r.Stalled
}

func TestStartingAndEndingHaveAGrace(t *testing.T) {
	for call, graced := range map[string]bool{
		"MPI_Init": true, "MPI_Session_init": true, "MPI_Finalize": true, "MPI_Session_finalize": true, "MPI_Barrier": false,
	} {
		for quiet, want := range map[time.Duration]bool{3 * time.Second: !graced, 6 * time.Second: true} {
			job := tracetest.New(2)
			job.Quiet = quiet
			for r := range job.All {
				r.Call(call).Hang()
			}
			if got := stalls(t, job); got != want {
				t.Errorf("after %v in %s, stalled is %v", quiet, call, got)
			}
		}
	}
}

func TestRecentFileIOIsNoStall(t *testing.T) {
	for after, want := range map[time.Duration]bool{time.Second: true, 9 * time.Second: false} {
		job := tracetest.New(2)
		job.Quiet = 10 * time.Second
		job.Rank(1).Call("MPI_Barrier").Hang()
		job.Rank(0).Edit = func(r *trace.Rank) { r.Process.FileIO = r.Progress + trace.Time(after) }
		if got := stalls(t, job); got != want {
			t.Errorf("with file I/O for %v of 10s, stalled is %v", after, got)
		}
	}
}
