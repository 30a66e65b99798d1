package hang_test

import (
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func TestAWildcardThatTookTheWrongMessage(t *testing.T) {
	tell := func(between func(*tracetest.Rank), end string) func(*tracetest.Job) {
		return func(j *tracetest.Job) {
			j.Rank(1).Send(0, 0, 8).At("app.c:10")
			j.Rank(0).Recv(trace.AnySource, 0, 8).At("app.c:5")
			for r := range j.All {
				between(r)
			}
			j.Rank(2).Compute(time.Millisecond).Send(0, 0, 8).At("app.c:20")
			j.Rank(0).Recv(1, 0, 8).Hang()
			j.Rank(1).Call(end).Hang()
			j.Rank(2).Call(end).Hang()
		}
	}
	nothing, barrier := func(*tracetest.Rank) {}, func(r *tracetest.Rank) { r.Barrier() }
	lines := []string{"app.c:5", "app.c:10", "app.c:20"}
	storytest.WantVerdicts(t, []storytest.Verdict{
		{Name: "in a cycle", Size: 3, Tell: tell(nothing, "MPI_Barrier"), Kind: report.MessageRace, Culprits: []int32{0, 1}, Waiting: []int32{2}, Phrases: lines},
		{Name: "at the end", Size: 3, Tell: tell(nothing, "MPI_Finalize"), Kind: report.MessageRace, Culprits: []int32{0, 1}, Waiting: []int32{2}, Phrases: lines},
		{Name: "with no choice", Size: 3, Tell: tell(barrier, "MPI_Barrier"), Kind: report.UnmatchedMessage, Culprits: []int32{0, 1}, Waiting: []int32{2}},
	})
}

func TestCollectivesOfAJobThatFinished(t *testing.T) {
	each := func(call func(r *tracetest.Rank)) func(*tracetest.Job) {
		return func(j *tracetest.Job) {
			for r := range j.All {
				r.Barrier()
				call(r)
			}
			j.Finalize()
		}
	}
	gather := func(expected int64) func(*tracetest.Job) {
		return each(func(r *tracetest.Rank) {
			if c := r.Collective("MPI_Gather", 0, 4); r.ID == 0 {
				c.RecvBytes = expected
			}
		})
	}
	varying := func(name string, root int, sent []int64, expected ...[]int64) func(*tracetest.Job) {
		return each(func(r *tracetest.Rank) {
			if c := r.Collective(name, root, sent[r.ID]); r.ID < len(expected) {
				c.RecvSizes = expected[r.ID]
				for _, size := range c.RecvSizes {
					c.RecvBytes += size
				}
			}
		})
	}
	even, rising := []int64{8, 8, 8}, []int64{4, 8, 12}
	const mismatch = report.CollectiveMismatch
	storytest.WantVerdicts(t, []storytest.Verdict{
		{Name: "a broadcast of the root alone", Size: 3, Tell: each(func(r *tracetest.Rank) {
			if r.ID == 0 {
				r.Bcast(0, 8).At("app.c:7")
			}
		}), Kind: mismatch, Culprits: []int32{0}, Call: "MPI_Bcast", Phrases: []string{"app.c:7", "ranks 1-2 went on to MPI_Finalize", "by luck"}},
		{Name: "a reduction without its root", Size: 3, Tell: each(func(r *tracetest.Rank) {
			if r.ID != 0 {
				r.Wait(r.Collective("MPI_Ireduce", 0, 8))
			}
		}), Kind: mismatch, Culprits: []int32{0}, Call: "MPI_Ireduce"},
		{Name: "a communicator that only one frees", Size: 2, Tell: func(j *tracetest.Job) {
			j.Rank(0).Call("MPI_Comm_free").On(j.Comm("", 0, 1))
			j.Finalize()
		}},
		{Name: "a root that expects too much", Size: 3, Tell: gather(12), Kind: mismatch, Culprits: []int32{0},
			Phrases: []string{"ranks 0-2 each provide 4 bytes where rank 0 expects 12 bytes"}},
		{Name: "a root that expects what is sent", Size: 3, Tell: gather(4)},
		{Name: "one odd sender", Size: 3, Tell: varying("MPI_Gatherv", 0, []int64{8, 8, 4}, even), Kind: mismatch, Culprits: []int32{2}},
		{Name: "one odd count of the root", Size: 3, Tell: varying("MPI_Gatherv", 0, even, []int64{8, 12, 8}), Kind: mismatch, Culprits: []int32{0}},
		{Name: "a root that is wrong about all", Size: 3, Tell: varying("MPI_Gatherv", 0, rising, []int64{4, 4, 4}), Kind: mismatch, Culprits: []int32{0}},
		{Name: "no sign of which end is wrong", Size: 3, Tell: varying("MPI_Gatherv", 0, rising, []int64{4, 8, 16}), Kind: mismatch, Culprits: []int32{0, 2}},
		{Name: "one odd list", Size: 3, Tell: varying("MPI_Allgatherv", trace.NoPeer, rising, rising, []int64{4, 8, 16}, rising), Kind: mismatch, Culprits: []int32{1}},
		{Name: "a sender against all lists", Size: 3, Tell: varying("MPI_Allgatherv", trace.NoPeer, []int64{4, 8, 4}, rising, rising, rising), Kind: mismatch, Culprits: []int32{2}},
		{Name: "lists that agree", Size: 3, Tell: varying("MPI_Allgatherv", trace.NoPeer, rising, rising, rising, rising)},
	})
}

func TestThePeerOfARankThatPollsWithNaps(t *testing.T) {
	napping := func(nap time.Duration) func(*tracetest.Job) {
		return func(j *tracetest.Job) {
			j.Quiet = time.Minute
			r := j.Rank(0)
			r.Message("MPI_Iprobe", 1, 0, 0).FailedPolls(uint64(j.Quiet/nap), 0).Hang()
			r.Doing(trace.Sleeping, "wait app.c:7")
			r.Edit = func(state *trace.Rank) { state.Threads[0].Polling[0].Seen -= trace.Time(nap * 9 / 10) }
			storytest.InBarrier(j, 1)
		}
	}
	storytest.WantVerdicts(t, []storytest.Verdict{
		{Name: "short", Size: 2, Tell: napping(10 * time.Millisecond), Kind: report.Deadlock, Culprits: []int32{1}, Waiting: []int32{0}},
		{Name: "long", Size: 2, Tell: napping(5 * time.Second), Kind: report.Deadlock, Culprits: []int32{1}, Waiting: []int32{0}},
	})
}
