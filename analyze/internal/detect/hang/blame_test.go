package hang_test

import (
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// ringSteps has each rank send to its left and receive from its right. A receive that exceeds the
// partner's sends hangs, and the other ranks go on to a barrier.
func ringSteps(sends, receives []int) func(*tracetest.Job) {
	return func(j *tracetest.Job) {
		size := len(sends)
		for r := range j.All {
			right := (r.ID + 1) % size
			for range sends[r.ID] {
				r.Send((r.ID+size-1)%size, 2, 8)
			}
			for range min(receives[r.ID], sends[right]) {
				r.Recv(right, 2, 8)
			}
			if receives[r.ID] > sends[right] {
				r.Recv(right, 2, 8).Hang()
			} else {
				storytest.InBarrier(j, r.ID)
			}
		}
	}
}

func TestOddOneOut(t *testing.T) {
	storytest.WantVerdicts(t, []storytest.Verdict{
		{Name: "a sender that is one short of its peers", Size: 4, Tell: ringSteps([]int{3, 3, 2, 3}, []int{3, 3, 3, 3}),
			Kind: report.Deadlock, Culprits: []int32{2}, Waiting: []int32{0, 1, 3}, Phrases: []string{"ranks 0,3 each sent"}},
		{Name: "a sender that did as its peers is not blamed alone", Size: 4, Tell: ringSteps([]int{3, 3, 3, 3}, []int{3, 4, 3, 3}),
			Kind: report.Deadlock, Culprits: []int32{1, 2}, Waiting: []int32{0, 3}},
		{Name: "peers that differ among themselves prove nothing", Size: 4, Tell: ringSteps([]int{3, 3, 2, 5}, []int{3, 3, 5, 3}),
			Kind: report.Deadlock, Culprits: []int32{1, 2}, Waiting: []int32{0, 3}},
		{Name: "the root of an intercommunicator that passes MPI_PROC_NULL", Size: 4, Tell: func(j *tracetest.Job) {
			bridge := j.Comm("", 0, 1)
			bridge.Remote = tracetest.Members(2, 3)
			for i := range 2 {
				j.Rank(i).Bcast(int(trace.ProcNull), 8).On(bridge)
				j.Rank(2+i).Bcast(0, 8).On(bridge).Hang()
			}
			storytest.InBarrier(j, 0, 1)
		}, Kind: report.CollectiveMismatch, Culprits: []int32{0}, Waiting: storytest.UpTo(1, 3), Phrases: []string{"rank 0 names MPI_PROC_NULL as root"}},
	})
}

func TestWordsKeepToTheEvidence(t *testing.T) {
	storytest.WantVerdicts(t, []storytest.Verdict{
		{Name: "a collective that is polled", Size: 2, Tell: func(j *tracetest.Job) {
			j.Rank(0).OnRequests("MPI_Test", j.Rank(0).Call("MPI_Ibarrier")).Hang()
			j.Rank(1).Recv(0, 0, 8).Hang()
		}, Kind: report.Deadlock, Culprits: []int32{0, 1}, Phrases: []string{"went on to MPI_Ibarrier"}},
		{Name: "the whole job, as it reached MPI_Finalize", Size: 2, Tell: func(j *tracetest.Job) {
			j.Quiet, j.Run = 1200*time.Millisecond, &trace.Run{Signal: "SIGTERM"}
			for r := range j.All {
				r.Finalize().Hang()
			}
		}, Kind: report.RankExited, Waiting: []int32{0, 1}, Call: "MPI_Finalize", Phrases: []string{"from outside, by SIGTERM"}},
	})
}
