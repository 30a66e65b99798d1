package child

import (
	"os"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// witnessDelay is how long a sender may take to get from this process to the rest of the job.
const witnessDelay = 100 * time.Millisecond

// A witness is an idle process in our group. The kernel does not say whether a signal was sent to
// one process or to many, but only in the second case does it end or stop the witness.
type witness struct {
	input *os.File // the witness ends when this closes, as it does if we are killed
	felt  chan syscall.Signal
}

func startWitness() *witness {
	w := &witness{}
	w.replace()
	return w
}

// replace starts a fresh process. If there can be none, every signal is passed on.
func (w *witness) replace() {
	w.dismiss()
	felt := make(chan syscall.Signal, 1)
	w.felt = felt
	output, input, err := os.Pipe()
	if err != nil {
		return
	}
	defer output.Close()
	w.input = input
	pid, err := syscall.ForkExec("/bin/cat", []string{"cat"}, &syscall.ProcAttr{
		Dir: "/", Files: []uintptr{output.Fd(), output.Fd(), output.Fd()},
	})
	if err != nil {
		return
	}
	_ = unix.Prlimit(pid, unix.RLIMIT_CORE, &unix.Rlimit{}, nil)
	go func() { felt <- firstSignal(pid) }()
}

// firstSignal waits for the witness to end, and returns the signal that it felt.
func firstSignal(pid int) syscall.Signal {
	for {
		status := waitFor(pid)
		switch {
		case !status.Stopped():
			return status.Signal()
		case status.StopSignal() == unix.SIGTSTP:
			_ = unix.Kill(pid, unix.SIGKILL)
			waitFor(pid)
			return unix.SIGTSTP
		}
	}
}

// saw reports whether the witness got the signal too.
func (w *witness) saw(sig syscall.Signal) bool {
	select {
	case felt := <-w.felt:
		w.replace()
		return felt == sig
	case <-time.After(witnessDelay):
		return false
	}
}

func (w *witness) dismiss() {
	if w.input != nil {
		_ = w.input.Close()
	}
}
