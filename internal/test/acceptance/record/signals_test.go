package record

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"mpitrace/internal/test/mpitest"
)

// lastSignal is passed on after all others that are pending, so its arrival shows that they are done.
const lastSignal = syscall.Signal(64)

func signalPrinter(t *testing.T, args ...string) mpitest.Cmd {
	return mpitest.Command(mpitest.MPICH4.Compile(t, programs+"signals.c", "-Wl,--as-needed")).Arg(args...)
}

func startSignals(t *testing.T, args ...string) *mpitest.Process {
	job := signalPrinter(t, args...).Traced(t).Start(t)
	job.WaitFor(t, "ready")
	return job
}

// wantSignals runs send, and checks that the launcher then gets these signals and no others.
func wantSignals(t *testing.T, job *mpitest.Process, want []syscall.Signal, send func()) {
	t.Helper()
	before := len(job.Output())
	send()
	job.Signal(t, lastSignal)
	mpitest.Eventually(t, 20*time.Second, "the last signal", func() bool { return strings.Contains(job.Output()[before:], "got 64\n") })
	lines := []string{"got 64\n"}
	for _, signal := range want {
		lines = append(lines, fmt.Sprintf("got %d\n", signal))
	}
	slices.Sort(lines)
	if got := slices.Sorted(strings.Lines(job.Output()[before:])); !slices.Equal(got, lines) {
		t.Fatalf("the launcher printed %q, want %q", got, lines)
	}
}

func endSignals(t *testing.T, job *mpitest.Process) {
	t.Helper()
	job.Signal(t, syscall.SIGUSR2)
	job.Wait(t).WantStatus(t, 7)
	wantNothingLeft(t, job)
	wantFiles(t, job.Dir)
}

// jobControl are the signals that cancel each other while they are pending.
var jobControl = []syscall.Signal{syscall.SIGCONT, syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU}

func ordinarySignals() (signals []syscall.Signal) {
	for signal := syscall.Signal(1); signal < lastSignal; signal++ {
		if signal != syscall.SIGKILL && signal != syscall.SIGSTOP && signal != syscall.SIGUSR2 && !slices.Contains(jobControl, signal) {
			signals = append(signals, signal)
		}
	}
	return signals
}

func TestEverySignalArrivesOnce(t *testing.T) {
	t.Parallel()
	job := startSignals(t)
	for _, target := range []int{job.PID(), -job.PID(), job.PID()} { // as kill sends it, and as a terminal does
		for _, signals := range append(slices.Collect(slices.Chunk(jobControl, 1)), ordinarySignals()) {
			wantSignals(t, job, signals, func() {
				for _, signal := range signals {
					mpitest.Must(t, syscall.Kill(target, signal))
				}
			})
		}
	}
	endSignals(t, job)
}

func TestBurstsOfSignalsArriveOnce(t *testing.T) {
	t.Parallel()
	job := startSignals(t)
	random, all := rand.New(rand.NewPCG(1, 2)), ordinarySignals()
	for range 20 {
		checkpoint := []syscall.Signal{syscall.SIGUSR1, syscall.SIGTERM}
		wantSignals(t, job, checkpoint, func() {
			for _, signal := range checkpoint {
				mpitest.Must(t, syscall.Kill(-job.PID(), signal))
			}
		})
		random.Shuffle(len(all), func(i, j int) { all[i], all[j] = all[j], all[i] })
		burst := append(slices.Clone(all[:1+random.IntN(6)]), 40, 40) // real-time signals are counted
		wantSignals(t, job, burst, func() {
			for _, signal := range burst {
				mpitest.Must(t, syscall.Kill(job.PID()*(1-2*random.IntN(2)), signal))
				time.Sleep(time.Duration(random.IntN(3)*random.IntN(300)) * time.Microsecond)
			}
		})
	}
	endSignals(t, job)
}

func TestEarlySignalsArriveOnce(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(3, 4))
	for round := range 16 {
		// The launcher inherits the block, so the signal waits for it whenever it comes.
		caller := script(t, `exec env --block-signal=USR1,RTMAX bash -c 'echo blocked; exec "$@"' sh "$@"`)
		job := signalPrinter(t).Under(wrappers(t)[round%2]...).Under(caller).Start(t)
		for job.Output() == "" && job.Running() {
			time.Sleep(100 * time.Microsecond)
		}
		time.Sleep(time.Duration(random.IntN(15000)) * time.Microsecond)
		mpitest.Must(t, syscall.Kill(job.PID()*(1-2*random.IntN(2)), syscall.SIGUSR1))
		job.WaitFor(t, "ready")
		job.Signal(t, lastSignal)
		job.WaitFor(t, "got 64")
		if got := job.Output(); got != "blocked\nready\ngot 10\ngot 64\n" {
			t.Fatalf("round %d printed %q", round, got)
		}
		endSignals(t, job)
	}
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

func TestSuspendAndContinue(t *testing.T) {
	t.Parallel()
	job := startSignals(t, "stoppable")
	for _, stop := range []int{-job.PID(), job.PID()} {
		for _, resume := range []int{-job.PID(), job.PID()} {
			mpitest.Must(t, syscall.Kill(stop, syscall.SIGTSTP))
			mpitest.Eventually(t, 10*time.Second, "mpitrace and the launcher to stop", func() bool { return strings.Count(groupStates(job), "T") == 2 })
			wantSignals(t, job, nil, func() { mpitest.Must(t, syscall.Kill(resume, syscall.SIGCONT)) })
		}
	}
	// A job that is continued at once must not be left stopped.
	for pause := range 40 {
		wantSignals(t, job, nil, func() {
			mpitest.Must(t, syscall.Kill(-job.PID(), []syscall.Signal{syscall.SIGTSTP, syscall.SIGSTOP}[pause%2]))
			time.Sleep(time.Duration(pause*10) * time.Microsecond)
			mpitest.Must(t, syscall.Kill(-job.PID(), syscall.SIGCONT))
		})
	}
	endSignals(t, job)
}
