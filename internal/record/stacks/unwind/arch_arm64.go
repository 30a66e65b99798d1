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
