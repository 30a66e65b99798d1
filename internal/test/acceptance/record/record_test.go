// Package record tests the recording of real jobs: on one host, across hosts and under Slurm.
package record

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
)

const (
	rounds   = "testdata/programs/rounds.c"
	stuck    = "examples/stuck.c"
	programs = "internal/test/acceptance/record/testdata/"
)

var killOnStall = []string{"--stall-after", "1s", "--kill-on-stall"}

func onBoth(t *testing.T, test func(t *testing.T, lib *mpitest.Library)) {
	for _, lib := range []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4} {
		t.Run(lib.Name, func(t *testing.T) { test(t, lib) })
	}
}

// wantRounds checks that a report has every call of a whole run of rounds.c.
func wantRounds(t *testing.T, r *mpitest.Report, ranks, n int) {
	t.Helper()
	r.WantOutcome(t, "completed")
	sums := r.Function("MPI_Allreduce")
	if r.Ranks != ranks || sums.Calls != uint64(ranks*n) || sums.Bytes != uint64(8*ranks*n) || r.Lost != 0 {
		t.Errorf("want %d rounds on %d ranks, got %+v in %v", n, ranks, sums, r)
	}
}

func wantFiles(t *testing.T, dir string, want ...string) {
	t.Helper()
	entries, err := os.ReadDir(dir)
	mpitest.Must(t, err)
	var got []string
	for _, entry := range entries {
		got = append(got, entry.Name())
	}
	if !slices.Equal(got, want) {
		t.Errorf("the folder has %q, want %q", got, want)
	}
}

func wantNothingLeft(t *testing.T, p *mpitest.Process) {
	t.Helper()
	mpitest.Eventually(t, 10*time.Second, "the job's processes to end", func() bool { return len(p.PIDs()) == 0 })
}

func script(t *testing.T, text string) string {
	path := filepath.Join(mpitest.Dir(t), "job.sh")
	mpitest.Must(t, os.WriteFile(path, []byte("#!/bin/bash\n"+text+"\n"), 0o755))
	return path
}

func broadcastLine(t *testing.T) string {
	source, err := os.ReadFile(mpitest.Path(stuck))
	mpitest.Must(t, err)
	before, _, _ := strings.Cut(string(source), "MPI_Bcast(")
	return fmt.Sprintf("stuck.c:%d", strings.Count(before, "\n")+1)
}

func wantStuckBroadcast(t *testing.T, r *mpitest.Report) {
	t.Helper()
	f := r.WantOutcome(t, "hung").WantFirst(t, "rank-outside-mpi").WantCulprits(t, 2)
	if f.Call != "MPI_Bcast" || f.Bytes != 150<<20 || len(f.Waiting) == 0 || slices.Contains(f.Waiting, 2) {
		t.Errorf("want ranks other than 2 waiting in a broadcast of 150 MiB, got %v", f)
	}
}

func TestStuckBroadcastIsDiagnosedAndEnded(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, lib *mpitest.Library) {
		run := lib.Mpirun(t, 3, lib.Compile(t, stuck)).Traced(t, "--stall-after", "2s", "--kill-on-stall").Run(t)
		run.WantStatus(t, 124).WantOutput(t, "MPI_Bcast", "150 MiB", broadcastLine(t), "rank 2")
		wantStuckBroadcast(t, run.Analyze(t))
		mpitest.Mpitrace(t, "analyze", run.Trace()).Run(t).WantStatus(t, 1).WantOutput(t, "MPI_Bcast", "150 MiB", broadcastLine(t), "rank 2")
		wantNothingLeft(t, run.Process)
		wantFiles(t, run.Dir, "run.trace")
	})
}

func TestTraceSurvivesSIGKILLOfEverything(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, lib *mpitest.Library) {
		job := lib.Mpirun(t, 3, lib.Compile(t, stuck)).Traced(t, "--stall-after", "1s").Start(t)
		job.WaitFor(t, "150 MiB")
		job.KillAll()
		wantStuckBroadcast(t, job.Analyze(t))
	})
}

func TestHealthyJobIsSealedAndSummedUp(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, lib *mpitest.Library) {
		job := lib.Mpirun(t, 2, lib.Compile(t, rounds), "100").With("ROUNDS_STATUS=0").Traced(t)
		run := job.OK(t).WantOutput(t, "completed: rounds, 2 ranks on 1 host", "mpitrace analyze run.trace")
		if want := "running\n100 rounds on 2 ranks, 0 wrong\n"; run.Stdout != want {
			t.Errorf("stdout is %q, want %q", run.Stdout, want)
		}
		wantRounds(t, run.Analyze(t), 2, 100)
		job.In(run.Dir).With("ROUNDS_STATUS=3").Run(t).WantStatus(t, 3).WantOutput(t, "the earlier run.trace is now run.1.trace")
		wantRounds(t, mpitest.Analyze(t, filepath.Join(run.Dir, "run.1.trace")), 2, 100)
		wantFiles(t, run.Dir, "run.1.trace", "run.trace")
	})
}

func TestKillOnStallSparesTheScriptAndOthers(t *testing.T) {
	t.Parallel()
	lib := mpitest.OpenMPI4
	job := lib.Mpirun(t, 3, lib.Compile(t, stuck)).Under(script(t, "sleep 60 &\n\"$@\"\nkill $! && echo went on")).Traced(t, killOnStall...)
	bystander := mpitest.Command("sleep", "60").Start(t)
	run := job.Run(t).WantStatus(t, 124)
	if !strings.Contains(run.Stdout, "went on") || !bystander.Running() {
		t.Errorf("the script, or another process was ended: %v", run)
	}
	wantNothingLeft(t, run.Process)
}

func TestScriptWithSeveralJobs(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, lib *mpitest.Library) {
		steps := fmt.Sprintf(`"$@" %[1]s 10 && "$@" %[1]s 20 && "$@" %s`, lib.Compile(t, rounds), lib.Compile(t, stuck))
		run := lib.Mpirun(t, 3).Under(script(t, steps)).Traced(t, killOnStall...).Run(t).WantStatus(t, 124)
		report := run.Analyze(t)
		wantStuckBroadcast(t, report)
		if n := len(regexp.MustCompile(`"outcome": ?"completed"`).FindAllString(report.JSON, -1)); n != 2 {
			t.Errorf("%d jobs completed, want 2: %s", n, report.JSON)
		}
	})
}

func TestMPMD(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, lib *mpitest.Library) {
		first, second := lib.Compile(t, rounds), lib.Compile(t, rounds, "-O0")
		wantRounds(t, lib.Mpirun(t, 1, first, "10", ":", "-n", "2", second, "10").Traced(t).OK(t).Analyze(t), 3, 10)
	})
}

func TestProgramIsFoundWhereOpenMPILooks(t *testing.T) {
	t.Parallel()
	for _, lib := range []*mpitest.Library{mpitest.OpenMPI4, mpitest.OpenMPI5} {
		dir := mpitest.Dir(t)
		mpitest.Must(t, os.Symlink(lib.Compile(t, rounds), filepath.Join(dir, "a=b c")))
		wantRounds(t, lib.Mpirun(t, 2, "a=b c", "5").In(dir).Traced(t).OK(t).Analyze(t), 2, 5)
		wantRounds(t, lib.Mpirun(t, 2, "--path", dir, "a=b c", "5").Traced(t).OK(t).Analyze(t), 2, 5)
	}
}

func TestAddressSanitizerDoesNotObject(t *testing.T) {
	t.Parallel()
	lib := mpitest.OpenMPI4
	job := lib.Mpirun(t, 1, lib.Compile(t, rounds, "-fsanitize=address"), "5").With("ASAN_OPTIONS=detect_leaks=0")
	job.Traced(t).OK(t).WantOutput(t, "5 rounds on 1 ranks")
}

func TestRankKeepsItsHandlersAndLimits(t *testing.T) {
	t.Parallel()
	onBoth(t, func(t *testing.T, lib *mpitest.Library) {
		job, limits := lib.Mpirun(t, 1, lib.Compile(t, programs+"introspect.c")), []string{"prlimit", "--nofile=500:"}
		plain, traced := job.Under(limits...).OK(t), job.Traced(t).Under(limits...).OK(t)
		if plain.Stdout != traced.Stdout {
			t.Errorf("untraced:\n%s\ntraced:\n%s", plain.Stdout, traced.Stdout)
		}
		traced.Analyze(t).WantOutcome(t, "completed")
	})
}

func TestOpenMPIStillPrintsItsBacktrace(t *testing.T) {
	t.Parallel()
	lib := mpitest.OpenMPI4
	run := lib.Mpirun(t, 1, lib.Compile(t, programs+"introspect.c"), "crash").Traced(t).Run(t)
	run.WantStatus(t, 139).WantOutput(t, "Process received signal", "introspect(").Analyze(t).WantOutcome(t, "failed")
}

func TestNoRankIsExplained(t *testing.T) {
	t.Parallel()
	dir := mpitest.Dir(t)
	mpitest.Command("cc", "-static", "-o", "static", mpitest.Path(programs+"signals.c")).In(dir).OK(t)
	for want, job := range map[string]mpitest.Cmd{
		"may have made no MPI call": mpitest.Command("true"),
		"static is linked static":   mpitest.Command("echo", filepath.Join(dir, "static")),
		"ranks in a container":      mpitest.Command("echo", "podman", "run"),
	} {
		wantFiles(t, job.Traced(t).OK(t).WantOutput(t, "no MPI rank was traced", want).Dir)
	}
}

func TestOutputNames(t *testing.T) {
	t.Parallel()
	lib := mpitest.MPICH4
	job := lib.Mpirun(t, 1, lib.Compile(t, rounds), "5")
	dir := job.Traced(t).With("SLURM_JOB_ID=77", "MPITRACE_OUTPUT=my traces/run-%j.trace", "HYDRA_RMK=user", "HYDRA_LAUNCHER=fork").OK(t).Dir
	wantRounds(t, mpitest.Analyze(t, filepath.Join(dir, "my traces/run-77.trace")), 1, 5)

	mpitest.Must(t, os.WriteFile(filepath.Join(dir, "input.dat"), []byte("needed"), 0o644))
	job.In(dir).Traced(t, "-o", "input.dat").OK(t).WantOutput(t, "input.dat is not a trace")
	wantFiles(t, dir, "input.1.dat", "input.dat", "my traces")
}

func TestRefusingEndpointLeavesTheStatus(t *testing.T) {
	t.Parallel()
	lib := mpitest.MPICH4
	refusing := httptest.NewServer(http.NotFoundHandler())
	defer refusing.Close()
	run := lib.Mpirun(t, 1, lib.Compile(t, rounds), "5").With("ROUNDS_STATUS=5").Traced(t, "--otlp", refusing.URL).Run(t)
	run.WantStatus(t, 5).WantOutput(t, "the trace was not exported")
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	mpitest.Mpitrace(t, "doctor").Unprivileged().OK(t).WantOutput(t, "Jobs can be recorded here", "optional: sockets")
	mpitest.Mpitrace(t, "doctor").Under("prlimit", "--fsize=1000000").Run(t).WantStatus(t, 1).WantOutput(t, "ulimit -f unlimited")
}
