package unwind

import "golang.org/x/sys/unix"

// StackPointer is the DWARF number of sp.
const StackPointer = 31

// addressMask removes the signature that pointer authentication puts on a return address.
const addressMask = 1<<48 - 1

// FromPtrace numbers a stopped thread's registers as DWARF does.
func FromPtrace(r *unix.PtraceRegs) Registers {
	registers := Registers{StackPointer: r.Sp}
	for number, value := range r.Regs {
		registers[uint64(number)] = value
	}
	return registers
}
