package mpitest

import (
	"slices"
	"strings"
	"testing"
	"time"
)

func TestWhatACommandLeavesEndsWithTheTest(t *testing.T) {
	var run *Result
	t.Run("leaves a daemon", func(t *testing.T) {
		run = Command("sh", "-c", "setsid sleep 60 >/dev/null 2>&1 & exit 3").Run(t).WantStatus(t, 3)
		Eventually(t, 10*time.Second, "the daemon to be seen", func() bool { return len(run.PIDs()) == 1 })
	})
	if left := run.PIDs(); len(left) > 0 {
		t.Errorf("processes %v outlived their test", left)
	}
}

func TestUnprivilegedRanksReachEveryLabHost(t *testing.T) {
	lab := NewLab(t, 2, 1)
	for _, lib := range []*Library{OpenMPI4, MPICH5} {
		run := lab.Mpirun(t, lib, 2, "sh", "-c", `echo $(hostname) $(id -un) $(grep CapEff /proc/self/status)`).Unprivileged().OK(t)
		want := []string{"h1 nobody CapEff: 0000000000000000\n", "h2 nobody CapEff: 0000000000000000\n"}
		if got := slices.Sorted(strings.Lines(run.Stdout)); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", lib, got, want)
		}
	}
}
