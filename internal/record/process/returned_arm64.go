package process

import (
	"math"

	"mpitrace/internal/record/stacks/unwind"
)

const codeBeforeReturn = 4

// returnedCall returns the system call that some code ends with, or nil. Its result has overwritten
// its first argument.
func returnedCall(code [codeBeforeReturn]byte, registers *unwind.Registers) *wait {
	const svc = "\x01\x00\x00\xd4"
	n, known := registers.Get(8)
	if string(code[:]) != svc || !known {
		return nil
	}
	w := &wait{number: int(n)}
	w.args[0] = math.MaxUint64
	w.args[2], _ = registers.Get(2)
	return w
}
