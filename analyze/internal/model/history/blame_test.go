package history_test

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"mpitrace/analyze/internal/model/history"
	"mpitrace/internal/test/randomjob"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// exchanges end a phase of work. Each makes its first call at the given place.
var exchanges = []func(r *tracetest.Rank, size int, place string){
	func(r *tracetest.Rank, _ int, place string) { r.Allreduce(8).At(place) },
	func(r *tracetest.Rank, _ int, place string) { r.Bcast(0, 8).At(place) },
	func(r *tracetest.Rank, size int, place string) { r.Reduce(size-1, 8).At(place) },
	func(r *tracetest.Rank, _ int, place string) { r.Call("MPI_Win_sync").At(place) },
	func(r *tracetest.Rank, size int, place string) {
		r.Sendrecv((r.ID+1)%size, (r.ID+size-1)%size, 0, 8).At(place)
	},
	func(r *tracetest.Rank, size int, place string) {
		left, right := (r.ID+size-1)%size, (r.ID+1)%size
		r.Wait(r.Irecv(left, 1, 64).At(place), r.Irecv(right, 2, 64), r.Isend(left, 2, 64), r.Isend(right, 1, 64))
	},
	func(r *tracetest.Rank, _ int, place string) {
		if r.ID%2 == 0 {
			r.Send(r.ID+1, 3, 8).At(place)
		} else {
			r.Recv(r.ID-1, 3, 8).At(place)
		}
	},
}

const startUpLine = 1000

// plantDelay makes a program of random phases after a long start-up. One phase, whose line it
// returns, is now and then longer on some ranks.
func plantDelay(seed uint64) (story *tracetest.Job, line int, culprits map[int32]bool) {
	random := rand.New(rand.NewPCG(seed, 16))
	size, phases := 2+2*random.IntN(4), 2+random.IntN(6)
	story, line = tracetest.New(size), 1+random.IntN(phases)
	culprits = map[int32]bool{int32(random.IntN(size)): true, int32(random.IntN(size)): true}
	delay, opening := time.Duration(2+random.IntN(20))*time.Millisecond, exchanges[random.IntN(len(exchanges))]
	work, exchange := make([]time.Duration, phases), make([]int, phases)
	for i := range phases {
		work[i], exchange[i] = time.Duration(1+random.IntN(30))*time.Millisecond, random.IntN(len(exchanges))
	}
	for r := range story.All {
		r.Init.Takes(time.Duration(1+random.IntN(50)) * time.Millisecond)
		r.Compute(2 * time.Second)
		opening(r, size, fmt.Sprint("app.c:", startUpLine))
		for range 30 {
			for i := range phases {
				r.Compute(work[i] + time.Duration(random.Int64N(int64(work[i]/200))))
				if i+1 == line && culprits[int32(r.ID)] && random.IntN(3) > 0 {
					r.Compute(delay)
				}
				exchanges[exchange[i]](r, size, fmt.Sprint("app.c:", i+1))
			}
		}
	}
	return story.Finalize(), line, culprits
}

func lineOf(job *trace.Job, code history.Code) int {
	if site := job.Site(code.Site); site != nil && !code.Inside {
		return site.Line
	}
	return 0
}

func TestWaitsAreChargedToPlantedDelays(t *testing.T) {
	var shares []float64
	var mean float64
	for _, seed := range randomjob.Seeds(40) {
		story, line, culprits := plantDelay(seed)
		job := story.Build(t)
		result := history.Run(job, nil)
		var all, right, startUp float64
		for _, r := range result.Ranks {
			for code, nanos := range r.Caused {
				all += float64(nanos)
				if at := lineOf(job, result.Codes[code]); at == line && culprits[r.Rank] {
					right += float64(nanos)
				} else if at == startUpLine {
					startUp += float64(nanos)
				}
			}
		}
		if right < 0.7*all || startUp > 0.01*all {
			t.Errorf("seed %d: of %.0f ms, the delay is charged with %.0f and the start-up with %.0f", seed, all/1e6, right/1e6, startUp/1e6)
		}
		shares, mean = append(shares, right/all), mean+right/all
	}
	if mean /= float64(len(shares)); mean < 0.9 {
		t.Errorf("the shares placed rightly are %.2f", shares)
	}
	t.Logf("%.1f%% of the waiting is placed rightly", 100*mean)
}

func TestADelayIsFoundBehindMoreCallsThanAreKept(t *testing.T) {
	story := tracetest.New(2)
	for r := range story.All {
		r.Compute(time.Second).Call("MPI_Win_sync").At("app.c:1")
		r.Compute(time.Duration(r.ID) * 100 * time.Millisecond).Call("MPI_Win_sync").At("app.c:2")
		for i := range 5000 {
			r.Compute(time.Millisecond).Call("MPI_Win_sync").At(fmt.Sprint("app.c:", 3+i%7))
		}
		r.Barrier()
	}
	job := story.Finalize().Build(t)
	result := history.Run(job, nil)
	var charged int64
	for code, nanos := range result.Ranks[1].Caused {
		if lineOf(job, result.Codes[code]) == 2 {
			charged += nanos
		}
	}
	if charged < 95e6 {
		t.Errorf("the delay is charged with %d ns of %v", charged, result.Ranks[1].Caused)
	}
}
