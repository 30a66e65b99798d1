package unwind

import "golang.org/x/sys/unix"

// StackPointer is the DWARF number of rsp.
const StackPointer = 7

const addressMask = 1<<64 - 1

// atEntry holds at a function's first instruction.
var atEntry = &row{
	returnColumn: 16,
	cfa:          rule{kind: fromRegister, register: StackPointer, offset: 8},
	rules:        []rule{{of: 16, kind: fromCFA, saved: true, offset: -8}},
}

// FromPtrace numbers a stopped thread's registers as DWARF does.
func FromPtrace(r *unix.PtraceRegs) (registers Registers) {
	for number, value := range [...]uint64{
		r.Rax, r.Rdx, r.Rcx, r.Rbx, r.Rsi, r.Rdi, r.Rbp, r.Rsp, r.R8, r.R9, r.R10, r.R11, r.R12, r.R13, r.R14, r.R15, r.Rip,
	} {
		registers.Set(uint64(number), value)
	}
	return registers
}

// A signal's frame has ContextWords registers, ContextAt bytes above its stack pointer.
const ContextAt, ContextWords = 40, 17

// FromContext does the same for the registers of an mcontext_t.
func FromContext(saved []uint64) (pc uint64, registers Registers) {
	for i, number := range [ContextWords]uint64{8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16} {
		registers.Set(number, saved[i])
	}
	return saved[ContextWords-1], registers
}
