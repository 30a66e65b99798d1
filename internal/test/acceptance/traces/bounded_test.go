// Package traces_test proves what the commands make of bounded, old, damaged and hostile traces.
package traces_test

import (
	"encoding/json"
	"os"
	"testing"

	"mpitrace/internal/test/mpitest"
)

func TestHangIsExactThoughItsHistoryWasDropped(t *testing.T) {
	const bound, calls = 1 << 20, 4 * 1_000_000
	lib := mpitest.OpenMPI4
	app := lib.Compile(t, "internal/test/acceptance/traces/testdata/long_ago.c")
	run := lib.Mpirun(t, 2, app, "1000000").Traced(t, "--max-size", "1MiB", "--stall-after", "3s", "--kill-on-stall").Run(t).WantStatus(t, 124)

	report := run.Analyze(t).WantOutcome(t, "hung")
	report.WantFirst(t, "unmatched-message").WantText(t, "rank 1 sent tag 101", "rank 0 waits for tag 100", `"halo"`, "long_ago.c:16", "long_ago.c:17")
	if got := report.Function("MPI_Allreduce"); got.Calls != calls || got.Bytes != 4*calls {
		t.Errorf("want exact totals of %d calls, got %+v", calls, got)
	}
	var history struct {
		Cut  bool `json:"history_cut"`
		Held []struct{ From, To float64 }
	}
	mpitest.Must(t, json.Unmarshal([]byte(report.JSON), &history))
	if !history.Cut || len(history.Held) == 0 {
		t.Errorf("want the spans that are held, got %+v", history)
	}
	mpitest.Mpitrace(t, "analyze", run.Trace()).Run(t).WantOutput(t, "the history has gaps, and holds")

	const state = 32 << 10
	info, err := os.Stat(run.Trace())
	if mpitest.Must(t, err); info.Size() > bound+state {
		t.Errorf("the trace has %d bytes", info.Size())
	}
}
