package perfetto

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"mpitrace/export"
	"mpitrace/export/internal/exporttest"
	"mpitrace/internal/test/tracetest"
)

func written(t *testing.T, source export.Source) map[string][]event {
	var out bytes.Buffer
	if _, err := Write(&out, source); err != nil {
		t.Fatal(err)
	}
	var file struct{ TraceEvents []event }
	if err := json.Unmarshal(out.Bytes(), &file); err != nil {
		t.Fatal(err)
	}
	byPhase := map[string][]event{}
	for _, e := range file.TraceEvents {
		byPhase[e.Phase] = append(byPhase[e.Phase], e)
	}
	return byPhase
}

// around returns the name of the slice that the end of an arrow binds to.
func around(all []event, end event) string {
	i := slices.IndexFunc(all, func(e event) bool {
		return e.Process == end.Process && e.Thread == end.Thread && e.At <= end.At && end.At < e.At+*e.Duration
	})
	if i < 0 {
		return "nothing"
	}
	return all[i].Name
}

func TestSlicesArrowsAndCounters(t *testing.T) {
	source := exporttest.Source(t, exporttest.Story().Build(t))
	for _, source.Budget = range []int{0, 50} {
		events, calls := written(t, source), 0.0
		for _, e := range events["X"] {
			switch e.Category {
			case "folded":
				calls += e.Args["calls"].(float64)
			case "gap":
				calls += e.Args["calls_in_all_gaps"].(float64)
			default:
				calls++
			}
		}
		if uint64(calls) != source.Report.Calls {
			t.Errorf("the slices hold %v calls of %d", calls, source.Report.Calls)
		}
		if len(events["s"]) == 0 || len(events["s"]) != len(events["f"]) {
			t.Fatalf("%d arrows start and %d end", len(events["s"]), len(events["f"]))
		}
		for i, start := range events["s"] {
			end := events["f"][i]
			if from, to := around(events["X"], start), around(events["X"], end); from != "MPI_Send" || to != "MPI_Recv" || start.Flow != end.Flow || end.At < start.At {
				t.Errorf("an arrow leads from %s at %v to %s at %v", from, start.At, to, end.At)
			}
		}
		if c := events["C"]; len(c) != 2 || c[0].Name != "eth0" || c[0].Args["sent B/s"].(float64) < 4990 || c[1].Args["sent B/s"] != 0.0 {
			t.Errorf("counters: %+v", c)
		}
	}
}

func TestEachThreadHasATrack(t *testing.T) {
	job := tracetest.New(2)
	job.Rank(0).NewThread().Recv(1, 0, 8)
	job.Rank(0).Recv(1, 1, 8)
	job.Rank(1).Compute(time.Second).Send(0, 0, 8)
	job.Rank(1).Send(0, 1, 8)
	ends := written(t, exporttest.Source(t, job.Finalize().Build(t)))["f"]
	if len(ends) != 2 || ends[0].Process != ends[1].Process || ends[0].Thread == ends[1].Thread {
		t.Errorf("the messages arrive at %+v", ends)
	}
}

func TestFunctionsLieBetweenTheCalls(t *testing.T) {
	var got []string
	for _, e := range written(t, exporttest.Source(t, exporttest.Sampled().Build(t)))["X"] {
		if e.Category == "function" {
			got = append(got, fmt.Sprintf("%s %.1f+%.1f %v", e.Name, e.At/1e6, *e.Duration/1e6, e.Args["file"]))
		}
	}
	slices.Sort(got)
	if want := []string{"fsync in libc 2.0+1.0 /scratch/out", "kernel 0.0+1.0 <nil>", "smooth 0.0+2.0 <nil>"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
