// Package children_test proves verdicts on ranks that wait for child processes or spawned workers.
package children_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

var lib = mpitest.OpenMPI4

// lineOf returns "file:line" for some text in a Python program, to which Compile adds a first line.
func lineOf(t *testing.T, name, part string) string {
	t.Helper()
	text, err := os.ReadFile(mpitest.Path("testdata/programs/" + name + ".py"))
	mpitest.Must(t, err)
	before, _, _ := strings.Cut(string(text), part)
	return fmt.Sprintf("(%s:%d)", name, strings.Count(before, "\n")+2)
}

func TestARankThatWaitsForAChild(t *testing.T) {
	for way, phrases := range map[string][]string{
		"system":      {"It waits for sleep (process", "sleeping"},
		"popen":       {"It waits for sleep (process", "cat (process"},
		"communicate": {"It waits for sleep (process"},
		"full":        {"It waits for yes (process", "filled a pipe"},
		"pool":        {"It waits for python", "sleeping, at convert " + lineOf(t, "children", "# the child hangs"), lineOf(t, "children", "fork.Pool")},
		"dead":        {"Its child", "is dead, killed by SIGKILL"},
	} {
		t.Run(way, func(t *testing.T) {
			t.Parallel()
			job := lib.Mpirun(t, 2, lib.Compile(t, "testdata/programs/children.py"), way)
			run := job.Traced(t, "--stall-after", "2s", "--kill-on-stall").Run(t).WantStatus(t, 124)
			run.Analyze(t).WantFirst(t, "rank-outside-mpi").WantCulprits(t, 1).WantText(t, phrases...)
			if dump := mpitest.Mpitrace(t, "dump", run.Trace()).OK(t).Stdout; strings.Contains(dump, "4000+321") {
				t.Error("the trace holds a child's arguments")
			}
		})
	}
}

func pool(t *testing.T, args ...string) mpitest.Cmd {
	t.Helper()
	job := lib.Mpirun(t, 1, lib.Compile(t, "testdata/programs/pool.py")).Arg(args...)
	return job.Traced(t, "--stall-after", "5s", "--kill-on-stall")
}

func TestAPoolWhoseWorkerHangs(t *testing.T) {
	for _, workers := range []string{"1", "2"} {
		t.Run(workers, func(t *testing.T) {
			t.Parallel()
			line := lineOf(t, "pool", "# the worker hangs")
			run := pool(t, workers, "hang").Run(t).WantStatus(t, 124).WantOutput(t, "of the spawned job", line)
			run.Analyze(t).WantOutcome(t, "hung").WantFirst(t, "rank-outside-mpi").WantText(t, "of the spawned job", "work "+line)
		})
	}
}

func TestAnIdlePoolBesideABusyParentIsSpared(t *testing.T) {
	job := pool(t, "1", "idle").Start(t)
	job.WaitFor(t, "spares the job")
	mpitest.Must(t, os.WriteFile(filepath.Join(job.Dir, "go"), nil, 0o644))
	job.Wait(t).WantStatus(t, 0).WantOutput(t, "total 15", "of the parent job")
}
