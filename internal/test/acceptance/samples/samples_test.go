// Package samples checks the stacks that are sampled from real ranks. The programs measure their work
// in CPU time, so a loaded machine can lose samples but not move them.
package samples

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/internal/record/stacks/perf"
	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

var lib = mpitest.OpenMPI4

func hotSpots(t *testing.T, scenario string) mpitest.Cmd {
	t.Helper()
	needPerf(t)
	return lib.Mpirun(t, 1, lib.Compile(t, "testdata/programs/hot_spots.c", "-O2", "-fopenmp"), scenario)
}

func needPerf(t *testing.T) {
	t.Helper()
	err := perf.Check()
	mpitest.Need(t, err == nil, "%v", err)
}

// within returns the spots that have a function in their stack, and fails if there is none.
func within(t *testing.T, spots []mpitest.Spot, function string) []mpitest.Spot {
	t.Helper()
	found := slices.DeleteFunc(slices.Clone(spots), func(s mpitest.Spot) bool { return !s.Has(function) })
	if len(found) == 0 {
		t.Fatalf("no sample is in %s: %+v", function, spots)
	}
	return found
}

func timeOf(spots []mpitest.Spot, counts func(mpitest.Spot) bool) (sum time.Duration) {
	for _, s := range spots {
		if counts == nil || counts(s) {
			sum += s.Time
		}
	}
	return sum
}

func TestSamplesNameFunctionsCallersAndMPICalls(t *testing.T) {
	spots := mpitest.Spots(t, hotSpots(t, "").Traced(t).OK(t).Trace())
	heavy := within(t, spots, "heavy")
	light := timeOf(spots, func(s mpitest.Spot) bool { return s.Has("light") })
	if got := timeOf(heavy, nil); got < 2*light || got < 200*time.Millisecond {
		t.Errorf("heavy has %v of its 0.9 s, and light %v of its 0.1 s", got, light)
	}
	for _, s := range heavy {
		if s.In != 0 || s.Worker || !s.Has("main") {
			t.Errorf("a sample of heavy is %+v", s)
		}
	}
	if timeOf(heavy, func(s mpitest.Spot) bool { return filepath.Base(s.Frames[0].File) == "hot_spots.c" }) == 0 {
		t.Errorf("no sample of heavy has its line: %+v", heavy)
	}
	if cut := timeOf(within(t, spots, "large_frame"), func(s mpitest.Spot) bool { return s.Frames[len(s.Frames)-1].ID == 0 }); cut == 0 {
		t.Error("the stack through a frame of 1 MiB is not marked as cut")
	}
	if timeOf(within(t, spots, "reduce"), func(s mpitest.Spot) bool { return s.In.String() == "MPI_Allreduce" }) == 0 {
		t.Error("no sample is in MPI_Allreduce")
	}
}

func TestThreadsThatBeginLaterAreSampled(t *testing.T) {
	spots := within(t, mpitest.Spots(t, hotSpots(t, "threads").Traced(t).OK(t).Trace()), "share_of_thread")
	workers := timeOf(spots, func(s mpitest.Spot) bool { return s.Worker })
	if main := timeOf(spots, nil) - workers; workers < 200*time.Millisecond || main < 100*time.Millisecond {
		t.Errorf("the workers have %v of their 2 s, and the main thread %v of its 1 s", workers, main)
	}
}

func TestSamplesHavePythonFrames(t *testing.T) {
	needPerf(t)
	job := lib.Mpirun(t, 1, mpitest.NeedProgram(t, "/usr/bin/python3"), mpitest.Path("testdata/programs/hot_spots.py"))
	spots := mpitest.Spots(t, job.Traced(t, "--sample", "100").OK(t).Trace())
	inDigest := func(s mpitest.Spot) bool { return strings.Contains(s.Frames[0].Module, "libcrypto") }
	sure := func(s mpitest.Spot) bool { return inDigest(s) && !s.PythonLate }
	if timeOf(within(t, spots, "digest"), sure) == 0 {
		t.Errorf("no sample in a long native call is sure of its Python caller: %+v", spots)
	}
	if wrong := timeOf(within(t, spots, "interpret"), sure); wrong > 0 {
		t.Errorf("%v in the library is put under the wrong Python function", wrong)
	}
}

func TestAJobKeepsItsLockedMemoryAndItsOwnPerfEvents(t *testing.T) {
	job := hotSpots(t, "locked")
	job.User = "daemon" // the kernel counts by user, and other tests run as nobody
	run := job.Under("prlimit", "--memlock=4194304").Traced(t).OK(t)
	within(t, mpitest.Spots(t, run.Trace()), "heavy")
}

func TestPerfGivesWayToAJobsIOURing(t *testing.T) {
	job := hotSpots(t, "uring")
	job.User = "bin" // the kernel frees another test's io_uring a while after its end
	run := job.Under("prlimit", "--memlock=4194304").Traced(t).OK(t)
	mpitest.Need(t, strings.Contains(run.Stdout, "registered"), "the kernel offers no io_uring")
	recorded, err := trace.OpenState(run.Trace())
	mpitest.Must(t, err)
	defer recorded.Close()
	if p := recorded.Jobs[0].Hosts[0].Profile; p == nil || p.Method != trace.ByProc || !strings.Contains(p.Why, "io_uring") {
		t.Errorf("the profile is %+v", p)
	}
}

func TestSamplingCanBeTurnedOff(t *testing.T) {
	if spots := mpitest.Spots(t, hotSpots(t, "").With("MPITRACE_SAMPLE=0").Traced(t).OK(t).Trace()); len(spots) > 0 {
		t.Errorf("there are samples: %+v", spots)
	}
}
