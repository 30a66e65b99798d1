package faults

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"mpitrace/internal/record/stacks/perf"
	"mpitrace/internal/test/mpitest"
	"mpitrace/trace/layout"
)

func TestASuccessorSamplesOnAndTheEarlierSamplesStay(t *testing.T) {
	err := perf.Check()
	mpitest.Need(t, err == nil, "%v", err)
	sampled := func(path, function string) bool {
		return slices.ContainsFunc(mpitest.Spots(t, path), func(s mpitest.Spot) bool { return s.Has(function) })
	}
	lib := mpitest.OpenMPI4
	job := lib.Mpirun(t, 2, lib.Compile(t, "testdata/programs/hot_spots.c", "-O2", "-fopenmp"), "pause").Traced(t).Start(t)
	job.WaitFor(t, "halfway")
	awaitStandby(t, job) // so there is a part
	mpitest.Eventually(t, time.Minute, "heavy to be saved", func() bool { return sampled(job.Trace()+layout.Suffix, "heavy") })
	replaceAgent(t, job)
	mpitest.Must(t, os.WriteFile(filepath.Join(job.Dir, "go"), nil, 0o644))
	if path := job.Wait(t).WantStatus(t, 0).Trace(); !sampled(path, "heavy") || !sampled(path, "reduce") {
		t.Errorf("want samples of heavy and of reduce, got %+v", mpitest.Spots(t, path))
	}
}
