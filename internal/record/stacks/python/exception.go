package python

import (
	"encoding/binary"
	"slices"

	"mpitrace/shim/cpython"
)

// mostRaised bounds the frames of a traceback that are kept, which are the innermost.
const mostRaised = 32

// Traceback returns where the exception that a thread is handling was raised, innermost first: in an
// except or finally block, or in the __exit__ of a with block. Nothing else of the exception is read.
func (in *Interpreter) Traceback(tid int) (frames []Frame) {
	in.reading.Lock()
	defer in.reading.Unlock()
	l := &in.layout
	follow := func(address, offset uint64) uint64 {
		if address == 0 {
			return 0
		}
		next, _ := in.pointer(address + offset) // zero ends the walk
		return next
	}
	err := in.eachState(tid, func(state object) error {
		exception := follow(state.word(l.ThreadHandling), l.HandlingValue)
		if exception == 0 || cpython.IsA(in.memory, exception, "NoneType") {
			return nil
		}
		entry := follow(exception, l.ExceptionTraceback)
		for depth := 0; entry != 0 && depth < mostCodes && cpython.IsA(in.memory, entry, "traceback"); depth++ {
			traceback, err := in.read(entry, cpython.TracebackLasti+4)
			if err != nil {
				return err
			}
			frame := traceback.word(cpython.TracebackFrame)
			if l.FrameObjectFrame != 0 {
				frame = follow(frame, l.FrameObjectFrame)
			}
			code, err := in.code(follow(frame, l.FrameCode) &^ cpython.CodeTagBits)
			if err != nil {
				return err
			}
			frames = append(frames, Frame{Code: code, offset: int(int32(binary.LittleEndian.Uint32(traceback[cpython.TracebackLasti:])))})
			entry = traceback.word(cpython.TracebackNext)
		}
		return nil
	})
	if err != nil {
		return nil
	}
	slices.Reverse(frames)
	return frames[:min(len(frames), mostRaised)]
}
