package child

import (
	"os"
	"os/signal"
	"sync/atomic"
	"syscall"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"
)

const (
	firstRealTimeSignal = 35 // the C library keeps those below it
	lastSignal          = 64
)

// relayed returns the signals that people and batch systems send to a job.
func relayed() []os.Signal {
	signals := []os.Signal{
		unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGABRT, unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM,
		unix.SIGTERM, unix.SIGTSTP, unix.SIGCONT, unix.SIGXCPU, unix.SIGPWR,
	}
	for n := syscall.Signal(firstRealTimeSignal); n <= lastSignal; n++ {
		signals = append(signals, n)
	}
	return signals
}

// A relay passes on the signals that were sent to this process alone. One that was sent to the
// whole process group, as Ctrl-C is, has reached the command already, and launchers take a second
// one as an order to skip their clean-up.
type relay struct {
	signals chan os.Signal
	stopped chan struct{} // the command has stopped
	done    chan struct{}
	asked   atomic.Int32
}

func newRelay() *relay {
	r := &relay{signals: make(chan os.Signal, 16), stopped: make(chan struct{}, 1), done: make(chan struct{})}
	for _, sig := range relayed() {
		if !signal.Ignored(sig) {
			signal.Notify(r.signals, sig)
		}
	}
	return r
}

func (r *relay) start(pid int) {
	// The command has inherited its ignored signals by now, and may yet install handlers for them.
	signal.Notify(r.signals, relayed()...)
	// A closed stderr must not end this process before the job.
	signal.Notify(make(chan os.Signal, 1), unix.SIGPIPE)
	go r.run(pid, startWitness())
}

func (r *relay) run(pid int, w *witness) {
	defer w.dismiss()
	var suspending, oweContinue bool
	for {
		select {
		case <-r.done:
			return
		case <-r.stopped:
			// Follow the command only into a stop that was meant for us too. Whoever stopped just the
			// command will continue just the command.
			if suspending {
				suspending = false
				raise(unix.SIGTSTP)
			}
		case received := <-r.signals:
			sig := received.(syscall.Signal)
			r.note(sig)
			if sig == unix.SIGCONT {
				if oweContinue {
					_ = unix.Kill(pid, sig)
				}
				suspending, oweContinue = false, false
				continue
			}
			forward := !w.saw(sig) || !inOurGroup(pid)
			if forward && !r.ended() {
				_ = unix.Kill(pid, sig)
			}
			if sig == unix.SIGTSTP {
				suspending, oweContinue = true, forward
				if isStopped(pid) {
					r.commandStopped()
				}
			}
		}
	}
}

func (r *relay) note(sig syscall.Signal) {
	switch sig {
	case unix.SIGINT, unix.SIGQUIT, unix.SIGTERM:
		r.asked.CompareAndSwap(0, int32(sig))
	}
}

func (r *relay) commandStopped() {
	select {
	case r.stopped <- struct{}{}:
	default:
	}
}

func (r *relay) ended() bool {
	select {
	case <-r.done:
		return true
	default:
		return false
	}
}

// stop ends relaying, and returns the signal that asked the job to end. Later signals are dropped,
// so that the trace is still sealed.
func (r *relay) stop() syscall.Signal {
	close(r.done)
	return syscall.Signal(r.asked.Load())
}

func inOurGroup(pid int) bool {
	group, err := unix.Getpgid(pid)
	return err == nil && group == unix.Getpgrp()
}

func isStopped(pid int) bool {
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, err := process.Stat()
	return err == nil && stat.State == "T"
}
