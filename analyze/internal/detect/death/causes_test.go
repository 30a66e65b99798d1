package death_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

const (
	inLibc    = " in /lib/x86_64-linux-gnu/libc.so.6"
	inFortran = " in /lib/x86_64-linux-gnu/libgfortran.so.5"
)

func ranWith(program string, status int, output string) *trace.Run {
	run := &trace.Run{Program: program, Start: tracetest.Epoch.UnixNano(), End: tracetest.Epoch.Add(time.Hour).UnixNano(), Status: status}
	if output != "" {
		run.Outputs = []trace.Output{{Job: "job", Text: []byte(output)}}
	}
	return run
}

func wordsOf(f report.Finding) string {
	return strings.Join(report.Lines(slices.Concat([]report.Statement{f.Summary}, f.Evidence, f.Advice)), "\n")
}

// wantCause checks the only error of a failed job.
func wantCause(t *testing.T, j *tracetest.Job, death report.Death, culprits []int32, phrases ...string) report.Finding {
	t.Helper()
	r := storytest.ReportOn(t, j.Build(t)).Disclosed()
	f := storytest.WantKinds(t, r, report.RankExited)
	if r.Outcome != report.Failed || f.Death != death {
		t.Errorf("%s by %q, want failed by %q:\n%s", r.Outcome, f.Death, death, wordsOf(f))
	}
	storytest.WantBlame(t, f, culprits, phrases...)
	return f
}

func TestOwnEndsAreToldApart(t *testing.T) {
	const banner = "--------------------------------------------------------------------------\n"
	const launcher = banner + "mpirun detected that one or more processes exited with non-zero status\n  Exit code: 2\n" + banner
	abort, exit := trace.End{Kind: trace.Signaled, Signal: "SIGABRT"}, trace.End{Kind: trace.Exited, Status: 2}
	for _, c := range []struct {
		name    string
		end     trace.End
		inner   []string
		output  string
		death   report.Death
		phrases []string
	}{
		{"abort", abort, []string{"raise" + inLibc, "abort" + inLibc}, "", report.DeathByAbort, []string{"called abort at load (app.c:7)", "error output"}},
		{"assertion", abort, []string{"abort" + inLibc, "__assert_fail" + inLibc}, "app: app.c:7: load: Assertion `secret > 0' failed.\n",
			report.DeathByAbort, []string{"failed an assertion at load (app.c:7)", "secret > 0"}},
		{"C++", abort, []string{"abort" + inLibc, "__cxa_throw in /lib/libstdc++.so.6"},
			"terminate called after throwing an instance of 'std::runtime_error'\n  what():  secret mesh\n",
			report.DeathByException, []string{"C++ exception at load", "std::runtime_error", "secret mesh"}},
		{"heap", abort, []string{"abort" + inLibc}, "free(): invalid pointer\n", report.DeathByAbort, []string{"corrupt memory", "-fsanitize=address"}},
		{"Fortran", exit, []string{"exit" + inLibc, "_gfortran_st_open" + inFortran},
			"At line 7 of file app.f90\nFortran runtime error: Cannot open file 'secret.dat'\n\nError termination. Backtrace:\n#0  0x7f in ???\n",
			report.DeathByExit, []string{"Fortran runtime error at load", "secret.dat"}},
		{"exit", exit, []string{"exit" + inLibc}, "step 1\ncannot read secret.dat\nstep 2\n", report.DeathByExit, []string{"status 2 at load", "says: cannot read secret.dat"}},
		{"PETSc's handler", exit, nil, "[1]PETSC ERROR: Caught signal number 11 SEGV: Segmentation Violation\n", report.DeathByCrash, []string{"signal handler"}},
		{"PETSc's handler on another rank", exit, nil, "[0]PETSC ERROR: Caught signal number 11 SEGV\n", report.DeathByExit, nil},
		{"Python", exit, nil, "Traceback (most recent call last):\n  File \"/home/a/solve.py\", line 9, in load\n    np.load(name)\n" +
			"  File \"/usr/lib/python3/dist-packages/numpy/io.py\", line 4, in load\n    open(name)\nFileNotFoundError: secret.npy\n",
			report.DeathByException, []string{"Python exception", "FileNotFoundError: secret.npy", `solve.py", line 9`}},
	} {
		t.Run(c.name, func(t *testing.T) {
			j := tracetest.New(3)
			if j.Quiet, j.Run = time.Second, ranWith("mpirun", 2, ""); c.output != "" {
				j.Run = ranWith("mpirun", 2, c.output+launcher)
			}
			c.end.Task = &trace.Task{TID: j.Rank(1).TID()}
			for _, place := range append(c.inner, "load app.c:7", "main app.c:20") {
				c.end.Task.Stack = append(c.end.Task.Stack, j.Site(place))
			}
			if c.name == "Python" {
				j.Rank(1).Edit = func(r *trace.Rank) { r.Script = "/home/a/solve.py" }
			}
			j.Rank(1).End(c.end)
			storytest.InBarrier(j, 0, 2)
			j.Rank(0).Kill("SIGTERM")
			j.Rank(2).Kill("SIGTERM")
			f := wantCause(t, j, c.death, []int32{1}, c.phrases...)
			if f.UserSite != "load (app.c:7)" || strings.Contains(wordsOf(f), "MPI_Finalize") {
				t.Errorf("at %q:\n%s", f.UserSite, wordsOf(f))
			}
			if shared := wordsOf(storytest.ReportOn(t, j.Build(t)).Findings[0]); strings.Contains(shared, "secret") {
				t.Errorf("output is shown unasked:\n%s", shared)
			}
		})
	}
}

func TestStatusAfterFinalize(t *testing.T) {
	finalized := func(run *trace.Run) *tracetest.Job {
		j := tracetest.New(2).Finalize()
		j.Run = run
		return j
	}
	j := finalized(ranWith("mpirun", 1, "ERROR: unknown pair style\nLast command: pair_style\n"))
	j.Rank(1).Exit(1)
	wantCause(t, j, report.DeathByExit, []int32{1}, "status 1 after MPI_Finalize", "unknown pair style")
	wantCause(t, finalized(ranWith("mpirun.mpich", 3, "")), report.DeathUnknown, nil, "mpirun.mpich exited with status 3")

	if r := storytest.ReportOn(t, finalized(ranWith("job.sh", 3, "")).Build(t)); r.Outcome != report.Completed || r.ExitStatus != nil {
		t.Errorf("a script's own failure makes its job %s", r.Outcome)
	}
	earlier := tracetest.New(2)
	earlier.Run = ranWith("job.sh", 143, "")
	earlier.Run.Signal = "SIGTERM"
	for r := range earlier.All {
		r.Finalize()
		r.End(trace.End{Kind: trace.Vanished})
	}
	job := earlier.Build(t)
	job.Followed = true
	if r, err := analyze.Job(job, analyze.Options{}); err != nil || r.Outcome != report.Completed {
		t.Errorf("the end of a later job counts for an earlier one: %+v, %v", r, err)
	}
}

func TestStaleStateIsNoFailure(t *testing.T) {
	for status, want := range map[int]report.Outcome{0: report.Completed, 1: report.Failed} {
		j := tracetest.New(2)
		j.Quiet, j.Run = 1500*time.Millisecond, ranWith("mpirun", status, "")
		j.Rank(0).Finalize().Takes(time.Millisecond)
		j.Rank(0).Exit(0)
		j.Rank(1).Finalize().Hang()
		if r := storytest.ReportOn(t, j.Build(t)); r.Outcome != want || r.HasError() != (status != 0) {
			t.Errorf("status %d: %s with %+v", status, r.Outcome, r.Findings)
		}
	}
}

// stopped has ranks advance for 200 ms, and then end, each after its delay.
func stopped(hosts int, end trace.End, delays ...time.Duration) *tracetest.Job {
	j := storytest.Stepping(len(delays), nil).OnHosts(hosts)
	for r := range j.All {
		r.Compute(delays[r.ID])
		r.End(end)
	}
	return j
}

func TestJobsThatWereStopped(t *testing.T) {
	term, left := trace.End{Kind: trace.Signaled, Signal: "SIGTERM"}, trace.End{Kind: trace.Exited}
	at := func(d time.Duration) int64 { return tracetest.Epoch.Add(d).UnixNano() }
	t.Run("Slurm's deadline, with a long checkpoint", func(t *testing.T) {
		j := stopped(1, left, 20*time.Second, 0, 0)
		j.Run = ranWith("srun", 143, "")
		j.Run.Signal, j.Run.SignalAt, j.Run.Deadline, j.Run.DeadlineBy = "SIGTERM", at(200*time.Millisecond), at(100*time.Millisecond), "Slurm"
		wantCause(t, j, report.DeathByTimeLimit, nil, "time limit", "Slurm", "was advancing")
		j.Run.Deadline = at(time.Hour)
		wantCause(t, j, report.DeathByKill, nil, "by SIGTERM", "before the time limit")
	})
	t.Run("Slurm's notice", func(t *testing.T) {
		j := stopped(1, term, 0, time.Second, time.Second)
		j.Run = ranWith("srun", 143, "slurmstepd: error: *** STEP 7.0 ON h1 CANCELLED AT 2025-03-01T12:00:00 DUE TO TIME LIMIT ***\n")
		wantCause(t, j, report.DeathByTimeLimit, nil, "Slurm says so")
	})
	t.Run("timeout around the launcher", func(t *testing.T) {
		j := stopped(3, term, 0, time.Second, time.Second)
		j.Run = ranWith("timeout", 124, "")
		wantCause(t, j, report.DeathByTimeLimit, nil, "status 124")
	})
	t.Run("a limit on CPU time", func(t *testing.T) {
		wantCause(t, stopped(1, trace.End{Kind: trace.Signaled, Signal: "SIGXCPU"}, 0, time.Second, time.Second), report.DeathByTimeLimit, nil, "ulimit -t")
	})
	t.Run("a signal that reaches one host first", func(t *testing.T) {
		j := stopped(3, term, 0, time.Second, time.Second)
		j.Run = ranWith("mpirun", 1, "")
		wantCause(t, j, report.DeathByKill, nil, "from outside")
		j.Run.Status = 143
		wantCause(t, j, report.DeathByKill, []int32{0})
	})
	t.Run("a signal to the ranks alone", func(t *testing.T) {
		j := stopped(1, left, 2*time.Second, 0, 0)
		j.Rank(0).Process.Handling = "SIGTERM"
		wantCause(t, j, report.DeathByKill, nil, "rank 0 ran a handler for SIGTERM")
	})
	t.Run("handlers that were over too soon to be seen", func(t *testing.T) {
		wantCause(t, stopped(1, trace.End{Kind: trace.Exited, Abrupt: true}, 0, 0, 0), report.DeathByKill, nil, "most likely", "_exit")
		wantCause(t, stopped(1, left, 0, 0, 0), report.DeathByExit, []int32{0, 1, 2}, "Call MPI_Finalize")
	})
	t.Run("a checkpoint after a rank has failed", func(t *testing.T) {
		j := stopped(1, left, 2*time.Second, 0, 2*time.Second)
		j.Rank(0).Process.Handling = "SIGTERM"
		j.Rank(1).Exit(1)
		wantCause(t, j, report.DeathByExit, []int32{1})
	})
	t.Run("a crash at the deadline", func(t *testing.T) {
		j := stopped(1, term, time.Second, 0, time.Second)
		j.Run = ranWith("srun", 139, "")
		j.Run.Deadline, j.Run.DeadlineBy = at(time.Second), "Slurm"
		j.Rank(1).Kill("SIGSEGV")
		wantCause(t, j, report.DeathByCrash, []int32{1})
	})
	t.Run("the launcher's crash", func(t *testing.T) {
		j := stopped(1, trace.End{Kind: trace.Exited, Status: 1}, time.Second, 5*time.Second)
		j.Run = ranWith("mpirun", 139, "")
		j.Run.Signal, j.Run.SignalAt = "SIGSEGV", at(100*time.Millisecond)
		wantCause(t, j, report.DeathByCrash, nil, "the launcher, mpirun, crashed with SIGSEGV")
	})
	t.Run("the crash of a rank without a launcher", func(t *testing.T) {
		j := stopped(1, trace.End{Kind: trace.Signaled, Signal: "SIGSEGV"}, 0)
		j.Run = ranWith("app", 139, "")
		j.Run.Signal = "SIGSEGV"
		wantCause(t, j, report.DeathByCrash, []int32{0})
	})
}
