package slow

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

func TestRanksThatTakeTurnsAtTheHeavyShare(t *testing.T) {
	job := run(t, mpitest.OpenMPI4, 2, "internal/test/acceptance/slow/testdata/alternating_imbalance.c")
	analysis := job.Analyze(t).WantHealthy(t, mpitest.UnderLoad()...)
	if code := timelineOf(t, analysis).Codes[0]; code.Inside || !strings.Contains(code.Site, "alternating_imbalance.c:17") {
		t.Errorf("most waiting is charged to %+v", code)
	}
	opened, err := trace.Open(job.Trace())
	mpitest.Must(t, err)
	defer func() { mpitest.Must(t, opened.Close()) }()
	for r := range opened.Jobs[0].Ranks {
		if r.Process.RunDelay > 300*time.Millisecond {
			t.Logf("rank %d lacked a core for %v, which the report rightly puts first", r.Rank, r.Process.RunDelay)
			return
		}
	}
	f := analysis.WantFirst(t, "load-imbalance")
	// A function is named only as far as the samples support, and their rate adapts to the machine.
	var parsed struct{ Sampling struct{ Samples int } }
	mpitest.Must(t, json.Unmarshal([]byte(analysis.JSON), &parsed))
	if t.Logf("%d samples", parsed.Sampling.Samples); parsed.Sampling.Samples >= 400 {
		f.WantText(t, "push_particles")
	}
}
