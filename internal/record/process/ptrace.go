package process

import (
	"errors"
	"fmt"
	"io"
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
	stopLimit = time.Second
)

// capture is a thread at the moment of a stop. It reads as the process's memory at that moment.
type capture struct {
	pc        uint64
	registers unwind.Registers
	stack     []byte
	python    pythonStack
	memory    io.ReaderAt
}

func (c *capture) ReadAt(into []byte, address int64) (int, error) {
	n, err := c.memory.ReadAt(into, address)
	if offset := address - int64(c.registers[unwind.StackPointer]); offset >= 0 && offset < int64(len(c.stack)) {
		n = max(n, copy(into, c.stack[offset:]))
	} else if offset < 0 && offset > -int64(len(into)) {
		copy(into[-offset:], c.stack)
	}
	if n == len(into) {
		err = nil
	}
	return n, err
}

// captureThread stops a thread for some microseconds, without a signal. If this process dies
// meanwhile, the kernel lets the thread go on.
func captureThread(tid int, rank *target) (*capture, error) {
	c := &capture{memory: rank.Memory, stack: make([]byte, stackCopy)}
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
		c.pc, c.registers = registers.PC(), unwind.FromPtrace(&registers)
		n, _ := c.memory.ReadAt(c.stack, int64(c.registers[unwind.StackPointer])) // it may end sooner
		c.stack, c.python = c.stack[:n], rank.pythonStack(tid)
		undoInterruption(tid, registers)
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
	scope, _ := readSmall("/proc/sys/kernel/yama/ptrace_scope")
	return number(scope)
}
