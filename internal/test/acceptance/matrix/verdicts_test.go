package matrix

import (
	"testing"

	"mpitrace/internal/test/mpitest"
)

func TestACollectiveThatFailsOnOneRankIsNoMismatch(t *testing.T) {
	t.Parallel()
	lib := mpitest.MPICH4
	run := lib.Mpirun(t, 2, lib.Compile(t, programs+"write_fails_on_one.c")).Traced(t).OK(t)
	run.WantOutput(t, "rank 1 could not write").Analyze(t).WantFirst(t, "rejected-call").WantCulprits(t, 1)
}

func TestAPartitionThatIsNeverReadyIsNamed(t *testing.T) {
	t.Parallel()
	lib := mpitest.MPICH4
	run := lib.Mpirun(t, 2, lib.Compile(t, programs+"missing_pready.c")).Traced(t, "--stall-after", "1s", "--kill-on-stall").Run(t)
	run.WantStatus(t, 124).WantOutput(t, "partition 3 ready", "missing_pready.c:16").Analyze(t).WantFirst(t, "deadlock").WantCulprits(t, 0)
}

func TestPartitionsAreFollowedThroughRangesListsAndRestarts(t *testing.T) {
	t.Parallel()
	lib := mpitest.MPICH4
	program := lib.Compile(t, programs+"unready_in_later_round.c")
	run := lib.Mpirun(t, 2, program).Traced(t, "--stall-after", "1s", "--kill-on-stall").Run(t)
	run.WantStatus(t, 124).WantOutput(t, "partition 2 ready").Analyze(t).WantFirst(t, "deadlock").WantCulprits(t, 0)
	lib.Mpirun(t, 2, program, "healthy").Traced(t).OK(t).Analyze(t).WantOutcome(t, "completed")
}

func TestACallFromAWorkerNeedsMoreThanFunneled(t *testing.T) {
	t.Parallel()
	for _, lib := range []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4} {
		t.Run(lib.Name, func(t *testing.T) {
			program := lib.Compile(t, programs+"thread_level.c", "-pthread")
			analyze := func(args ...string) *mpitest.Report {
				return lib.Mpirun(t, 2, program).Arg(args...).Traced(t).OK(t).Analyze(t)
			}
			analyze("funneled").Want(t, "thread-misuse").WantCulprits(t, 0, 1).WantText(t, "thread_level.c:14")
			analyze("funneled", "only-asks").WantNone(t, "thread-misuse")
			analyze("serialized").WantNone(t, "thread-misuse")
		})
	}
}
