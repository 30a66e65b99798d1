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
	err := in.eachState(tid, func(state object) (err error) {
		exception := in.follow(state.word(l.ThreadHandling), l.HandlingValue)
		if exception != 0 && !cpython.IsA(in.memory, exception, "NoneType") {
			frames, err = in.traceback(in.follow(exception, l.ExceptionTraceback))
		}
		return err
	})
	if err != nil {
		return nil
	}
	return frames
}

// TracebackAt returns the frames of a traceback object, innermost first.
func (in *Interpreter) TracebackAt(address uint64) []Frame {
	in.reading.Lock()
	defer in.reading.Unlock()
	frames, _ := in.traceback(address) // none, if it changed meanwhile
	return frames
}

func (in *Interpreter) traceback(entry uint64) (frames []Frame, err error) {
	l := &in.layout
	for depth := 0; entry != 0 && depth < mostCodes && cpython.IsA(in.memory, entry, "traceback"); depth++ {
		traceback, err := in.read(entry, cpython.TracebackLasti+4)
		if err != nil {
			return nil, err
		}
		frame := traceback.word(cpython.TracebackFrame)
		if l.FrameObjectFrame != 0 {
			frame = in.follow(frame, l.FrameObjectFrame)
		}
		code, err := in.code(in.follow(frame, l.FrameCode) &^ cpython.CodeTagBits)
		if err != nil {
			return nil, err
		}
		frames = append(frames, Frame{Code: code, offset: int(int32(binary.LittleEndian.Uint32(traceback[cpython.TracebackLasti:])))})
		entry = traceback.word(cpython.TracebackNext)
	}
	slices.Reverse(frames)
	return frames[:min(len(frames), mostRaised)], nil
}

func (in *Interpreter) follow(address, offset uint64) uint64 {
	if address == 0 {
		return 0
	}
	next, _ := in.pointer(address + offset) // zero ends the walk
	return next
}
