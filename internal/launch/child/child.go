// Package child runs a command so that neither it nor its caller can tell that this process
// stands between them. The command keeps the process group, terminal, descriptors, limits and
// signal settings that it would have had, and gets each signal once.
package child

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Process is a running command.
type Process struct {
	pid   int
	relay *relay
}

// Exit is how a command ended.
type Exit struct {
	Status int            // as a shell reports it
	Signal syscall.Signal // that ended it, or zero
	// Asked is the first signal with which someone asked the job to end, or zero.
	Asked syscall.Signal
}

// StartError says that a command could not be executed.
type StartError struct {
	Name string
	Err  error
}

func (e *StartError) Error() string { return fmt.Sprintf("cannot run %q: %v", e.Name, e.Err) }

// Status is what a shell exits with in such a case.
func (e *StartError) Status() int {
	if errors.Is(e.Err, exec.ErrNotFound) || errors.Is(e.Err, fs.ErrNotExist) {
		return 127
	}
	return 126
}

// Start starts the command. From then on, signals for the job no longer end this process.
func Start(argv, env []string) (*Process, error) {
	p := &Process{relay: newRelay()}
	err := execute(argv, func(path string, argv []string) (err error) {
		// Unlike os/exec, this leaves the mode of the standard descriptors alone. Like it, it passes
		// on the other inherited descriptors, and restores the open-file limit that Go raised.
		p.pid, err = syscall.ForkExec(path, argv, &syscall.ProcAttr{Env: env, Files: []uintptr{0, 1, 2}})
		return err
	})
	if err != nil {
		return nil, err
	}
	p.relay.start(p.pid)
	return p, nil
}

// Become replaces this process with the command. It returns only a *StartError.
func Become(argv, env []string) error {
	return execute(argv, func(path string, argv []string) error { return syscall.Exec(path, argv, env) })
}

// execute finds the command as execvp does, and calls start with the inherited signal settings.
func execute(argv []string, start func(path string, argv []string) error) error {
	path, err := exec.LookPath(argv[0])
	if err != nil && !errors.Is(err, exec.ErrDot) {
		return &StartError{argv[0], errors.Unwrap(err)}
	}
	defer restoreSignals()()
	err = start(path, argv)
	if errors.Is(err, syscall.ENOEXEC) { // a script without "#!"
		err = start("/bin/sh", slices.Concat([]string{"/bin/sh", path}, argv[1:]))
	}
	if err != nil {
		return &StartError{argv[0], err}
	}
	return nil
}

// restoreSignals ignores and blocks, for this thread, what was ignored and blocked before Go
// started. The function that it returns lifts the block.
func restoreSignals() (undo func()) {
	ignored, blocked := inheritedSignals()
	for n := syscall.Signal(1); n <= lastSignal; n++ {
		// With SIGCHLD ignored, the command's status would be lost.
		if ignored&(1<<(n-1)) != 0 && n != unix.SIGCHLD {
			signal.Ignore(n)
		}
	}
	runtime.LockOSThread()
	var mask, before unix.Sigset_t
	mask.Val[0] = blocked
	_ = unix.PthreadSigmask(unix.SIG_SETMASK, &mask, &before) // fails only for bad arguments
	return func() {
		_ = unix.PthreadSigmask(unix.SIG_SETMASK, &before, nil)
		runtime.UnlockOSThread()
	}
}

// PID returns the command's process id.
func (p *Process) PID() int { return p.pid }

// Wait waits for the command to end.
func (p *Process) Wait() Exit {
	for {
		status := waitFor(p.pid)
		if status.Stopped() {
			p.relay.commandStopped()
			continue
		}
		exit := Exit{Status: status.ExitStatus(), Asked: p.relay.stop()}
		if status.Signaled() {
			exit.Status, exit.Signal = 128+int(status.Signal()), status.Signal()
		}
		return exit
	}
}

// waitFor returns when a child of this process has stopped or ended.
func waitFor(pid int) (status unix.WaitStatus) {
	for {
		if _, err := unix.Wait4(pid, &status, unix.WUNTRACED, nil); !errors.Is(err, unix.EINTR) {
			return status
		}
	}
}

// Mirror ends this process as the command ended. A shell tells death by SIGINT from status 130:
// only the first ends a loop.
func (e Exit) Mirror() {
	if e.Signal != 0 {
		_ = unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0) // our core file would replace the job's
		raise(e.Signal)
	}
	os.Exit(e.Status)
}

// raise suffers a signal's default action, which package signal can't bring back. After a signal
// that stops, it returns once the process is continued.
func raise(sig syscall.Signal) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var byDefault, before [4]uint64 // the kernel's struct sigaction
	sigaction(sig, &byDefault, &before)
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), sig)
	sigaction(sig, &before, nil)
}

func sigaction(sig syscall.Signal, action, before *[4]uint64) {
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig),
		uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(before)), lastSignal/8, 0, 0)
}
