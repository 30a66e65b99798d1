package hang_test

import (
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func TestUnmatchedMessages(t *testing.T) {
	storytest.WantVerdicts(t, []storytest.Verdict{
		{Name: "another tag", Size: 2, Tell: func(j *tracetest.Job) {
			j.Rank(0).Send(1, 101, 64)
			j.Rank(0).Recv(1, 9, 64).Hang()
			j.Rank(1).Recv(0, 100, 64).Hang()
		}, Kind: report.UnmatchedMessage, Culprits: []int32{0, 1}, Call: "MPI_Recv", Phrases: []string{"rank 0 sent tag 101; rank 1 waits for tag 100"}},
		{Name: "another communicator, and the sender has finalized", Size: 2, Tell: func(j *tracetest.Job) {
			j.Rank(0).Send(1, 7, 64).On(j.Comm("copy", 0, 1))
			j.Rank(0).Finalize().Hang()
			j.Rank(1).Recv(0, 7, 64).Hang()
		}, Kind: report.UnmatchedMessage, Culprits: []int32{0, 1}, Phrases: []string{"same tag, other communicator"}},
		{Name: "one sender's tag is wrong for all", Size: 4, Tell: func(j *tracetest.Job) {
			for i := 1; i < 4; i++ {
				j.Rank(0).Send(i, 2, 8)
				j.Rank(i).Recv(0, 1, 8).Hang()
			}
			storytest.InBarrier(j, 0)
		}, Kind: report.UnmatchedMessage, Culprits: []int32{0}, Waiting: storytest.UpTo(1, 3)},
		{Name: "a wildcard that expects too many", Size: 4, Tell: func(j *tracetest.Job) {
			for i := 1; i < 3; i++ {
				j.Rank(i).Send(0, 0, 8)
				j.Rank(0).Recv(trace.AnySource, 0, 8)
			}
			j.Rank(0).Recv(trace.AnySource, 0, 8).Hang()
			storytest.InBarrier(j, 1, 2, 3)
		}, Kind: report.UnmatchedMessage, Culprits: []int32{0, 3}, Waiting: []int32{1, 2}, Phrases: []string{"one fewer from rank 3", "1 from ranks 1-2 and 0 from rank 3"}},
		{Name: "two threads probe one message", Size: 2, Tell: func(j *tracetest.Job) {
			winner, loser := j.Rank(0).Thread, j.Rank(0).NewThread()
			j.Rank(1).Send(0, 2, 4)
			storytest.InBarrier(j, 1)
			winner.Recv(1, 2, 4)
			winner.Doing(trace.AwaitingThread)
			loser.Message("MPI_Probe", trace.AnySource, 2, 0)
			loser.Compute(time.Second).Recv(1, 2, 4).Hang()
		}, Kind: report.UnmatchedMessage, Culprits: []int32{0}, Waiting: []int32{1}, Phrases: []string{"MPI_Mprobe"}},
	})
}
