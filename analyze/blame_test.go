package analyze_test

import (
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// ringSteps has each rank send to its left and receive from its right. A receive that exceeds the
// partner's sends hangs, and the other ranks go on to a barrier.
func ringSteps(sends, receives []int) func(*story) {
	return func(j *story) {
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
				inBarrier(j, r.ID)
			}
		}
	}
}

func TestOddOneOut(t *testing.T) {
	wantVerdicts(t, []verdict{
		{name: "a sender that is one short of its peers", size: 4, tell: ringSteps([]int{3, 3, 2, 3}, []int{3, 3, 3, 3}),
			kind: report.Deadlock, culprits: ranks{2}, waiting: ranks{0, 1, 3}, phrases: []string{"ranks 0,3 each sent"}},
		{name: "a sender that did as its peers is not blamed alone", size: 4, tell: ringSteps([]int{3, 3, 3, 3}, []int{3, 4, 3, 3}),
			kind: report.Deadlock, culprits: ranks{1, 2}, waiting: ranks{0, 3}},
		{name: "peers that differ among themselves prove nothing", size: 4, tell: ringSteps([]int{3, 3, 2, 5}, []int{3, 3, 5, 3}),
			kind: report.Deadlock, culprits: ranks{1, 2}, waiting: ranks{0, 3}},
		{name: "the root of an intercommunicator that passes MPI_PROC_NULL", size: 4, tell: func(j *story) {
			bridge := j.Comm("", 0, 1)
			bridge.Remote = tracetest.Members(2, 3)
			for i := range 2 {
				j.Rank(i).Bcast(int(trace.ProcNull), 8).On(bridge)
				j.Rank(2+i).Bcast(0, 8).On(bridge).Hang()
			}
			inBarrier(j, 0, 1)
		}, kind: report.CollectiveMismatch, culprits: ranks{0}, waiting: upTo(1, 3), phrases: []string{"rank 0 names MPI_PROC_NULL as root"}},
	})
}

func TestWordsKeepToTheEvidence(t *testing.T) {
	wantVerdicts(t, []verdict{
		{name: "a collective that is polled", size: 2, tell: func(j *story) {
			j.Rank(0).OnRequests("MPI_Test", j.Rank(0).Call("MPI_Ibarrier")).Hang()
			j.Rank(1).Recv(0, 0, 8).Hang()
		}, kind: report.Deadlock, culprits: ranks{0, 1}, phrases: []string{"went on to MPI_Ibarrier"}},
		{name: "the whole job, as it reached MPI_Finalize", size: 2, tell: func(j *story) {
			j.Quiet, j.Run = 1200*time.Millisecond, &trace.Run{Signal: "SIGTERM"}
			for r := range j.All {
				r.Finalize().Hang()
			}
		}, kind: report.RankExited, waiting: ranks{0, 1}, call: "MPI_Finalize", phrases: []string{"from outside, by SIGTERM"}},
	})
}
