// Package faults breaks the recording of real jobs. Each job must end as it would have untraced,
// the loss must be reported, and nothing may be left behind.
package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
)

const rounds = "testdata/programs/rounds.c"

var lib = mpitest.OpenMPI4

// job runs until a file named "stop" appears, or for the given rounds. Its status is 6.
func job(t *testing.T, args ...string) mpitest.Cmd {
	return lib.Mpirun(t, 2, lib.Compile(t, rounds)).Arg(args...).With("ROUNDS_STATUS=6")
}

// start returns once the job's calls are in its trace.
func start(t *testing.T, cmd mpitest.Cmd, trace string) *mpitest.Process {
	t.Helper()
	p := cmd.Start(t)
	p.WaitFor(t, "running")
	mpitest.Eventually(t, 30*time.Second, "calls in the trace", func() bool {
		return strings.Contains(mpitest.Mpitrace(t, "analyze", "--json", trace).In(p.Dir).Run(t).Stdout, "MPI_Allreduce")
	})
	return p
}

func stop(t *testing.T, dir string) {
	mpitest.Must(t, os.WriteFile(filepath.Join(dir, "stop"), nil, 0o644))
}

func wantUnharmed(t *testing.T, run *mpitest.Result) *mpitest.Result {
	t.Helper()
	run.WantStatus(t, 6).WantOutput(t, "rounds on 2 ranks, 0 wrong")
	wantNothingLeft(t, run.Process)
	return run
}

// wantOnlyItsStatus checks that a job ran to its end, and failed only by the status that it was told to give.
func wantOnlyItsStatus(t *testing.T, r *mpitest.Report) *mpitest.Report {
	t.Helper()
	r.WantOutcome(t, "failed").WantFirst(t, "rank-exited").WantText(t, "status 6", "MPI_Finalize")
	return r
}

func wantNothingLeft(t *testing.T, p *mpitest.Process) {
	t.Helper()
	mpitest.Eventually(t, 15*time.Second, "the job's processes to end", func() bool { return len(p.PIDs()) == 0 })
	if left, _ := filepath.Glob("/dev/shm/*mpitrace*"); left != nil {
		t.Errorf("left in /dev/shm: %v", left)
	}
}

// wantEveryRound checks the totals against the rounds that the job says it ran.
func wantEveryRound(t *testing.T, r *mpitest.Report, output string) {
	t.Helper()
	var n uint64
	if _, err := fmt.Sscanf(output, "running\n%d rounds", &n); err != nil || r.Function("MPI_Allreduce").Calls != 2*n {
		t.Errorf("the job printed %q, and its trace has %+v", output, r.Function("MPI_Allreduce"))
	}
}

func signalAgent(t *testing.T, p *mpitest.Process, signal syscall.Signal) {
	t.Helper()
	pids := p.PIDs()
	i := slices.IndexFunc(pids, func(pid int) bool {
		argv, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid))
		return strings.Contains(string(argv), "mpitrace\x00agent\x00")
	})
	if i < 0 {
		t.Fatalf("no agent among %v", pids)
	}
	mpitest.Must(t, syscall.Kill(pids[i], signal))
}

func TestAgentKilledOrStopped(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGSTOP} {
		t.Run(signal.String(), func(t *testing.T) {
			p := start(t, job(t).Traced(t, "--stall-after", "1s", "--kill-on-stall"), "run.trace")
			mpitest.Must(t, syscall.Kill(awaitStandby(t, p), syscall.SIGKILL))
			signalAgent(t, p, signal)
			p.WaitFor(t, "no news from")
			stop(t, p.Dir)
			run := wantUnharmed(t, p.Wait(t))
			wantEveryRound(t, wantOnlyItsStatus(t, run.Analyze(t)), run.Stdout)
			if signal == syscall.SIGKILL {
				run.WantOutput(t, "agent was killed")
			}
		})
	}
}

// Under "exec" the agent holds the stderr of rank 0, and the launcher waits for that to close.
func TestStoppedAgentDoesNotHoldUpTheLauncher(t *testing.T) {
	t.Parallel()
	rank := mpitest.Mpitrace(t, "exec", "--", lib.Compile(t, rounds)).Args
	p := start(t, lib.Mpirun(t, 2, rank...), "run.trace")
	signalAgent(t, p, syscall.SIGSTOP)
	stop(t, p.Dir)
	run := p.Wait(t).WantStatus(t, 0)
	wantNothingLeft(t, p)
	wantEveryRound(t, run.Analyze(t), run.Stdout)
}

// SIGKILL for mpitrace was meant for the launcher, whose ranks end with it.
func TestMpitraceKilled(t *testing.T) {
	t.Parallel()
	p := start(t, job(t).Traced(t), "run.trace")
	p.Signal(t, syscall.SIGKILL)
	wantNothingLeft(t, p)
	if _, err := os.Stat(p.Trace()); err != nil {
		t.Errorf("the trace is not sealed: %v", err)
	}
	p.Analyze(t).WantOutcome(t, "failed")
}

func TestSuspendedJobIsNotKilled(t *testing.T) {
	t.Parallel()
	p := start(t, job(t).Traced(t, "--stall-after", "2s", "--kill-on-stall"), "run.trace")
	pids := p.PIDs()
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGSTOP) // a helper of the agent may have ended
	}
	time.Sleep(3 * time.Second) // at least this long, to outlast --stall-after
	for _, pid := range pids {
		_ = syscall.Kill(pid, syscall.SIGCONT)
	}
	for range 2 { // the first news may be from before the stop
		calls := p.Analyze(t).Calls
		mpitest.Eventually(t, 30*time.Second, "the job to go on", func() bool { return p.Analyze(t).Calls > calls })
	}
	stop(t, p.Dir)
	wantOnlyItsStatus(t, wantUnharmed(t, p.Wait(t)).Analyze(t)).WantNone(t, "unexplained-stall", "rank-outside-mpi", "deadlock", "recording-stopped")
}

// withMount runs a command in a mount namespace of its own, after some lines of shell.
func withMount(t *testing.T, cmd mpitest.Cmd, lines string) mpitest.Cmd {
	mpitest.NeedRoot(t)
	return cmd.Under("unshare", "--mount", "bash", "-c", lines, "bash")
}

func TestDiskFull(t *testing.T) {
	t.Parallel()
	const mount = `mkdir disk; mount -t tmpfs -o size=4m disk disk; fill() { cat /dev/zero >disk/ballast 2>/dev/null; }; `
	t.Run("from the start", func(t *testing.T) {
		run := withMount(t, job(t, "100").Traced(t, "-o", "disk/run.trace"), mount+`fill; exec "$@"`).Run(t)
		wantUnharmed(t, run).WantOutput(t, "no space left")
	})
	t.Run("during the job", func(t *testing.T) {
		run := withMount(t, job(t).Traced(t, "-o", "disk/run.trace"), mount+`
			pulse() { cat disk/*/*/pulse 2>/dev/null | cksum; }
			pulses() { for _ in $(seq "$1"); do last=$(pulse); while [ "$(pulse)" = "$last" ]; do sleep 0.1; done; done; }
			(until compgen -G 'disk/*/*/spare-state' >/dev/null; do sleep 0.1; done; pulses 1; fill; pulses 4; touch stop) &
			"$@"; status=$?; cp -r disk/run.trace* .; exit $status`).Run(t)
		wantUnharmed(t, run).WantOutput(t, "no space left", "in the totals only")
		wantEveryRound(t, run.Analyze(t), run.Stdout)
	})
}

func TestSharedMemoryFull(t *testing.T) {
	t.Parallel()
	full := `mount -t tmpfs -o size=4k shm /dev/shm; cat /dev/zero >/dev/shm/ballast 2>/dev/null; exec "$@"`
	run := withMount(t, job(t, "100").With("OMPI_MCA_btl=tcp,self").Traced(t), full).Run(t)
	wantEveryRound(t, wantUnharmed(t, run).Analyze(t), run.Stdout)
}

func TestFolderReadOnly(t *testing.T) {
	t.Parallel()
	cmd := job(t, "100").Traced(t, "-o", "/usr/run.trace").Unprivileged()
	wantUnharmed(t, cmd.Run(t)).WantOutput(t, "the job runs untraced", "cannot write to /usr")
}

func TestOneHostCannotRecord(t *testing.T) {
	t.Parallel()
	lab := mpitest.NewLab(t, 2, 1)
	wantRank1Missing := func(t *testing.T, run *mpitest.Result) {
		t.Helper()
		run.WantStatus(t, 0).WantOutput(t, "100 rounds on 2 ranks, 0 wrong", "lacks rank 1")
		mpitest.Eventually(t, 10*time.Second, "h2 to be idle", func() bool { return len(lab.PIDs(t, "h2")) == 0 })
	}
	// Each login to a lab's host has a mount namespace of its own, and each host its own /dev/shm.
	for name, mount := range map[string]string{"read-only": `mount --bind -o ro out out`, "missing": `mount -t tmpfs -o ro none out`} {
		t.Run("folder "+name, func(t *testing.T) {
			rank := []string{"sh", "-c", `[ "$(hostname)" = h1 ] || ` + mount + `; exec "$@"`, "sh", lib.Compile(t, rounds), "100"}
			wantRank1Missing(t, lab.Mpirun(t, lib, 2, rank...).Traced(t, "-o", "out/run.trace").Run(t))
		})
	}
	lab.Exec("h1", "cp", "-r", mpitest.Prefix(t), "/dev/shm/tools").OK(t)
	for _, lib := range []*mpitest.Library{mpitest.OpenMPI4, mpitest.OpenMPI5, mpitest.MPICH5} {
		t.Run("no libraries under "+lib.Name, func(t *testing.T) {
			run := lab.Mpirun(t, lib, 2, lib.Compile(t, rounds), "100").Under("/dev/shm/tools/bin/mpitrace", "--").Run(t)
			wantRank1Missing(t, run.WantOutput(t, "libmpitrace-preload.so"))
		})
	}
}

func TestTightLimits(t *testing.T) {
	t.Parallel()
	const addressSpace = "--as=900000000"
	for _, lib := range []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4} {
		app := lib.Compile(t, rounds)
		t.Run("address space of all, "+lib.Name, func(t *testing.T) {
			run := lib.Mpirun(t, 2, app, "100").With("ROUNDS_STATUS=6").Traced(t).Under("prlimit", addressSpace).Run(t)
			wantEveryRound(t, wantUnharmed(t, run).Analyze(t), run.Stdout)
		})
		t.Run("address space of ranks, "+lib.Name, func(t *testing.T) {
			run := lib.Mpirun(t, 2, "prlimit", addressSpace, app, "100").With("ROUNDS_STATUS=6").Traced(t).Run(t)
			wantEveryRound(t, wantUnharmed(t, run).Analyze(t), run.Stdout)
		})
	}
	t.Run("too tight for mpitrace itself", func(t *testing.T) {
		for _, limit := range []string{"--nofile=6", "--data=100000000", "--as=100000000"} {
			mpitest.Command("sh", "-c", "exit 3").Traced(t).Under("prlimit", limit).Run(t).WantStatus(t, 3).WantOutput(t, "untraced")
		}
	})
	t.Run("open files", func(t *testing.T) {
		for _, limit := range []string{"32", "48"} {
			cmd := lib.Mpirun(t, 2, "prlimit", "--nofile="+limit, lib.Compile(t, rounds), "100").With("ROUNDS_STATUS=6")
			if cmd.Run(t).Status != 6 {
				continue // too tight for MPI itself
			}
			if run := wantUnharmed(t, cmd.Traced(t).Run(t)); !strings.Contains(run.Stderr, "untraced") {
				wantEveryRound(t, run.Analyze(t), run.Stdout)
			}
		}
		wantUnharmed(t, job(t, "100").Traced(t).Under("prlimit", "--nofile=80").Run(t))
	})
}

func TestEndedFromOutside(t *testing.T) {
	t.Parallel()
	for name, end := range map[string]func(p *mpitest.Process){
		"Ctrl-C":  func(p *mpitest.Process) { _ = syscall.Kill(-p.PID(), syscall.SIGINT) },
		"SIGTERM": func(p *mpitest.Process) { _ = syscall.Kill(p.PID(), syscall.SIGTERM) },
	} {
		t.Run(name, func(t *testing.T) {
			plain := job(t).Start(t)
			plain.WaitFor(t, "running")
			end(plain)
			want := plain.Wait(t).Status
			traced := start(t, job(t).Traced(t), "run.trace")
			end(traced)
			traced.Wait(t).WantStatus(t, want).WantOutput(t, "failed: rounds").Analyze(t).WantOutcome(t, "failed")
			wantNothingLeft(t, traced)
			if _, err := os.Stat(traced.Trace()); err != nil {
				t.Errorf("the trace is not sealed: %v", err)
			}
		})
	}
	t.Run("time limit", func(t *testing.T) {
		p := start(t, job(t).Traced(t), "run.trace")
		for _, pid := range p.PIDs() {
			_ = syscall.Kill(pid, syscall.SIGTERM)
		}
		time.Sleep(100 * time.Millisecond)
		p.KillAll()
		if r := p.Analyze(t).WantOutcome(t, "failed"); r.Function("MPI_Allreduce").Calls == 0 {
			t.Errorf("no calls in %v", r)
		}
	})
}

func TestTwoJobsShareAFolder(t *testing.T) {
	t.Parallel()
	first := start(t, job(t).Traced(t), "run.trace")
	second := wantUnharmed(t, job(t, "7").Traced(t).In(first.Dir).Run(t)).WantOutput(t, "this trace goes to run.1.trace")
	stop(t, first.Dir)
	run := wantUnharmed(t, first.Wait(t))
	wantEveryRound(t, run.Analyze(t), run.Stdout)
	wantEveryRound(t, mpitest.Analyze(t, filepath.Join(first.Dir, "run.1.trace")), second.Stdout)
}

func TestTwoUsersShareAFolder(t *testing.T) {
	t.Parallel()
	mpitest.NeedRoot(t)
	as := func(user string, cmd mpitest.Cmd, dir string) mpitest.Cmd {
		cmd.User = user
		return cmd.In(dir)
	}
	dir := mpitest.Dir(t)
	visit := func(trace string) {
		run := wantUnharmed(t, as("daemon", job(t, "7").Traced(t), dir).Run(t)).WantOutput(t, "this trace goes to "+trace)
		wantEveryRound(t, mpitest.Analyze(t, filepath.Join(dir, trace)), run.Stdout)
		as("daemon", mpitest.Mpitrace(t, "analyze", "run.trace"), dir).Run(t).WantStatus(t, 2).WantOutput(t, "permission denied")
	}
	owner := start(t, as("nobody", job(t).Traced(t), dir), "run.trace")
	visit("run.1.trace")
	stop(t, dir)
	run := wantUnharmed(t, owner.Wait(t))
	visit("run.2.trace")
	wantEveryRound(t, run.Analyze(t), run.Stdout)
}
