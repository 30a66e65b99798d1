package hang_test

import (
	"testing"
	"time"

	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func TestNoFalseAlarm(t *testing.T) {
	storytest.WantVerdicts(t, []storytest.Verdict{
		{Name: "a stall that ended", Size: 3, Tell: func(j *tracetest.Job) {
			j.Rank(0).Compute(time.Hour)
			for r := range j.All {
				r.Bcast(0, 8)
			}
			j.Finalize()
		}},
		{Name: "a cycle that may be an artefact of the moment", Size: 2, Tell: func(j *tracetest.Job) {
			j.Running, j.Quiet = true, time.Millisecond
			for r := range j.All {
				r.Recv(1-r.ID, 0, 8).Hang()
			}
		}},
		{Name: "work between polls", Size: 2, Tell: func(j *tracetest.Job) {
			j.Running = true
			for r := range j.All {
				r.Process.CPUTime = 4 * time.Second
				r.Doing(trace.Computing)
				r.OnRequests("MPI_Test", r.Irecv(1-r.ID, 0, 8)).FailedPolls(400, 0).Hang()
			}
		}},
		{Name: "all compute", Size: 2, Tell: func(j *tracetest.Job) { j.Running, j.Quiet = true, time.Hour }},
		{Name: "all compute beside listener threads", Size: 2, Tell: func(j *tracetest.Job) {
			j.Running = true
			for r := range j.All {
				r.Doing(trace.Computing)
				r.NewThread().Recv(1-r.ID, 1, 4).Hang()
			}
		}},
		{Name: "a cancelled receive and a freed send", Size: 2, Tell: func(j *tracetest.Job) {
			r := j.Rank(0)
			unneeded := r.Irecv(1, 9, 8)
			r.OnRequests("MPI_Cancel", unneeded)
			r.Wait(unneeded)
			r.OnRequests("MPI_Request_free", r.Isend(1, 0, 8))
			j.Rank(1).Recv(0, 0, 8)
			j.Finalize()
		}},
	})
}
