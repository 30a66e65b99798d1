package pprof

import (
	"bytes"
	"math"
	"testing"
	"time"

	"github.com/google/pprof/profile"

	"mpitrace/export"
	"mpitrace/export/internal/exporttest"
)

const spent, waiting, caused, calls, size = 0, 1, 2, 3, 4

// sums returns the values of the samples by "function" and by "function rank host".
func sums(t *testing.T, source export.Source) map[string][5]int64 {
	var out bytes.Buffer
	if _, err := Write(&out, source); err != nil {
		t.Fatal(err)
	}
	parsed, err := profile.Parse(&out)
	if err != nil {
		t.Fatal(err)
	}
	all := map[string][5]int64{}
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
		if sum := got[f.Name]; uint64(sum[calls]) != f.Calls || uint64(sum[size]) != f.Bytes || math.Abs(float64(sum[spent])-f.Seconds*1e9) > 1 {
			t.Errorf("%v, want %+v", sum, f)
		}
	}
	if got["MPI_Send"][calls] != 201 || got["load_mesh"][calls] != 2 {
		t.Errorf("sums: %v", got)
	}
	if !about(got["solve 1 h2"][waiting], time.Second) || !about(got["code before MPI_Send 0 h1"][caused], time.Second) {
		t.Errorf("rank 1 did not wait a second for the code of rank 0: %v", got)
	}
}

func TestSelectionCutsCallsAndKeepsTheBlame(t *testing.T) {
	source := exporttest.Source(t, exporttest.Story().Build(t))
	source.From, source.To = 400*time.Millisecond, 600*time.Millisecond
	if got := sums(t, source)["MPI_Recv"]; got[calls] != 1 || !about(got[spent], 200*time.Millisecond) || !about(got[waiting], 200*time.Millisecond) {
		t.Errorf("MPI_Recv: %v", got)
	}
	source.Ranks = export.Ranks{{0, 0}}
	if got := sums(t, source); got["MPI_Recv"][calls] != 0 || !about(got["solve"][caused], 200*time.Millisecond) {
		t.Errorf("of rank 0: %v", got)
	}
}
