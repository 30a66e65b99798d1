package main

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"mpitrace/internal/test/mpitest"
)

func benchDelays(b *bench) {
	benchVerdictDelay(b)
	benchLossAtAKill(b)
}

func benchVerdictDelay(b *bench) {
	const threshold = 3 * time.Second
	lib := mpitest.OpenMPI4
	job := lib.Mpirun(b, 2, lib.Compile(b, "testdata/cases/send_past_eager.c"))
	run := job.Traced(b, "--stall-after", threshold.String(), "--kill-on-stall").Run(b)
	delay := quietAtVerdict(b, run) - threshold
	b.row(delay <= 2*time.Second, "verdict", "within 2 s of --stall-after", "%v", delay)
}

func quietAtVerdict(b *bench, run *mpitest.Result) time.Duration {
	found := regexp.MustCompile(`no progress for (\S+)`).FindStringSubmatch(run.Stderr)
	if found == nil {
		b.Fatalf("no verdict from %v", run)
	}
	quiet, err := time.ParseDuration(found[1])
	mpitest.Must(b, err)
	return quiet
}

func benchLossAtAKill(b *bench) {
	const kills = 10
	lib := mpitest.MPICH4
	cmd := lib.Mpirun(b, 1, lib.Compile(b, "testdata/programs/diary.c")).Traced(b)
	var worst time.Duration
	for i := range kills {
		job := cmd.Start(b)
		time.Sleep(2*time.Second + time.Duration(i)*time.Second/kills)
		job.KillAll()
		diary, err := os.ReadFile(filepath.Join(job.Dir, "diary.0"))
		mpitest.Must(b, err)
		times := strings.Fields(string(diary))
		held := min(int(job.Analyze(b).Function("MPI_Barrier").Calls), len(times))
		if held == 0 {
			b.Fatalf("the trace has no call:\n%s", job.Output())
		}
		var kept, last time.Duration
		_, err = fmt.Sscan(times[held-1]+" "+times[len(times)-1], &kept, &last)
		mpitest.Must(b, err)
		worst = max(worst, last-kept)
	}
	b.row(worst <= time.Second, "calls lost to SIGKILL", "at most the last second", "%v, the worst of %d", worst.Round(time.Millisecond), kills)
}
