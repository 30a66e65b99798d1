package record

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

func waits(t *testing.T, ranks int, args ...string) mpitest.Cmd {
	lib := mpitest.OpenMPI4
	return lib.Mpirun(t, ranks, lib.Compile(t, programs+"waits.c")).Arg(args...)
}

func TestRepeatedStallsBackOff(t *testing.T) {
	t.Parallel()
	job := waits(t, 2, "phases", "held", "0", "1.8", "1.8").Traced(t, "--stall-after", "1s").Start(t)
	job.WaitFor(t, "STALLED")
	mpitest.Must(t, os.WriteFile(filepath.Join(job.Dir, "stop"), nil, 0o644))
	run := job.Wait(t).WantStatus(t, 0)
	if strings.Count(run.Stderr, "STALLED") != 1 || strings.Count(run.Stderr, "no progress for") > 2 {
		t.Errorf("want one verdict, and at most one reminder: %v", run)
	}
	run.WantOutput(t, "the stall has ended").Analyze(t).WantHealthy(t, mpitest.UnderLoad()...)
}

func TestComputingIsNoStall(t *testing.T) {
	t.Parallel()
	if run := waits(t, 2, "compute", "2.5").Traced(t, killOnStall...).OK(t); strings.Contains(run.Stderr, "no progress") {
		t.Errorf("a stall is reported: %v", run)
	}
}

func TestDeadlockIsReportedWhileOthersRun(t *testing.T) {
	t.Parallel()
	job := waits(t, 4, "knot").Traced(t, "--stall-after", "2s", "--kill-on-stall").Start(t)
	job.WaitFor(t, "though others still run")
	job.WaitFor(t, "[deadlock]")
	if strings.Contains(job.Output(), "ending the job") {
		t.Fatalf("ranks that make progress are killed: %v", job.Wait(t))
	}
	mpitest.Mpitrace(t, "merge", "-o", "early.trace", "run.trace").In(job.Dir).OK(t).WantOutput(t, "the job still runs")
	mpitest.Must(t, os.WriteFile(filepath.Join(job.Dir, "stop"), nil, 0o644))
	job.Wait(t).WantStatus(t, 124).Analyze(t).WantFirst(t, "deadlock").WantCulprits(t, 0, 1)
}

func TestStallInStartUp(t *testing.T) {
	t.Parallel()
	run := waits(t, 2, "late-start").Traced(t, killOnStall...).Run(t).WantStatus(t, 124).WantOutput(t, "MPI_Init", "rank 1")
	wantNothingLeft(t, run.Process)
}

func TestRanksThatCannotBeSeenAreSpared(t *testing.T) {
	t.Parallel()
	lab, lib := mpitest.NewLab(t, 2, 1), mpitest.OpenMPI4
	job := lab.Mpirun(t, lib, 2, lib.Compile(t, stuck)).Traced(t, "--stall-after", "3s", "--kill-on-stall", "--parts-dir", "/dev/shm/local").Start(t)
	job.WaitFor(t, "spares the job, because 1 rank can't be seen")
	mpitest.Must(t, os.WriteFile(filepath.Join(job.Dir, "restart.dat"), nil, 0o644))
	job.Wait(t).WantStatus(t, 0)
}

func TestBoundedHistoryElsewhere(t *testing.T) {
	t.Parallel()
	const n, bound = 1000000, 128 << 10
	lib, elsewhere := mpitest.OpenMPI4, mpitest.Dir(t)
	run := lib.Mpirun(t, 1, lib.Compile(t, rounds), strconv.Itoa(n)).Traced(t, "--max-size", "128k", "--parts-dir", elsewhere).OK(t)
	info, err := os.Stat(run.Trace())
	mpitest.Must(t, err)
	if sums := run.Analyze(t).Function("MPI_Allreduce"); sums.Calls != n || info.Size() > bound+bound/4 {
		t.Errorf("a trace of %d bytes has %+v, want %d calls in about %d", info.Size(), sums, n, bound)
	}
	wantFiles(t, run.Dir, "run.trace")
	wantFiles(t, elsewhere)
}
