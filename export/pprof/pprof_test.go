package pprof

import (
	"bytes"
	"math"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"mpitrace/export"
	"mpitrace/export/internal/exporttest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// sums returns the values of the samples by "function" and by "function rank host".
func sums(t *testing.T, source export.Source) map[string][8]int64 {
	var out bytes.Buffer
	if _, err := Write(&out, source); err != nil {
		t.Fatal(err)
	}
	parsed, err := profile.Parse(&out)
	if err != nil {
		t.Fatal(err)
	}
	all := map[string][8]int64{}
	for _, s := range parsed.Sample {
		for _, location := range s.Location {
			name := location.Line[0].Function.Name
			for _, key := range []string{name, name + " " + s.Label["rank"][0] + " " + s.Label["host"][0]} {
				sum := all[key]
				for i, value := range s.Value {
					sum[i] += value
				}
				all[key] = sum
			}
		}
	}
	return all
}

func about(ns int64, want time.Duration) bool {
	return (time.Duration(ns) - want).Abs() < 5*time.Millisecond
}

func TestTotalsAgreeWithTheAnalysisDespiteLostAndOpenCalls(t *testing.T) {
	source := exporttest.Source(t, exporttest.Story().Build(t))
	got := sums(t, source)
	for _, f := range source.Report.Functions {
		if sum := got[f.Name]; uint64(sum[callCount]) != f.Calls || uint64(sum[byteCount]) != f.Bytes || math.Abs(float64(sum[mpiTime])-f.Seconds*1e9) > 1 {
			t.Errorf("%v, want %+v", sum, f)
		}
	}
	if got["MPI_Send"][callCount] != 201 || got["load_mesh"][callCount] != 2 {
		t.Errorf("sums: %v", got)
	}
	if !about(got["solve 1 h2"][waitingTime], time.Second) || !about(got["code before MPI_Send 0 h1"][causedTime], time.Second) {
		t.Errorf("rank 1 did not wait a second for the code of rank 0: %v", got)
	}
}

func TestSelectionCutsCallsAndKeepsTheBlame(t *testing.T) {
	source := exporttest.Source(t, exporttest.Story().Build(t))
	source.From, source.To = 400*time.Millisecond, 600*time.Millisecond
	if got := sums(t, source)["MPI_Recv"]; got[callCount] != 1 || !about(got[mpiTime], 200*time.Millisecond) || !about(got[waitingTime], 200*time.Millisecond) {
		t.Errorf("MPI_Recv: %v", got)
	}
	source.Ranks = export.Ranks{{0, 0}}
	if got := sums(t, source); got["MPI_Recv"][callCount] != 0 || !about(got["solve"][causedTime], 200*time.Millisecond) {
		t.Errorf("of rank 0: %v", got)
	}
}

func TestSamplesGiveWholeStacks(t *testing.T) {
	source := exporttest.Source(t, exporttest.Sampled().Build(t))
	got := sums(t, source)
	for name, want := range map[string][3]time.Duration{ // total, on and off the CPU
		"smooth 0 h1": {2 * time.Second, 2 * time.Second, 0},
		"save 0 h1":   {time.Second, 0, time.Second},
		"kernel 0 h1": {time.Second, time.Second, 0},
		// Only samples show which callers of the library's one call site the time belongs to.
		"converged 1 h1": {2 * time.Second, 2 * time.Second, 0},
		"report 1 h1":    {time.Second, time.Second, 0},
	} {
		if sum := got[name]; !about(sum[totalTime], want[0]) || !about(sum[cpuTime], want[1]) || !about(sum[offCPUTime], want[2]) {
			t.Errorf("%s has %v, want %v", name, sum, want)
		}
	}
	for _, f := range source.Report.Functions {
		if sum := got[f.Name]; uint64(sum[callCount]) != f.Calls || math.Abs(float64(sum[mpiTime])-f.Seconds*1e9) > 1 || sum[totalTime] != sum[mpiTime] {
			t.Errorf("%v, want %+v", sum, f)
		}
	}
	if !about(got["converged 1 h1"][waitingTime], 2*time.Second) {
		t.Errorf("the waiting is not under the user's function: %v", got)
	}
	source.From, source.To = 505*time.Millisecond, 1505*time.Millisecond
	if got := sums(t, source); !about(got["smooth"][totalTime], time.Second) || got["save"][totalTime] != 0 {
		t.Errorf("of one second: %v", got)
	}
}

func TestAJobWithoutSamplesHasOnlyTheValuesOfCalls(t *testing.T) {
	var out bytes.Buffer
	if _, err := Write(&out, exporttest.Source(t, exporttest.Story().Build(t))); err != nil {
		t.Fatal(err)
	}
	if parsed, err := profile.Parse(&out); err != nil || len(parsed.SampleType) != totalTime || parsed.DefaultSampleType != "time" {
		t.Errorf("%v: %v", err, parsed)
	}
}

func TestTimeSuspendedIsChargedToNoOne(t *testing.T) {
	job := tracetest.New(2)
	for r := range job.All {
		r.Compute(time.Duration(1+11*r.ID) * time.Second).Barrier().At("main app.c:9")
	}
	h := job.Host(0)
	h.Suspensions = []trace.Suspension{{From: h.Time(time.Second), To: h.Time(11 * time.Second)}}
	source := exporttest.Source(t, job.Finalize().Build(t))
	for to, want := range map[time.Duration]time.Duration{0: time.Second, 11500 * time.Millisecond: 500 * time.Millisecond} {
		source.To = to
		got := sums(t, source)
		if call := got["MPI_Barrier"]; !about(call[mpiTime], want) || !about(call[waitingTime], want) || !about(got["code before MPI_Barrier"][causedTime], want) {
			t.Errorf("up to %v: %v", to, got)
		}
	}
	if f := source.Report.Functions[0]; !about(int64(f.Seconds*1e9), time.Second) {
		t.Errorf("the report has %+v", f)
	}
}
