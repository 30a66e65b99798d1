package stacks_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

const waiting = "testdata/programs/waiting.c"

// callersOf names the program's functions on the stack of a rank's only thread. An arrow follows
// the frames inside MPI, unless the rank polls, and so may be on its way to a call.
func callersOf(job *trace.Job, rank int32) string {
	r := job.Rank(rank)
	if r == nil || len(r.Threads) != 1 || len(r.Process.Tasks) != 1 || r.Process.Tasks[0].NoStack != "" {
		return fmt.Sprintf("no whole stack in %+v", r)
	}
	var callers []string
	task := r.Process.Tasks[0]
	for i, id := range task.Stack {
		site := job.Site(id)
		if i == task.MPIFrames && len(r.Threads[0].Polling) == 0 {
			callers = append(callers, "←")
		}
		module := filepath.Base(site.Module)
		if filepath.Base(site.File) == "waiting.c" {
			callers = append(callers, site.Function)
		} else if strings.HasPrefix(module, "libmpitrace") || len(callers) > 0 && !slices.Contains(callers, "main") {
			callers = append(callers, module)
		}
	}
	return strings.Join(callers, " ")
}

// wantCallers kills a job once it has saved the stacks that are wanted of ranks 1 and up.
func wantCallers(t *testing.T, job mpitest.Cmd, stallAfter string, want ...string) {
	t.Helper()
	running := job.Traced(t, "--stall-after", stallAfter).Start(t)
	defer running.KillAll()
	got := make([]string, len(want))
	for deadline := time.Now().Add(40 * time.Second); !slices.Equal(got, want); time.Sleep(50 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("got %q, want %q", got, want)
		}
		if saved, err := trace.OpenState(running.Trace() + layout.Suffix); err == nil && saved.Close() == nil && len(saved.Jobs) > 0 {
			for i := range got {
				got[i] = callersOf(saved.Jobs[0], int32(i+1))
			}
		}
	}
}

func TestStacksInsideMPI(t *testing.T) {
	for _, lib := range mpitest.Libraries {
		t.Run(lib.Name, func(t *testing.T) {
			job := lib.Mpirun(t, 4, lib.Compile(t, waiting, "-O2"), "600")
			wantCallers(t, job, "1s", "← receive main", "keep_testing main", "← finish main")
		})
	}
}

func TestStacksInsideMPIInit(t *testing.T) {
	for _, lib := range []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4} {
		wantCallers(t, lib.Mpirun(t, 2, lib.Compile(t, waiting, "-O0"), "600", "init"), "1s", "← start main")
	}
}

// A time limit may end a job long before it counts as stalled.
func TestStacksAreSavedBeforeTheThreshold(t *testing.T) {
	lib := mpitest.MPICH4
	wantCallers(t, lib.Mpirun(t, 2, lib.Compile(t, waiting, "-O2"), "600"), "1h", "← receive main")
}

// Each rank is looked at again as its quiet doubles.
func TestRanksInsideMPIBehaveAsBefore(t *testing.T) {
	for _, lib := range []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4} {
		run := lib.Mpirun(t, 4, lib.Compile(t, waiting, "-O0"), "2").Traced(t, "--stall-after", "1s").OK(t)
		run.Analyze(t).WantHealthy(t, mpitest.UnderLoad()...)
	}
}
