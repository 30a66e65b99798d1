package deaths_test

import (
	"testing"

	"mpitrace/internal/test/deaths"
	"mpitrace/internal/test/mpitest"
)

// The guest has an old kernel, Yama, and cgroups that tests may limit. One boot serves all cases.
func TestInTheGuest(t *testing.T) {
	lastRankDies := func(way string, lib *mpitest.Library, ranks int) deaths.Death {
		return deaths.Death{Way: deaths.Named(way), Library: lib, Ranks: ranks, Rank: ranks - 1, Step: 4}
	}
	crash := lastRankDies("null", mpitest.MPICH4, 2)
	memory := lastRankDies("memory", mpitest.MPICH4, 2)
	kill := lastRankDies("sigkill", mpitest.OpenMPI4, 2)
	lastTask := lastRankDies("null", mpitest.MPICH4, 1)

	guest := mpitest.NewGuest(t)
	crashJob, memoryJob, killJob := crash.AddTo(t, guest), memory.AddTo(t, guest), kill.AddTo(t, guest)
	guest.StartSlurm(t)
	srun := mpitest.Command("srun", "--mpi=pmi2", "-n", "1").Arg(lastTask.Program(t)...).With("UCX_TLS=self,sm")
	slurmJob := guest.Add(srun.Traced(t), 0)
	guest.AddSwapAndQuotas()
	heldBack := mpitest.Command(mpitest.MPICH4.Compile(t, "internal/test/acceptance/deaths/testdata/held_back.c")).With("UCX_TLS=self")
	throttledJob, swappingJob := guest.Add(heldBack.Arg("25000").Traced(t), 0), guest.Add(heldBack.Traced(t), 0)
	t.Log(guest.Run(t).Stdout)

	judge := func(t *testing.T, d deaths.Death, job mpitest.GuestJob, phrases ...string) *mpitest.Report {
		t.Log(job.Output(t))
		report := wantRight(t, d, mpitest.Analyze(t, job.Trace()))
		report.Findings[0].WantText(t, phrases...)
		return report
	}
	t.Run("crash", func(t *testing.T) { judge(t, crash, crashJob, "SIGSEGV", "die (die.c:") })
	t.Run("out of memory", func(t *testing.T) { judge(t, memory, memoryJob, "256 MiB") })
	t.Run("kill", func(t *testing.T) { judge(t, kill, killJob, "SIGKILL") })
	for phrase, job := range map[string]mpitest.GuestJob{"CPU quota throttles": throttledJob, "swapping slows": swappingJob} {
		t.Run(phrase, func(t *testing.T) {
			t.Log(job.Output(t))
			mpitest.Analyze(t, job.Trace()).Want(t, "slow-host").WantCulprits(t, 0).WantText(t, phrase, "guest")
		})
	}
	t.Run("Slurm kills the agent with the last task", func(t *testing.T) {
		// No source line is required: an emulated agent may not find it in the time that a rank waits.
		report := judge(t, lastTask, slurmJob, "SIGSEGV")
		if calls := report.Function("MPI_Allreduce").Calls; calls != uint64(lastTask.Step+1) {
			t.Errorf("%d calls of MPI_Allreduce were kept", calls)
		}
	})
}
