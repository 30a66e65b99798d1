package record

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
)

const slurmConf = `ClusterName=lab
SlurmctldHost=h1
AuthType=auth/none
CredType=cred/none
ProctrackType=proctrack/linuxproc
SelectType=select/linear
SchedulerParameters=batch_sched_delay=0,sched_min_interval=0
SlurmdParameters=config_overrides
MailProg=/bin/true
KillWait=2
ReturnToService=2
StateSaveLocation=%[1]s/state
SlurmctldPidFile=%[1]s/slurmctld.pid
SlurmdSpoolDir=%[1]s/spool-%%n
SlurmdPidFile=%[1]s/%%n.pid
TmpFS=/dev/shm
NodeName=h[1-2] CPUs=2
PartitionName=all Nodes=ALL Default=YES
`

// A cluster is a real Slurm on two hosts of a lab.
type cluster struct {
	lab *mpitest.Lab
	env []string
}

func newCluster(t *testing.T) cluster {
	lab, dir := mpitest.NewLab(t, 2, 1), mpitest.Dir(t)
	conf := filepath.Join(dir, "slurm.conf")
	mpitest.Must(t, os.WriteFile(conf, fmt.Appendf(nil, slurmConf, dir), 0o644))
	// A lab's host has no cgroups mounted. Nothing here uses them, but slurmd insists on detecting a version.
	mpitest.Must(t, os.WriteFile(filepath.Join(dir, "cgroup.conf"), []byte("CgroupPlugin=cgroup/v1\n"), 0o644))
	c := cluster{lab, []string{
		"SLURM_CONF=" + conf, "PATH=" + filepath.Join(mpitest.Prefix(t), "bin") + ":" + os.Getenv("PATH"),
		"OMPI_MCA_pml=ob1", "OMPI_MCA_btl=tcp,self", "OMPI_MCA_btl_tcp_if_include=eth0", "OMPI_MCA_mpi_yield_when_idle=1",
		"OMPI_ALLOW_RUN_AS_ROOT=1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1", "UCX_TLS=self,sm",
	}}
	c.command(mpitest.NeedProgram(t, "slurmctld"), "-D").Within(5 * time.Minute).Start(t)
	for _, host := range []string{"h1", "h2"} {
		lab.Exec(host, mpitest.NeedProgram(t, "slurmd"), "-D").With(c.env...).Within(5 * time.Minute).Start(t)
	}
	mpitest.Eventually(t, 30*time.Second, "Slurm to start", func() bool {
		return c.command("sinfo", "-h", "-t", "idle", "-o", "%D %t").Run(t).Stdout == "2 idle\n"
	})
	return c
}

func (c cluster) command(args ...string) mpitest.Cmd { return c.lab.Exec("h1", args...).With(c.env...) }

func (c cluster) srun(args ...string) mpitest.Cmd {
	return c.command("srun", "--mpi=pmix", "-N", "2", "-n", "3").Arg(args...)
}

func TestSlurm(t *testing.T) {
	t.Parallel()
	c, lib := newCluster(t), mpitest.OpenMPI4
	app := lib.Compile(t, rounds)

	t.Run("srun with PMIx", func(t *testing.T) {
		wantRounds(t, c.srun(app, "10").Traced(t).OK(t).WantOutput(t, "3 ranks on 2 hosts").Analyze(t), 3, 10)
	})
	t.Run("srun with PMI-2, exporting nothing", func(t *testing.T) {
		job := c.command("srun", "--mpi=pmi2", "-N", "1", "-n", "2", mpitest.MPICH4.Compile(t, rounds), "10")
		wantRounds(t, job.With("SLURM_EXPORT_ENV=NONE").Traced(t).OK(t).Analyze(t), 2, 10)
	})
	t.Run("mpirun in an allocation", func(t *testing.T) {
		job := mpitest.Command("mpirun.openmpi", "-n", "3", "--bind-to", "none", app, "10").Traced(t)
		wantRounds(t, c.command("salloc", "-N", "2", "-n", "3").Arg(job.Args...).OK(t).WantOutput(t, "on 2 hosts").Analyze(t), 3, 10)
	})
	t.Run("exec", func(t *testing.T) {
		run := c.srun("mpitrace", "exec", "--", app, "10").OK(t).WantOutput(t, "3 ranks on 2 hosts")
		wantRounds(t, run.Analyze(t), 3, 10)
		wantFiles(t, run.Dir, "run.trace")
	})
	t.Run("kill on stall", func(t *testing.T) {
		wantStuckBroadcast(t, c.srun(lib.Compile(t, stuck)).Traced(t, killOnStall...).Run(t).WantStatus(t, 124).Analyze(t))
	})
	t.Run("kill on stall under exec", func(t *testing.T) {
		run := c.srun("mpitrace", "exec").Arg(killOnStall...).Arg("--", lib.Compile(t, stuck)).Run(t).WantOutput(t, "150 MiB")
		wantStuckBroadcast(t, run.Analyze(t))
	})
	t.Run("scancel of the example script", func(t *testing.T) {
		submit := c.command("sbatch", "--parsable", "-N", "2", "--ntasks-per-node=1", mpitest.Path("examples/job.sbatch"), "--mpi=pmix", app).OK(t)
		id := strings.TrimSpace(submit.Stdout)
		mpitest.Eventually(t, time.Minute, "the job to run", func() bool {
			log, _ := os.ReadFile(filepath.Join(submit.Dir, "slurm-"+id+".out"))
			return strings.Contains(string(log), "running")
		})
		path := filepath.Join(submit.Dir, "solver-"+id+".trace")
		mpitest.Eventually(t, time.Minute, "calls in the trace", func() bool { return mpitest.Analyze(t, path).Calls > 20 })
		c.command("scancel", id).OK(t)
		mpitest.Eventually(t, time.Minute, "the job to end", func() bool { return c.command("squeue", "-h").OK(t).Stdout == "" })
		wantNothingLeft(t, submit.Process)
		if r := mpitest.Analyze(t, path).WantOutcome(t, "failed"); r.Ranks != 2 {
			t.Errorf("want 2 ranks in %v", r)
		}
	})
}
