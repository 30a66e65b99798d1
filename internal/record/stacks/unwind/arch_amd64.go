package unwind

import "golang.org/x/sys/unix"

// StackPointer is the DWARF number of rsp.
const StackPointer = 7

const addressMask = 1<<64 - 1

// FromPtrace numbers a stopped thread's registers as DWARF does.
func FromPtrace(r *unix.PtraceRegs) Registers {
	return Registers{
		0: r.Rax, 1: r.Rdx, 2: r.Rcx, 3: r.Rbx, 4: r.Rsi, 5: r.Rdi, 6: r.Rbp, StackPointer: r.Rsp,
		8: r.R8, 9: r.R9, 10: r.R10, 11: r.R11, 12: r.R12, 13: r.R13, 14: r.R14, 15: r.R15,
	}
}
