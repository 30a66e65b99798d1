// Package causes_test proves that real jobs which give up, or are stopped, get their cause.
package causes_test

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
)

const testdata = "internal/test/acceptance/causes/testdata/"

// toFile runs a job as a batch system does, with its output in a file.
func toFile(t *testing.T, job mpitest.Cmd) *mpitest.Report {
	t.Helper()
	return job.Traced(t).Under("sh", "-c", `exec "$@" >job.out 2>&1`, "sh").Within(time.Minute).Run(t).Analyze(t)
}

func wantDeath(t *testing.T, r *mpitest.Report, death string, phrases ...string) *mpitest.Finding {
	t.Helper()
	f := r.WantOutcome(t, "failed").WantFirst(t, "rank-exited").WantText(t, phrases...)
	if f.Death != death {
		t.Errorf("want the death %q, got %v", death, f)
	}
	return f
}

func TestRankGivesUp(t *testing.T) {
	for i, c := range []struct{ how, death, line, message string }{
		{"assert", "abort", "gives_up.cpp:14", `how != "assert"`},
		{"abort", "abort", "gives_up.cpp:15", "called abort"},
		{"throw", "exception", "gives_up.cpp:16", "the mesh is empty"},
		{"exit", "exit", "gives_up.cpp:17", "cannot read mesh.dat"},
		{"MPI_Abort", "abort", "gives_up.cpp:18", "code 4"},
	} {
		t.Run(c.how, func(t *testing.T) {
			t.Parallel()
			lib := []*mpitest.Library{mpitest.MPICH4, mpitest.OpenMPI4}[i%2]
			r := toFile(t, lib.Mpirun(t, 2, lib.Compile(t, testdata+"gives_up.cpp", "-O0"), c.how))
			wantDeath(t, r, c.death, c.line, c.message).WantCulprits(t, 1)
		})
	}
}

func TestFortranRuntimeError(t *testing.T) {
	t.Parallel()
	lib := mpitest.OpenMPI4
	r := toFile(t, lib.Mpirun(t, 2, lib.Compile(t, testdata+"missing_input.f90")))
	wantDeath(t, r, "exit", "Fortran runtime error", "restart.0001", "missing_input.f90:10").WantCulprits(t, 1)
}

func TestPythonException(t *testing.T) {
	t.Parallel()
	python := mpitest.NeedProgram(t, "/usr/bin/python3")
	mpitest.Need(t, mpitest.Command(python, "-c", "import mpi4py").Run(t).Status == 0, "%s has no mpi4py", python)
	r := toFile(t, mpitest.OpenMPI4.Mpirun(t, 2, python, "-m", "mpi4py", mpitest.Path(testdata+"raises.py")))
	wantDeath(t, r, "exception", "ValueError: the mesh is empty", "line 7").WantCulprits(t, 1)
}

func TestStatusAfterFinalize(t *testing.T) {
	t.Parallel()
	lib := mpitest.MPICH4
	r := toFile(t, lib.Mpirun(t, 2, lib.Compile(t, testdata+"exit_after_finalize.c")))
	wantDeath(t, r, "exit", "status 1 after MPI_Finalize", "unknown pair style")
}

// running starts a job, and waits until each rank has told its process id.
func running(t *testing.T, job mpitest.Cmd, ranks int) (*mpitest.Process, []int) {
	t.Helper()
	p := job.Start(t)
	var pids []int
	mpitest.Eventually(t, time.Minute, "the ranks to run", func() bool {
		pids = nil
		for line := range strings.Lines(p.Output()) {
			var pid int
			if _, err := fmt.Sscanf(line, "pid %d\n", &pid); err == nil {
				pids = append(pids, pid)
			}
		}
		return len(pids) == ranks
	})
	return p, pids
}

func TestCheckpointOnASignalToTheRanks(t *testing.T) {
	lib := mpitest.MPICH4
	p, pids := running(t, lib.Mpirun(t, 3, "-disable-auto-cleanup", lib.Compile(t, testdata+"checkpoint_at_limit.c")).Traced(t), 3)
	for _, pid := range pids {
		mpitest.Must(t, syscall.Kill(pid, syscall.SIGTERM))
	}
	wantDeath(t, p.Wait(t).Analyze(t), "killed", "from outside").WantCulprits(t)
}

func TestTimeLimit(t *testing.T) {
	t.Parallel()
	lib := mpitest.MPICH4
	job := lib.Mpirun(t, 2, lib.Compile(t, testdata+"gives_up.cpp", "-O0"), "never").Traced(t)
	p := job.With(fmt.Sprint("SLURM_JOB_END_TIME=", time.Now().Unix()+1)).Start(t)
	p.WaitFor(t, "running")
	p.Signal(t, syscall.SIGTERM)
	wantDeath(t, p.Wait(t).Analyze(t), "time-limit", "Slurm").WantCulprits(t)
}

func TestLauncherCrashes(t *testing.T) {
	t.Parallel()
	lib := mpitest.OpenMPI4
	p, pids := running(t, lib.Mpirun(t, 2, lib.Compile(t, testdata+"checkpoint_at_limit.c")).Traced(t).Under("prlimit", "--core=0"), 2)
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pids[0]))
	mpitest.Must(t, err)
	_, parent, _ := strings.Cut(string(status), "PPid:")
	launcher, err := strconv.Atoi(strings.Fields(parent)[0])
	mpitest.Must(t, err)
	mpitest.Must(t, syscall.Kill(launcher, syscall.SIGSEGV))
	wantDeath(t, p.Wait(t).Analyze(t), "crash", "the launcher", "SIGSEGV").WantCulprits(t)
}
