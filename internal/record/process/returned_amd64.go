package process

import (
	"bytes"
	"encoding/binary"

	"mpitrace/internal/record/stacks/unwind"
)

const codeBeforeReturn = 24

// returnedCall returns the system call that some code ends with, or nil. Its arguments are still in
// their registers. Its number is not, so that comes from the instruction that loaded it.
func returnedCall(code [codeBeforeReturn]byte, registers *unwind.Registers) *wait {
	const syscall, zeroEAX, loadEAX = "\x0f\x05", "\x31\xc0", 0xb8
	const rdx, rdi = 1, 5
	before, ok := bytes.CutSuffix(code[:], []byte(syscall))
	if !ok {
		return nil
	}
	w := &wait{}
	w.args[0], _ = registers.Get(rdi)
	w.args[2], _ = registers.Get(rdx)
	if bytes.HasSuffix(before, []byte(zeroEAX)) {
		return w
	}
	for i := len(before) - 5; i >= 0; i-- {
		if n := binary.LittleEndian.Uint32(before[i+1:]); before[i] == loadEAX && n < 1024 {
			w.number = int(n)
			return w
		}
	}
	return nil
}
