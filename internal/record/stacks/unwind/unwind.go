// Package unwind walks the stack of another process by the call-frame information in .eh_frame,
// which programs have even without frame pointers or debug information. It reads that information
// from the process's memory, so a file that was replaced since it was loaded does no harm. What it
// has parsed serves every process that has loaded the same file.
package unwind

import (
	"io"
	"slices"

	"mpitrace/trace"
)

// Of a deep stack only the two ends are kept. No stack of the usual 8 MiB is as deep as maxDepth.
const (
	innerFrames, outerFrames = 96, 32
	maxDepth                 = 1 << 20
)

// Frame is a return address as the ELF file of its module numbers it. Where a thread was
// interrupted, and nothing will return, it is one past the address of the instruction.
type Frame struct {
	Module string
	Offset uint64
	// The frame's part of the stack is from SP up to CFA. Either is zero if it is unknown.
	SP, CFA uint64
	// Signal says that the kernel made the frame for a handler, and the next one was interrupted.
	Signal bool
	// LeftOut, unless zero, says that this is no frame, and stands for so many.
	LeftOut int
	// Python is set in a Python frame that was merged in, which has only a Module beside it.
	Python *trace.Site
}

// Keeps says whether Cut keeps the frame at an index of so many.
func Keeps(index, depth int) bool { return index < innerFrames || index >= depth-outerFrames }

// Cut leaves out the middle of a deep stack, as Stack does.
func Cut(frames []Frame) []Frame {
	excess := len(frames) - innerFrames - outerFrames
	if excess <= 0 {
		return frames
	}
	return slices.Concat(frames[:innerFrames], []Frame{{LeftOut: excess}}, frames[innerFrames+excess:])
}

// Stack returns the frames from pc outwards, and whether they reach the thread's first function.
// It reads the thread's stack from stack, by address: that is p.Memory, or a copy.
func (p *Process) Stack(stack io.ReaderAt, pc uint64, registers Registers) (frames []Frame, whole bool) {
	w := walker{process: p, stack: words{memory: stack}}
	if frames, whole = w.frames(pc, registers, nil); whole || len(frames) != 1 {
		return frames, whole
	}
	// Stubs that only jump on often lack tables. The guess counts only if it leads all the way out.
	if guessed, whole := w.frames(pc, registers, atEntry); whole {
		return guessed, true
	}
	return frames, false
}

// StackOfBadCall is Stack for a thread that has just called an address at which there is no code.
func (p *Process) StackOfBadCall(registers Registers) (frames []Frame, whole bool) {
	w := walker{process: p, stack: words{memory: p.Memory}}
	cfa, _ := w.value(&atEntry.cfa, 0, &registers)
	registers = w.caller(atEntry, cfa, &registers)
	pc, _ := registers.Get(atEntry.returnColumn)
	return w.frames(pc&addressMask-1, registers, nil)
}

type walker struct {
	process *Process
	stack   words
}

func (w *walker) frames(pc uint64, registers Registers, guess *row) (frames []Frame, whole bool) {
	var outer [outerFrames]Frame // a ring
	frames, depth := make([]Frame, 0, outerFrames), 0
	whole = w.walk(pc, registers, guess, func(frame Frame) {
		if depth < innerFrames || w.process.Uncut {
			frames = append(frames, frame)
		} else {
			outer[(depth-innerFrames)%outerFrames] = frame
		}
		depth++
	})
	beyond := depth - len(frames)
	if beyond <= outerFrames {
		return append(frames, outer[:beyond]...), whole
	}
	oldest := beyond % outerFrames
	return slices.Concat(frames, []Frame{{LeftOut: beyond - outerFrames}}, outer[oldest:], outer[:oldest]), whole
}

// walk uses guess, which may be nil, if the innermost frame has no tables.
func (w *walker) walk(pc uint64, registers Registers, guess *row, visit func(Frame)) (whole bool) {
	interrupted := true
	for depth := range maxDepth {
		if interrupted {
			pc++
		}
		m := w.process.moduleAt(pc - 1)
		if m == nil {
			return false
		}
		row := w.process.rowAt(m, pc-1)
		if row == nil && depth == 0 {
			row = guess
		}
		frame, known := Frame{Module: m.file.path, Offset: pc - m.bias}, false
		if frame.SP, _ = registers.Get(StackPointer); row != nil {
			frame.CFA, known = w.value(&row.cfa, 0, &registers)
			frame.Signal = row.signalFrame
		}
		if visit(frame); row == nil || row.outermost {
			return row != nil
		}
		// Callers lie higher, unless a signal handler runs on a stack of its own.
		if !known || depth > 0 && !row.signalFrame && frame.CFA < frame.SP {
			return false
		}
		registers = w.caller(row, frame.CFA, &registers)
		if pc, known = registers.Get(row.returnColumn); !known || pc == 0 {
			return known && guess == nil
		}
		pc &= addressMask
		interrupted = row.signalFrame
	}
	return false
}

// caller returns those registers of the calling frame that can be known.
func (w *walker) caller(row *row, cfa uint64, callee *Registers) Registers {
	registers := *callee
	registers.Set(StackPointer, cfa)
	for i := range row.rules {
		rule := &row.rules[i]
		if value, ok := w.value(rule, cfa, callee); ok {
			registers.Set(rule.of, value)
		} else {
			registers.forget(rule.of)
		}
	}
	return registers
}

func (w *walker) value(r *rule, cfa uint64, registers *Registers) (value uint64, ok bool) {
	switch r.kind {
	case fromCFA:
		value, ok = cfa+uint64(r.offset), true
	case fromRegister:
		value, ok = registers.Get(r.register)
		value += uint64(r.offset)
	case fromExpression:
		value, ok = w.evaluate([]byte(r.expression), cfa, registers)
	}
	if ok && r.saved {
		return w.stack.at(value)
	}
	return value, ok
}
