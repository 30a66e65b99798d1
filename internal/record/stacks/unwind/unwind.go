// Package unwind walks the stack of another process by the call-frame information in .eh_frame,
// which programs have even without frame pointers or debug information. It reads that information
// from the process's memory, so a file that was replaced since it was loaded does no harm.
package unwind

import (
	"debug/elf"
	"encoding/binary"
	"io"
	"maps"
	"slices"

	"mpitrace/trace"
)

// Of a deep stack only the two ends are kept. No stack of the usual 8 MiB is as deep as maxDepth.
const (
	innerFrames, outerFrames = 48, 16
	maxDepth                 = 1 << 20
)

// Registers has the values that are known, by their DWARF numbers.
type Registers map[uint64]uint64

// Mapping is a range of a process's memory.
type Mapping struct {
	Start, End uint64
	Offset     uint64 // within the file
	Path       string
}

// Frame is a return address as the ELF file of its module numbers it. Where a thread was
// interrupted, and nothing will return, it is one past the address of the instruction.
type Frame struct {
	Module string
	Offset uint64
	// The frame's part of the stack is from SP up to CFA. Either is zero if it is unknown.
	SP, CFA uint64
	// LeftOut, unless zero, says that this is no frame, and stands for so many.
	LeftOut int
	// Python is set in a Python frame that was merged in, which has only a Module beside it.
	Python *trace.Site
}

// Process is the address space in which stacks are walked.
type Process struct {
	Memory   io.ReaderAt
	Mappings []Mapping // in order of address
	Uncut    bool      // Stack keeps every frame, for a caller that will Cut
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
func (p Process) Stack(pc uint64, registers Registers) (frames []Frame, whole bool) {
	var outer [outerFrames]Frame // a ring
	depth := 0
	p.Memory = &window{memory: p.Memory}
	whole = p.walk(pc, registers, func(frame Frame) {
		if depth < innerFrames || p.Uncut {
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

// place is what is known of an address. A recursion meets the same few again and again.
type place struct {
	frame Frame
	row   *row // nil without unwind tables
}

func (p Process) walk(pc uint64, registers Registers, visit func(Frame)) (whole bool) {
	places, interrupted := map[uint64]place{}, true
	for range maxDepth {
		if interrupted {
			pc++
		}
		at, ok := places[pc]
		if !ok {
			m, ok := p.moduleAt(pc - 1)
			if !ok {
				return false
			}
			at.frame = Frame{Module: m.path, Offset: pc - m.bias}
			if row, ok := p.rowAt(m, pc-1); ok {
				at.row = row
			}
			places[pc] = at
		}
		if at.frame.SP = registers[StackPointer]; at.row != nil {
			at.frame.CFA, _ = p.value(at.row.cfa, 0, registers)
		}
		if visit(at.frame); at.row == nil {
			return false
		}
		if at.row.rules[at.row.returnColumn].kind == undefined {
			return true
		}
		registers = p.caller(at.row, registers)
		if pc, ok = registers[at.row.returnColumn]; !ok || pc == 0 {
			return ok
		}
		pc &= addressMask
		interrupted = at.row.signalFrame
	}
	return false
}

// window keeps the page that was last read, which spares a deep stack a system call for each word.
type window struct {
	memory io.ReaderAt
	page   [4096]byte
	start  int64
	filled bool
}

func (w *window) ReadAt(into []byte, address int64) (int, error) {
	const size = int64(len(w.page))
	start := address &^ (size - 1)
	if address+int64(len(into)) > start+size {
		return w.memory.ReadAt(into, address)
	}
	if !w.filled || start != w.start {
		_, err := w.memory.ReadAt(w.page[:], start)
		if w.start, w.filled = start, err == nil; err != nil {
			return w.memory.ReadAt(into, address)
		}
	}
	return copy(into, w.page[address-start:]), nil
}

// caller returns those registers of the calling frame that can be known.
func (p Process) caller(row *row, callee Registers) Registers {
	cfa, ok := p.value(row.cfa, 0, callee)
	if !ok {
		return nil
	}
	registers := maps.Clone(callee)
	registers[StackPointer] = cfa
	for number, rule := range row.rules {
		if value, ok := p.value(rule, cfa, callee); ok {
			registers[number] = value
		} else {
			delete(registers, number)
		}
	}
	return registers
}

func (p Process) value(r rule, cfa uint64, registers Registers) (value uint64, ok bool) {
	switch r.kind {
	case fromCFA:
		value, ok = cfa+uint64(r.offset), true
	case fromRegister:
		value, ok = registers[r.register]
		value += uint64(r.offset)
	case fromExpression:
		value, ok = p.evaluate(r.expression, cfa, registers)
	}
	if ok && r.saved {
		return p.word(value)
	}
	return value, ok
}

func (p Process) word(address uint64) (uint64, bool) {
	var word uint64
	ok := p.decode(address, &word)
	return word, ok
}

func (p Process) decode(address uint64, into any) bool {
	section := io.NewSectionReader(p.Memory, int64(address), int64(binary.Size(into)))
	return binary.Read(section, binary.LittleEndian, into) == nil
}

type module struct {
	path  string
	bias  uint64 // address in memory less address in the file
	index uint64 // address of .eh_frame_hdr, or zero
}

// moduleAt finds the ELF header that belongs to an address: at the nearest mapping below it that
// holds the start of the same file.
func (p Process) moduleAt(address uint64) (module, bool) {
	var header Mapping
	for _, m := range p.Mappings {
		if m.Offset == 0 && m.Path != "" {
			header = m
		}
		if m.Start <= address && address < m.End && m.Path != "" && m.Path == header.Path {
			return p.readModule(header)
		}
	}
	return module{}, false
}

func (p Process) readModule(at Mapping) (module, bool) {
	var header elf.Header64
	if !p.decode(at.Start, &header) || string(header.Ident[:len(elf.ELFMAG)]) != elf.ELFMAG {
		return module{}, false
	}
	segments := make([]elf.Prog64, header.Phnum)
	if !p.decode(at.Start+header.Phoff, segments) {
		return module{}, false
	}
	m, loaded := module{path: at.Path}, false
	for _, s := range segments {
		switch kind := elf.ProgType(s.Type); {
		case kind == elf.PT_LOAD && !loaded:
			m.bias, loaded = at.Start-(s.Vaddr-s.Off), true
		case kind == elf.PT_GNU_EH_FRAME && loaded:
			m.index = m.bias + s.Vaddr
		}
	}
	return m, loaded
}
