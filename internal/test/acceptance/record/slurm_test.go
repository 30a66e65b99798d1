package record

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
)

func TestSlurm(t *testing.T) {
	t.Parallel()
	c, lib := mpitest.NewSlurm(t), mpitest.OpenMPI4
	app := lib.Compile(t, rounds)

	t.Run("srun with PMIx", func(t *testing.T) {
		wantRounds(t, c.Srun(app, "10").Traced(t).OK(t).WantOutput(t, "3 ranks on 2 hosts").Analyze(t), 3, 10)
	})
	t.Run("srun with PMI-2, exporting nothing", func(t *testing.T) {
		job := c.Command("srun", "--mpi=pmi2", "-N", "1", "-n", "2", mpitest.MPICH4.Compile(t, rounds), "10")
		wantRounds(t, job.With("SLURM_EXPORT_ENV=NONE").Traced(t).OK(t).Analyze(t), 2, 10)
	})
	t.Run("mpirun in an allocation", func(t *testing.T) {
		job := mpitest.Command("mpirun.openmpi", "-n", "3", "--bind-to", "none", app, "10").Traced(t)
		wantRounds(t, c.Command("salloc", "-N", "2", "-n", "3").Arg(job.Args...).OK(t).WantOutput(t, "on 2 hosts").Analyze(t), 3, 10)
	})
	t.Run("exec", func(t *testing.T) {
		run := c.Srun("mpitrace", "exec", "--", app, "10").OK(t).WantOutput(t, "3 ranks on 2 hosts")
		wantRounds(t, run.Analyze(t), 3, 10)
		wantFiles(t, run.Dir, "run.trace")
	})
	t.Run("kill on stall", func(t *testing.T) {
		wantStuckBroadcast(t, c.Srun(lib.Compile(t, stuck)).Traced(t, killOnStall...).Run(t).WantStatus(t, 124).Analyze(t))
	})
	t.Run("kill on stall under exec", func(t *testing.T) {
		run := c.Srun("mpitrace", "exec").Arg(killOnStall...).Arg("--", lib.Compile(t, stuck)).Run(t).WantOutput(t, "150 MiB")
		wantStuckBroadcast(t, run.Analyze(t))
	})
	t.Run("scancel of the example script", func(t *testing.T) {
		submit := c.Command("sbatch", "--parsable", "-N", "2", "--ntasks-per-node=1", mpitest.Path("examples/job.sbatch"), "--mpi=pmix", app).OK(t)
		id := strings.TrimSpace(submit.Stdout)
		mpitest.Eventually(t, time.Minute, "the job to run", func() bool {
			log, _ := os.ReadFile(filepath.Join(submit.Dir, "slurm-"+id+".out"))
			return strings.Contains(string(log), "running")
		})
		path := filepath.Join(submit.Dir, "solver-"+id+".trace")
		mpitest.Eventually(t, time.Minute, "calls in the trace", func() bool { return mpitest.Analyze(t, path).Calls > 20 })
		c.Command("scancel", id).OK(t)
		mpitest.Eventually(t, time.Minute, "the job to end", func() bool { return c.Command("squeue", "-h").OK(t).Stdout == "" })
		wantNothingLeft(t, submit.Process)
		if r := mpitest.Analyze(t, path).WantOutcome(t, "failed"); r.Ranks != 2 {
			t.Errorf("want 2 ranks in %v", r)
		}
	})
}
