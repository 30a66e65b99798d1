package process

import "golang.org/x/sys/unix"

var archSyscalls = map[int]syscallKind{
	unix.SYS_POLL:       {name: "poll", on: pollSet, timeout: milliseconds, timeoutArg: 2, resumes: true},
	unix.SYS_SELECT:     {name: "select", timeout: timespecOrNil, timeoutArg: 4, resumes: true},
	unix.SYS_PAUSE:      {name: "pause", resumes: true},
	unix.SYS_EPOLL_WAIT: {name: "epoll_wait", timeout: milliseconds, timeoutArg: 3},
	unix.SYS_OPEN:       {name: "open", on: firstPath},
	unix.SYS_UNLINK:     {name: "unlink", on: firstPath},
	unix.SYS_MKDIR:      {name: "mkdir", on: firstPath},
	unix.SYS_RENAME:     {name: "rename", on: firstPath},
	unix.SYS_STAT:       {name: "stat", on: firstPath},
}

const undoesInterruptions = true

// undoInterruption serves a thread that entered a system call in the instant before it was stopped,
// and is about to get EINTR. It asks the kernel to repeat the call, unless a handler runs first.
func undoInterruption(tid int, registers unix.PtraceRegs) {
	const restartUnlessHandled = 514 // ERESTARTNOHAND
	if _, waits := syscalls[int(registers.Orig_rax)]; waits && -registers.Rax == uint64(unix.EINTR) {
		registers.Rax = ^uint64(restartUnlessHandled - 1)
		_ = unix.PtraceSetRegs(tid, &registers) // fails only if the thread was killed
	}
}
