package launch

import (
	"os"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"mpitrace/shim/config"
)

func TestAVerdictIsToldOnceThoughATellerFails(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		recording, times := config.Recording{Run: "1", Output: filepath.Join(t.TempDir(), "job.trace")}, 0
		tell := func() bool { times++; return true }
		go tellOnce(recording, func() bool { time.Sleep(tellingWait / 2); return false })
		synctest.Wait()
		if first, second := tellOnce(recording, tell), tellOnce(recording, tell); !first || !second || times != 1 {
			t.Errorf("it was told %d times", times)
		}
		if err := os.Truncate(tellingMark(recording), 0); err != nil || tellOnce(recording, tell) {
			t.Errorf("a teller that was killed counts as having told, or %v", err)
		}
	})
}

func TestARequeuedStepIsAnotherRun(t *testing.T) {
	t.Setenv("SLURM_JOB_ID", "41")
	t.Setenv("SLURM_STEP_ID", "0")
	// Not every rank of another launcher has Slurm's variables.
	for job, differs := range map[string]bool{"41.0": true, "slurm.pmix.41.0": true, "prterun-n1-7@1": false} {
		t.Setenv("SLURM_RESTART_COUNT", "")
		first := runOf(job)
		t.Setenv("SLURM_RESTART_COUNT", "1")
		if second := runOf(job); (second != first) != differs {
			t.Errorf("%s is run %s, and then %s", job, first, second)
		}
	}
}
