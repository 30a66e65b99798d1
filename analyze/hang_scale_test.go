package analyze_test

import (
	"fmt"
	"slices"
	"testing"

	"mpitrace/analyze"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// BenchmarkHang shows that a verdict takes the same time per rank at any size, for the shapes of
// hang in which every rank has to do with every other.
func BenchmarkHang(b *testing.B) {
	for _, shape := range []struct {
		name string
		tell func(j *tracetest.Job, r *tracetest.Rank, n int)
	}{
		{"ring", func(_ *tracetest.Job, r *tracetest.Rank, n int) { r.Recv((r.ID+1)%n, 0, 8).Hang() }},
		{"wildcards", func(_ *tracetest.Job, r *tracetest.Rank, _ int) { r.Recv(trace.AnySource, 0, 8).Hang() }},
		{"roots", func(_ *tracetest.Job, r *tracetest.Rank, n int) { r.Bcast((r.ID+1)%n, 8).Hang() }},
		{"half-absent", func(j *tracetest.Job, r *tracetest.Rank, _ int) {
			if r.Doing(trace.Computing, "app.c:1"); r.ID%2 == 0 {
				storytest.InBarrier(j, r.ID)
			}
		}},
		{"stacks", func(_ *tracetest.Job, r *tracetest.Rank, _ int) {
			if r.ID == 0 {
				r.Barrier().Hang()
				return
			}
			hangInNorm(r, slices.Concat([]string{fmt.Sprint("refine app.c:", r.ID)}, slices.Repeat([]string{"descend app.c:3"}, 30))...)
		}},
		{"master", func(_ *tracetest.Job, r *tracetest.Rank, n int) {
			if r.ID > 0 {
				r.Recv(0, 0, 8).Hang()
				return
			}
			requests := make([]*tracetest.Call, n-1)
			for i := range requests {
				requests[i] = r.Irecv(i+1, 0, 8)
			}
			r.Wait(requests...).Hang()
		}},
	} {
		for _, n := range []int{2000, 20_000} {
			b.Run(fmt.Sprintf("%s/ranks=%d", shape.name, n), func(b *testing.B) {
				told := tracetest.New(n).OnHosts(n / 1000)
				for r := range told.All {
					shape.tell(told, r, n)
				}
				job := told.Build(b)
				for b.Loop() {
					if r, err := analyze.Job(job, analyze.Options{StateOnly: true}); err != nil || !r.HasError() {
						b.Fatal("no verdict: ", err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/rank")
			})
		}
	}
}
