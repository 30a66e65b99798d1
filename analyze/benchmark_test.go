package analyze_test

import (
	"fmt"
	"path/filepath"
	"runtime/metrics"
	"testing"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/simulate"
	"mpitrace/internal/test/storytest"
	"mpitrace/trace"
)

// BenchmarkHistory gives the calls a second and the peak heap of a full analysis of simulated jobs.
func BenchmarkHistory(b *testing.B) {
	for _, o := range []simulate.Options{
		{Ranks: 64, Hosts: 1, Calls: 1e7},
		{Ranks: 64, Hosts: 1, Calls: 1e8},
		{Ranks: 64, Hosts: 4, Calls: 1e7},
		{Ranks: 64, Hosts: 4, Calls: 1e7, Fault: simulate.Straggler},
		{Ranks: 1024, Hosts: 16, Calls: 1e7},
		{Ranks: 10_000, Hosts: 100, Calls: 1e7},
		{Ranks: 100_000, Hosts: 1000, Calls: 1e7},
	} {
		b.Run(fmt.Sprintf("ranks=%d/hosts=%d/calls=%dM%s", o.Ranks, o.Hosts, o.Calls/1e6, o.Fault), func(b *testing.B) {
			job := simulated(b, o)
			var calls, peak uint64
			heap := []metrics.Sample{{Name: "/memory/classes/heap/objects:bytes"}}
			sample := func(_, _ int64) {
				metrics.Read(heap)
				peak = max(peak, heap[0].Value.Uint64())
			}
			for b.Loop() {
				analysis, err := analyze.Job(job, analyze.Options{Progress: sample})
				if err != nil {
					b.Fatal(err)
				}
				calls += analysis.Calls
			}
			b.ReportMetric(float64(calls)/1e6/b.Elapsed().Seconds(), "Mcalls/s")
			b.ReportMetric(float64(peak)/(1<<20), "heap-MiB")
		})
	}
}

func simulated(t testing.TB, o simulate.Options) *trace.Job {
	t.Helper()
	path := filepath.Join(t.TempDir(), "run.trace")
	if err := simulate.Write(path, o); err != nil {
		t.Fatal(err)
	}
	opened, err := trace.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = opened.Close() })
	return opened.Jobs[0]
}

func TestBulkSimulatedJobs(t *testing.T) {
	o := simulate.Options{Ranks: 64, Hosts: 4, Calls: 1e6}
	storytest.WantKinds(t, storytest.ReportOn(t, simulated(t, o)))
	o.Fault = simulate.Straggler
	storytest.WantBlame(t, storytest.WantKinds(t, storytest.ReportOn(t, simulated(t, o)), report.Straggler), []int32{o.Culprit()})
	o.MaxSize = 120 << 10
	// Hardly a moment is left for which the history has all ranks.
	storytest.WantBlame(t, storytest.WantKinds(t, storytest.ReportOn(t, simulated(t, o)), report.Straggler), []int32{o.Culprit()})
}
