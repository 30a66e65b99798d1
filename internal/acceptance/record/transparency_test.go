package record

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"mpitrace/internal/mpitest"
)

func TestOtherProgramsAreUntouched(t *testing.T) {
	t.Parallel()
	mpitest.Command("bash", "-c", "grep Threads: /proc/$$/status; true").Traced(t).OK(t).WantOutput(t, "Threads:\t1\n")
	unshare := mpitest.Command("unshare", "-U", "true")
	mpitest.Need(t, unshare.Run(t).Status == 0, "this machine has no user namespaces")
	unshare.Traced(t).OK(t)
}

func TestLauncherInheritsWhatItWouldHave(t *testing.T) {
	t.Parallel()
	caller := script(t, `ulimit -Sn 321; umask 027; exec 7</dev/null; trap '' HUP QUIT PIPE USR1; exec env --block-signal=USR2,TERM "$@"`)
	for _, probe := range [][]string{
		{"grep", "-E", "^(SigIgn|SigBlk|Umask)", "/proc/self/status"},
		{"cat", "/proc/self/limits", "-"},
		{"ls", "/proc/self/fd"},
	} {
		job := mpitest.Cmd{Args: probe, Stdin: "from stdin\n"}
		want := job.Under(caller).OK(t).Stdout
		for _, traced := range []mpitest.Cmd{job.Traced(t), job.Under(mpitest.Mpitrace(t, "exec", "--").Args...)} {
			if got := traced.Under(caller).OK(t).Stdout; got != want {
				t.Errorf("%v prints\n%s\nand untraced\n%s", traced.Args, got, want)
			}
		}
	}
}

func TestLauncherKeepsTheTerminal(t *testing.T) {
	t.Parallel()
	inner := script(t, `[[ -t 0 && -t 1 ]] && read -r line </dev/tty && echo "read $line"`)
	line := strings.Join(mpitest.Command(inner).Traced(t).Args, " ")
	job := mpitest.Command(mpitest.NeedProgram(t, "script"), "-qec", line, "/dev/null")
	job.Stdin = "typed\n"
	job.OK(t).WantOutput(t, "read typed")
}

func TestExitStatus(t *testing.T) {
	t.Parallel()
	dir := mpitest.Dir(t)
	mpitest.Must(t, os.WriteFile(filepath.Join(dir, "bare"), []byte("exit 9\n"), 0o755))
	mpitest.Must(t, os.WriteFile(filepath.Join(dir, "text"), nil, 0o644))
	for want, argv := range map[int][]string{
		42: {"sh", "-c", "exit 42"}, 9: {"./bare"}, 126: {"./text"}, 127: {"no-such-launcher"}, 139: {"sh", "-c", "ulimit -c 0; kill -SEGV $$"},
	} {
		mpitest.Command(argv...).In(dir).Traced(t).Run(t).WantStatus(t, want)
	}
	wantFiles(t, dir, "bare", "text")
	// A shell reports the death of its child by a signal, and not an exit with the same status.
	mpitest.Command("sh", "-c", "kill -USR1 $$").Traced(t).Under(script(t, `"$@"; true`)).OK(t).WantOutput(t, "User defined signal 1")
}

// startSignals starts a launcher that prints its signals, and waits until all of mpitrace is there.
func startSignals(t *testing.T) *mpitest.Process {
	job := mpitest.Command(mpitest.MPICH4.Compile(t, programs+"signals.c", "-Wl,--as-needed")).Traced(t).Start(t)
	job.WaitFor(t, "ready")
	awaitWitness(t, job)
	return job
}

func groupStates(job *mpitest.Process) (states string) {
	all, _ := procfs.AllProcs()
	for _, p := range all {
		if stat, err := p.Stat(); err == nil && stat.PGRP == job.PID() && stat.State != "Z" {
			states += stat.State
		}
	}
	return states
}

func awaitWitness(t *testing.T, job *mpitest.Process) {
	mpitest.Eventually(t, 10*time.Second, "mpitrace, the launcher and the witness to idle", func() bool { return groupStates(job) == "SSS" })
}

func TestEachSignalArrivesOnce(t *testing.T) {
	t.Parallel()
	job := startSignals(t)
	want := "ready\n"
	for _, signal := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGUSR1} {
		for _, target := range []int{-job.PID(), job.PID()} { // as a terminal sends it, and as kill does
			mpitest.Must(t, syscall.Kill(target, signal))
			want += fmt.Sprintf("got %d\n", signal)
			mpitest.Eventually(t, 10*time.Second, "the signal", func() bool { return len(job.Output()) >= len(want) })
			awaitWitness(t, job)
		}
	}
	job.Signal(t, syscall.SIGUSR2)
	if run := job.Wait(t).WantStatus(t, 7); run.Stdout != want {
		t.Errorf("the launcher printed\n%swant\n%s", run.Stdout, want)
	}
	wantNothingLeft(t, job)
	wantFiles(t, job.Dir)
}

func TestSuspendAndContinue(t *testing.T) {
	t.Parallel()
	job := startSignals(t)
	for _, target := range []int{-job.PID(), job.PID()} {
		mpitest.Must(t, syscall.Kill(target, syscall.SIGTSTP))
		mpitest.Eventually(t, 10*time.Second, "mpitrace and the launcher to stop", func() bool { return strings.Count(groupStates(job), "T") == 2 })
		mpitest.Must(t, syscall.Kill(target, syscall.SIGCONT))
		awaitWitness(t, job)
	}
	job.Signal(t, syscall.SIGUSR2)
	job.Wait(t).WantStatus(t, 7)
}

func TestBadSettingsStopTheJobFromStarting(t *testing.T) {
	t.Parallel()
	job := mpitest.Command("touch", "ran")
	for want, cmd := range map[string]mpitest.Cmd{
		"such as 90s":          job.Traced(t, "--stall-after", "soon"),
		"MPITRACE_MAX_SIZE":    job.Traced(t).With("MPITRACE_MAX_SIZE=lots"),
		"auto, on or off":      job.Traced(t, "--bpf", "maybe"),
		"--bpf on":             job.Traced(t, "--bpf", "on").Unprivileged(),
		"put -- before":        mpitest.Mpitrace(t, job.Args...),
		"unknown flag: --kill": job.Traced(t, "--kill"),
	} {
		wantFiles(t, cmd.Run(t).WantStatus(t, 2).WantOutput(t, want).Dir)
	}
}
