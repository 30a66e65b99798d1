package process

import "golang.org/x/sys/unix"

var archSyscalls map[int]syscallKind

const undoesInterruptions = false

// undoInterruption can do nothing here: a call's result has overwritten its first argument.
func undoInterruption(int, unix.PtraceRegs) {}
