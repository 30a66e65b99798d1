package process

import (
	"errors"
	"fmt"
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"mpitrace/internal/record/stacks/unwind"
)

const (
	// stackCopy is how much of a stack is copied during the stop. Frames beyond it change seldom,
	// and are read while the thread runs.
	stackCopy = 64 << 10
	// redZone lies below the stack pointer, and has the registers that an epilogue has just restored.
	redZone   = 128
	stopLimit = time.Second
)

// capture is a thread at the moment of a stop.
type capture struct {
	pc        uint64
	registers unwind.Registers
	stack     unwind.Copy
	python    pythonStack
}

// captureThread stops a thread for some microseconds, without a signal. If this process dies
// meanwhile, the kernel lets the thread go on.
func captureThread(tid int, rank *target) (*capture, error) {
	c := &capture{stack: unwind.Copy{Bytes: make([]byte, stackCopy), Rest: rank.Memory}}
	done := make(chan error, 1)
	go func() { done <- c.take(tid, rank) }()
	select {
	case err := <-done:
		return c, err
	case <-time.After(stopLimit): // take releases it as soon as it does stop
		return nil, errors.New("the thread did not leave the kernel in time")
	}
}

func (c *capture) take(tid int, rank *target) error {
	runtime.LockOSThread() // the tracer is a thread
	defer runtime.UnlockOSThread()
	if err := unix.PtraceSeize(tid); err != nil {
		return denied(err)
	}
	_ = unix.PtraceInterrupt(tid) // fails only if the thread is ending, which awaitStop sees
	signal, err := awaitStop(tid)
	if err != nil {
		return err
	}
	var registers unix.PtraceRegs
	if err = unix.PtraceGetRegs(tid, &registers); err == nil {
		undoInterruption(tid, registers) // first, in case this process dies
		c.pc, c.registers = registers.PC(), unwind.FromPtrace(&registers)
		sp, _ := c.registers.Get(unwind.StackPointer)
		c.stack.Start = sp - redZone
		n, _ := c.stack.Rest.ReadAt(c.stack.Bytes, int64(c.stack.Start)) // it may end sooner
		c.stack.Bytes, c.python = c.stack.Bytes[:n], rank.pythonStack(tid)
	}
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_DETACH, uintptr(tid), 0, signal, 0, 0); errno != 0 {
		return release(tid)
	}
	return err
}

// awaitStop returns the signal, if any, that the thread was about to get and must be given back.
// It leaves the stop uncollected, so that the kernel delivers that signal if this process dies.
func awaitStop(tid int) (signal uintptr, err error) {
	var info unix.Siginfo
	for err = unix.EINTR; errors.Is(err, unix.EINTR); {
		err = unix.Waitid(unix.P_PID, tid, &info, unix.WSTOPPED|unix.WEXITED|unix.WNOWAIT|unix.WALL, nil)
	}
	if err != nil || stopInfo(tid, &info) != nil {
		return 0, release(tid)
	}
	if info.Code>>8 == unix.PTRACE_EVENT_STOP {
		return 0, nil
	}
	return uintptr(info.Signo), nil
}

func stopInfo(tid int, info *unix.Siginfo) error {
	if _, _, errno := unix.Syscall6(unix.SYS_PTRACE, unix.PTRACE_GETSIGINFO, uintptr(tid), 0, uintptr(unsafe.Pointer(info)), 0, 0); errno != 0 {
		return errno
	}
	return nil
}

// release collects a thread that died while it was traced. Only then does its parent learn of the end.
func release(tid int) error {
	for err := error(unix.EINTR); errors.Is(err, unix.EINTR); {
		_, err = unix.Wait4(tid, nil, unix.WALL, nil)
	}
	return errEnded
}

var errEnded = errors.New("the thread ended")

func denied(err error) error {
	switch {
	case errors.Is(err, unix.ESRCH), errors.Is(err, unix.ENOENT):
		return errEnded
	case !errors.Is(err, unix.EPERM) && !errors.Is(err, unix.EACCES):
		return err
	}
	if scope := yamaScope(); scope >= adminOnly {
		return fmt.Errorf("ptrace is denied: kernel.yama.ptrace_scope is %d", scope)
	}
	return errors.New("ptrace is denied: a debugger is attached, the program is not dumpable, or a security policy forbids it")
}

// adminOnly is the level of Yama from which a rank can't name its tracer.
const adminOnly = 2

func yamaScope() int64 {
	scope, _ := ReadSmall("/proc/sys/kernel/yama/ptrace_scope")
	return number(scope)
}
