package sampling

import (
	"maps"
	"slices"
	"time"

	"mpitrace/internal/record/process"
	"mpitrace/trace"
)

const (
	// listingsApart is how often a rank's threads are listed.
	listingsApart = trace.Time(200 * time.Millisecond)
	// maxQueued bounds the samples of a rank that nobody takes.
	maxQueued = 1 << 14
)

type rank struct {
	sampler   *Sampler
	pid       int
	neighbors int
	walker    *process.Walker
	accounts  *process.Accounts
	threads   []*thread // in the order in which they were found
	listed    trace.Time
	python    bool
	samples   []Sample
}

type thread struct {
	tid     int
	helper  bool // of the MPI library, and not sampled
	account process.Account
	onCPU
}

func newRank(s *Sampler, target Target) *rank {
	walker := process.NewWalker(target.PID)
	if s.scarce {
		walker.LookForIOURing()
	}
	return &rank{sampler: s, pid: target.PID, neighbors: max(target.Neighbors, 1), walker: walker, accounts: process.NewAccounts(target.PID, walker)}
}

func (r *rank) round(now trace.Time) {
	r.readEvents()
	if now-r.listed >= listingsApart {
		r.listThreads()
		r.listed = now
	}
	r.tendEvents(now)
	r.lookAtThreads()
}

func (r *rank) listThreads() {
	alive := map[int]bool{}
	for _, tid := range process.Threads(r.pid) {
		alive[tid] = true
	}
	r.threads = slices.DeleteFunc(r.threads, func(t *thread) bool {
		ended := !alive[t.tid]
		if delete(alive, t.tid); ended {
			r.closeEvent(t)
		}
		return ended
	})
	for _, tid := range slices.Sorted(maps.Keys(alive)) {
		r.threads = append(r.threads, &thread{tid: tid})
	}
}

// add queues a sample that has its At, Weight and State. The stack may be empty.
func (r *rank) add(t *thread, stack process.Sampled, sample trace.Sample) {
	if t.helper = t.helper || stack.Helper; t.helper || len(r.samples) >= maxQueued {
		return
	}
	sample.TID, sample.Worker = t.tid, t.tid != r.pid
	sample.In, sample.Site, sample.PythonLate = stack.In, stack.Caller, stack.PythonLate
	r.samples = append(r.samples, Sample{sample, stack})
}

func (r *rank) close() {
	for _, t := range r.threads {
		r.closeEvent(t)
	}
	r.walker.Close()
}
