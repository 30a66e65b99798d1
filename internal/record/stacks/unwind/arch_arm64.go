package unwind

import "golang.org/x/sys/unix"

// StackPointer is the DWARF number of sp.
const StackPointer = 31

// addressMask removes the signature that pointer authentication puts on a return address.
const addressMask = 1<<48 - 1

// atEntry holds at a function's first instruction.
var atEntry = &row{returnColumn: 30, cfa: rule{kind: fromRegister, register: StackPointer}}

// FromPtrace numbers a stopped thread's registers as DWARF does.
func FromPtrace(r *unix.PtraceRegs) (registers Registers) {
	registers.Set(StackPointer, r.Sp)
	for number, value := range r.Regs {
		registers.Set(uint64(number), value)
	}
	return registers
}

// A signal's frame has ContextWords registers, ContextAt bytes above its stack pointer.
const ContextAt, ContextWords = 312, 33

// FromContext does the same for the registers of an mcontext_t.
func FromContext(saved []uint64) (pc uint64, registers Registers) {
	for number, value := range saved[:ContextWords-1] {
		registers.Set(uint64(number), value)
	}
	return saved[ContextWords-1], registers
}
