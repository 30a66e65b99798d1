package misuse_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func TestUnsafeSend(t *testing.T) {
	for name, c := range map[string]struct {
		ranks    int
		tell     func(r *tracetest.Rank, next, previous int)
		culprits []int32
	}{
		"a ring that sends first": {3, func(r *tracetest.Rank, next, previous int) {
			for range 3000 {
				r.Send(next, 0, 8)
				r.Recv(previous, 0, 8)
			}
		}, []int32{0, 1, 2}},
		"pairs that swap": {4, func(r *tracetest.Rank, _, _ int) {
			r.Send(r.ID^1, 0, 8).At("swap app.c:3")
			r.Recv(r.ID^1, 0, 8)
		}, []int32{0, 1, 2, 3}},
		"a wait before a wildcard": {2, func(r *tracetest.Rank, next, _ int) {
			r.Wait(r.Isend(next, 0, 8))
			r.Recv(trace.AnySource, 0, 8)
		}, []int32{0, 1}},
		"across a barrier": {2, func(r *tracetest.Rank, next, _ int) {
			if r.ID == 0 {
				r.Send(next, 0, 8)
			}
			if r.Barrier(); r.ID == 1 {
				r.Recv(next, 0, 8)
			}
		}, []int32{0}},
		"a message that overtakes a broadcast": {2, func(r *tracetest.Rank, next, _ int) {
			if r.ID == 1 {
				r.Recv(next, 0, 8)
			}
			if r.Bcast(0, 8); r.ID == 0 {
				r.Send(next, 0, 8)
			}
		}, []int32{0}},
		"a message that overtakes a reduction": {2, func(r *tracetest.Rank, next, _ int) {
			if r.ID == 0 {
				r.Recv(next, 0, 8)
			}
			if r.Reduce(0, 8); r.ID == 1 {
				r.Send(next, 0, 8)
			}
		}, []int32{1}},
		"a receive that is posted before a broadcast": {2, func(r *tracetest.Rank, next, _ int) {
			if r.ID == 0 {
				r.Bcast(0, 8)
				r.Send(next, 0, 8)
				return
			}
			request := r.Irecv(next, 0, 8)
			r.Bcast(0, 8)
			r.Wait(request)
		}, nil},
		"tags out of order": {2, func(r *tracetest.Rank, next, _ int) {
			for tag := range 2 {
				if r.ID == 0 {
					r.Send(next, tag, 8)
				} else {
					r.Recv(next, 1-tag, 8)
				}
			}
		}, []int32{0}},
		"a buffered send": {2, func(r *tracetest.Rank, next, _ int) {
			r.Message("MPI_Bsend", next, 0, 8)
			r.Recv(next, 0, 8)
		}, nil},
		"a receive posted first": {3, func(r *tracetest.Rank, next, previous int) {
			request := r.Compute(time.Duration(r.ID)*time.Millisecond).Irecv(previous, 0, 8)
			r.Send(next, 0, 8)
			r.Wait(request)
		}, nil},
		"a wildcard that could have chosen otherwise": {3, func(r *tracetest.Rank, _, _ int) {
			switch r.ID {
			case 0:
				r.Compute(time.Millisecond).Recv(trace.AnySource, 0, 8)
				r.Recv(trace.AnySource, 0, 8)
			case 1:
				r.Send(2, 0, 8)
				r.Send(0, 1, 8)
			case 2:
				r.Send(0, 0, 8)
				r.Recv(1, 0, 8)
				r.Send(0, 0, 8)
			}
			if r.ID == 0 {
				r.Recv(1, 1, 8)
			}
		}, nil},
	} {
		t.Run(name, func(t *testing.T) {
			job := tracetest.New(c.ranks)
			for r := range job.All {
				c.tell(r, (r.ID+1)%c.ranks, (r.ID+c.ranks-1)%c.ranks)
			}
			if analysis := storytest.Played(t, job); c.culprits == nil {
				storytest.WantKinds(t, analysis)
			} else {
				storytest.WantBlame(t, storytest.WantKinds(t, analysis, report.UnsafeSend), c.culprits, "would wait for")
			}
		})
	}
}

// Ranks that make their sends and receives in the order of one list are safe. Two of them that then
// swap a message head to head are not, wherever in the list that is.
func TestRandomProgramsAreUnsafeOnlyWithASwap(t *testing.T) {
	for seed := range uint64(40) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 3))
			ranks, swapAt, unsafe := 2+random.IntN(6), random.IntN(400), seed%2 == 1
			job := tracetest.New(ranks)
			var culprits []int32
			for step := range 400 {
				pair := random.Perm(ranks)
				from, to := job.Rank(pair[0]), job.Rank(pair[1])
				from.Compute(time.Duration(random.IntN(50_000)))
				if unsafe && step == swapAt {
					from.Send(to.ID, 9, 8)
					to.Send(from.ID, 9, 8)
					from.Recv(to.ID, 9, 8)
					to.Recv(from.ID, 9, 8)
					culprits = []int32{int32(min(from.ID, to.ID)), int32(max(from.ID, to.ID))}
				}
				addSafeStep(job, from, to, step, random)
			}
			if analysis := storytest.Played(t, job); unsafe {
				storytest.WantBlame(t, storytest.WantKinds(t, analysis, report.UnsafeSend), culprits)
			} else {
				storytest.WantKinds(t, analysis)
			}
		})
	}
}

func addSafeStep(job *tracetest.Job, from, to *tracetest.Rank, step int, random *rand.Rand) {
	tag := random.IntN(3)
	switch random.IntN(12) {
	case 0:
		for r := range job.All {
			r.Barrier()
		}
	case 1:
		for r := range job.All {
			r.Bcast(from.ID, 8)
		}
	case 2:
		from.Sendrecv(to.ID, to.ID, tag, 8)
		to.Sendrecv(from.ID, from.ID, tag, 8)
	case 3:
		from.Wait(from.Isend(to.ID, 10+step, 8))
		to.Wait(to.Irecv(from.ID, trace.AnyTag, 8))
	default:
		from.Send(to.ID, tag, 8)
		to.Recv(from.ID, tag, 8)
	}
}

func TestAMismatchLongAgoIsFoundOnce(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*tracetest.Call)
		phrase string
	}{
		"root":      {func(c *tracetest.Call) { c.Peer = 2 }, "root"},
		"size":      {func(c *tracetest.Call) { c.Bytes = 16 }, "16 B"},
		"operation": {func(c *tracetest.Call) { c.Op = "MPI_MAX" }, "MPI_MAX"},
	} {
		t.Run(name, func(t *testing.T) {
			job := tracetest.New(4)
			for r := range job.All {
				for step := range 200 {
					call := r.Reduce(0, 8).At(fmt.Sprintf("main app.c:%d", step+1)).Takes(time.Millisecond)
					if step == 40 && r.ID == 3 || step == 199 && r.ID == 1 {
						c.change(call)
					}
				}
			}
			f := storytest.WantKinds(t, storytest.Played(t, job), report.CollectiveMismatch)
			storytest.WantBlame(t, f, []int32{3}, "app.c:41", c.phrase)
		})
	}
}
