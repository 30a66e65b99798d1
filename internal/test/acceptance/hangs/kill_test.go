package hangs

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/mpitest"
)

const (
	serialIO = "internal/test/acceptance/hangs/testdata/serial_io.c"
	knot     = "internal/test/acceptance/hangs/testdata/knot.c"
)

var killOnStall = []string{"--stall-after", "2s", "--kill-on-stall"}

func serial(t *testing.T, mode string) mpitest.Cmd {
	lib := mpitest.OpenMPI4
	return lib.Mpirun(t, 2, lib.Compile(t, serialIO), mode).Traced(t, killOnStall...)
}

func TestBulkFileIOIsProgress(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"write", "pwrite", "read", "pread", "mmap", "table", "child", "pieces"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			job := serial(t, mode)
			if mode != "pieces" {
				// There, as on a network file system, the counters of blocks stay still.
				dir, err := os.MkdirTemp("/dev/shm", "mpitest")
				mpitest.Must(t, err)
				t.Cleanup(func() { _ = os.RemoveAll(dir) })
				job = job.In(dir)
			}
			if run := job.OK(t); strings.Contains(run.Stderr, "no progress") {
				t.Errorf("a stall is reported: %v", run)
			}
		})
	}
}

func TestLoggingAndPollingAreNoProgress(t *testing.T) {
	t.Parallel()
	for _, mode := range []string{"loop-file", "loop-stdout", "loop-pipe", "loop-fsync", "loop-poll", "loop-command"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			serial(t, mode).Run(t).WantStatus(t, 124).Analyze(t).WantOutcome(t, "hung")
		})
	}
}

// wantJobs compares how the jobs of a trace ended, in any order.
func wantJobs(t *testing.T, run *mpitest.Result, want ...string) {
	t.Helper()
	var analysis struct{ Jobs []report.JobOutcome }
	mpitest.Must(t, json.Unmarshal([]byte(run.Analyze(t).JSON), &analysis))
	var got []string
	for _, job := range analysis.Jobs {
		got = append(got, fmt.Sprint(job.Outcome, " ", job.KilledOnStall))
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		t.Errorf("the jobs ended as %q, want %q: %v", got, want, run)
	}
}

// A healthy job runs all the while that a job and then a singleton stall and are ended.
func TestOnlyTheStalledJobIsEnded(t *testing.T) {
	t.Parallel()
	const script = `app=$1; shift; "$@" "$app" stop & "$@" "$app"; "$app"; touch stop; wait $! && echo healthy job succeeded`
	for _, lib := range mpitest.Libraries {
		t.Run(lib.Name, func(t *testing.T) {
			t.Parallel()
			job := lib.Mpirun(t, 2).Under("bash", "-c", script, "script", lib.Compile(t, knot))
			run := job.Traced(t, killOnStall...).Run(t).WantStatus(t, 124).WantOutput(t, "healthy job succeeded")
			wantJobs(t, run, "completed false", "hung true", "hung true")
		})
	}
}

// No rank runs where the watcher does, and it can't tell which of two launchers is the stalled job's.
func TestAgentsEndTheRanksOfAnUnknownLauncher(t *testing.T) {
	t.Parallel()
	lab, lib := mpitest.NewLab(t, 3, 1), mpitest.OpenMPI4
	job := lab.Mpirun(t, lib, 2).With("LAB_HOSTS=h2,h3")
	script := filepath.Join(mpitest.Dir(t), "jobs.sh")
	mpitest.Must(t, os.WriteFile(script, []byte(`"$@" stop & "$@"; touch stop; wait $! && echo healthy job succeeded`), 0o644))
	job = job.Arg(lib.Compile(t, knot)).Under("bash", script)
	wantJobs(t, job.Traced(t, killOnStall...).Run(t).WantStatus(t, 124).WantOutput(t, "healthy job succeeded"), "completed false", "hung true")
}
