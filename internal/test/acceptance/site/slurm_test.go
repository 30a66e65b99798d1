package site

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
)

const (
	srun          = "srun --mpi=pmix "
	mpirun        = "mpirun.openmpi --bind-to none "
	roundsOfThree = "running\n10 rounds on 3 ranks, 0 wrong\n"
)

type batchJob struct{ id, dir string }

// sbatch submits a script for 3 ranks on 2 hosts.
func sbatch(t *testing.T, c mpitest.Slurm, in installation, lines ...string) batchJob {
	t.Helper()
	script := filepath.Join(mpitest.Dir(t), "job.sh")
	write(t, script, "#!/bin/bash\n"+strings.Join(lines, "\n")+"\necho end\n")
	submit := c.Command("sbatch", "--parsable", "-N", "2", "-n", "3", "--time=2", "-o", "log", script).With(in.env()...).OK(t)
	return batchJob{strings.TrimSpace(submit.Stdout), submit.Dir}
}

// await returns the job's log once it has a text.
func (j batchJob) await(t *testing.T, text string) (log string) {
	t.Helper()
	defer func() {
		if !strings.Contains(log, text) {
			t.Logf("the log is:\n%s", log)
		}
	}()
	mpitest.Eventually(t, time.Minute, fmt.Sprintf("%q in the log", text), func() bool {
		data, _ := os.ReadFile(filepath.Join(j.dir, "log"))
		log = string(data)
		return strings.Contains(log, text)
	})
	return log
}

// Slurm says this when a step begins before the daemons of an earlier mpirun have left.
var stepWaited = regexp.MustCompile(`(?m)^srun: (Job \d+ step creation .*|Step created for .*)\n`)

func (j batchJob) wantLog(t *testing.T, want string) {
	t.Helper()
	if log := stepWaited.ReplaceAllString(j.await(t, "end\n"), ""); log != want+"end\n" {
		t.Errorf("the log is:\n%s\nwant:\n%send", log, want)
	}
}

func TestTaskProlog(t *testing.T) {
	t.Parallel()
	in, lib := install(t, withSpool+"kill-on-stall = on\non-stall = scancel $SLURM_JOB_ID\n"), mpitest.OpenMPI4
	c, app := mpitest.NewSlurm(t, "TaskProlog="+in.path("share/mpitrace/task-prolog.sh")), lib.Compile(t, rounds)+" 10"

	t.Run("healthy, without MPI, and opted out", func(t *testing.T) {
		job := sbatch(t, c, in, srun+app, mpirun+app, "srun echo plain", "MPITRACE_ENABLED=off "+srun+app)
		job.wantLog(t, roundsOfThree+roundsOfThree+"plain\nplain\nplain\n"+roundsOfThree)
		in.wantCompleted(t, job.id, 2, 3)
	})
	t.Run("wrapped", func(t *testing.T) {
		job := sbatch(t, c, in, "mpitrace -- "+srun+app)
		job.await(t, "end\n")
		mpitest.Analyze(t, filepath.Join(job.dir, "run.trace")).WantOutcome(t, "completed")
		in.wantCompleted(t, job.id, 0, 0)
	})
	for name, launcher := range map[string]string{"srun": srun, "mpirun": mpirun} {
		t.Run("hung under "+name, func(t *testing.T) {
			job := sbatch(t, c, in, "MPITRACE_STALL_AFTER=1s "+launcher+lib.Compile(t, stuck), `echo "status $?"`)
			job.await(t, "150 MiB") // on a busy machine, the start-up may be told as a stall first
			job.await(t, in.traces(job.id)[0]+"'\n")
			// The site's file has asked in vain for the job's end.
			write(t, filepath.Join(job.dir, "restart.dat"), "")
			job.await(t, "status 0\nend\n")
		})
	}
}

func TestModule(t *testing.T) {
	t.Parallel()
	in, c := install(t, withSpool), mpitest.NewSlurm(t)
	app, linked := mpitest.OpenMPI4.Compile(t, rounds)+" 10", mpitest.Dir(t)
	mpitest.Must(t, os.Mkdir(filepath.Join(linked, "mpitrace"), 0o755))
	mpitest.Must(t, os.Symlink(in.path("share/mpitrace/modulefiles/mpitrace"), filepath.Join(linked, "mpitrace/2")))
	for _, tool := range []struct{ name, init, launcher string }{
		{"Environment Modules", "modules/init/bash", srun},
		{"Lmod", "lmod/lmod/lmod/init/bash", mpirun},
	} {
		t.Run(tool.name, func(t *testing.T) {
			_, err := os.Stat(mpitest.Tool(tool.init))
			mpitest.Need(t, err == nil, "%s is not installed (see scripts/setup.sh)", tool.name)
			job := sbatch(t, c, in, "export HOME="+in.home+" LD_PRELOAD=libm.so.6 MODULEPATH="+in.path("share/mpitrace/modulefiles"),
				". "+mpitest.Tool(tool.init), "module load mpitrace", tool.launcher+app, "module unload mpitrace", "echo $LD_PRELOAD",
				"export MODULEPATH="+linked, "module load mpitrace", "type -p mpitrace")
			job.wantLog(t, roundsOfThree+"libm.so.6\n"+in.path("bin/mpitrace")+"\n")
			in.wantCompleted(t, job.id, 1, 3)
		})
	}
}
