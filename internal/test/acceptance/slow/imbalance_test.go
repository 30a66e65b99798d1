package slow

import (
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
	analysis.WantFirst(t, "load-imbalance").WantText(t, "push_particles")
}
