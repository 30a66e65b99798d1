package python

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"runtime"
	"slices"

	"mpitrace/shim/cpython"
)

// The lists of a running process may be read halfway through a change, and then seem endless.
const (
	mostThreads = 1 << 14
	mostFrames  = 1 << 20
	mostCodes   = 1 << 12 // that are remembered
	attempts    = 3
)

var errChanged = errors.New("they changed while they were read")

// pthreadTID is where glibc keeps the kernel's number of a thread, which Python has only from 3.11.
var pthreadTID = map[string]uint64{"amd64": 720, "arm64": 208}[runtime.GOARCH]

// Frame is a Python function at the line that it runs.
type Frame struct {
	Code *cpython.Code
	// offset is that of the instruction. Lines are looked up only for the frames that a deep stack keeps.
	offset int
	// anchor is an address in the native frame of the evaluator that runs this frame, or zero in 3.9.
	anchor uint64
}

// Line is zero for the few instructions that have none.
func (f Frame) Line() int { return f.Code.Line(f.offset) }

// Frames returns the Python frames of a thread, innermost first, whether or not it holds the GIL. If
// the thread runs Python meanwhile, they may be from different moments.
func (in *Interpreter) Frames(tid int) (frames []Frame, err error) {
	in.reading.Lock()
	defer in.reading.Unlock()
	for range attempts {
		if frames, err = in.framesOnce(tid); err == nil {
			break
		}
	}
	return frames, err
}

func (in *Interpreter) framesOnce(tid int) (all []Frame, _ error) {
	if err := in.eachState(tid, func(state object) error {
		frames, err := in.walk(state)
		all = append(all, frames...)
		return err
	}); err != nil {
		return nil, err
	}
	return all, nil
}

// eachState looks in every subinterpreter, since a thread has a state in each that it has entered.
func (in *Interpreter) eachState(tid int, visit func(state object) error) error {
	l := &in.layout
	visits := 0
	interpreter, err := in.pointer(in.runtime + l.RuntimeInterpreters)
	for ; err == nil && interpreter != 0; interpreter, err = in.pointer(interpreter + l.InterpreterNext) {
		thread, err := in.pointer(interpreter + l.InterpreterThreads)
		if visits++; err != nil || visits > mostThreads {
			return errChanged
		}
		for thread != 0 {
			state, err := in.read(thread, max(l.ThreadPthread, l.ThreadTID)+8)
			if visits++; err != nil || visits > mostThreads {
				return errChanged
			}
			if in.tidOf(state) == tid && visit(state) != nil {
				return errChanged
			}
			thread = state.word(l.ThreadNext)
		}
	}
	if err != nil {
		return errChanged
	}
	return nil
}

func (in *Interpreter) tidOf(state object) int {
	if in.layout.ThreadTID != 0 {
		return int(state.word(in.layout.ThreadTID))
	}
	tid, _ := in.pointer(state.word(in.layout.ThreadPthread) + pthreadTID) // zero if the thread is gone
	return int(int32(tid))
}

func (in *Interpreter) walk(state object) (frames []Frame, err error) {
	l := &in.layout
	address, record := state.word(l.ThreadFrame), uint64(0)
	if l.Minor == 10 || l.Minor == 11 {
		record = state.word(l.ThreadCFrame)
	}
	if l.ThreadFrame == 0 {
		if address, err = in.pointer(state.word(l.ThreadCFrame) + l.CFrameFrame); err != nil {
			return nil, err
		}
	}
	near := page{memory: in.memory}
	checked, anchored, milestone := map[uint64]*cpython.Code{}, 0, uint64(0)
	for depth := 1; address != 0; depth++ {
		frame, err := near.read(address, max(l.FrameLasti+4, l.FrameOwner+1))
		if err != nil || address == milestone || depth > mostFrames {
			return nil, cmp.Or(err, errChanged)
		}
		if depth&(depth-1) == 0 {
			milestone = address // a loop comes back to one
		}
		anchor := uint64(0)
		if l.OwnerEntry != 0 && uint64(frame[l.FrameOwner]) >= l.OwnerEntry {
			anchor = address
		} else if frames, err = in.appendFrame(frames, frame, checked); err != nil {
			return nil, err
		}
		if record != 0 && (l.Minor == 10 || frame[l.FrameIsEntry] != 0) {
			anchor = record
			record, _ = in.pointer(record + l.CFramePrevious) // without it, the frames are placed as in 3.9
		}
		for ; anchor != 0 && anchored < len(frames); anchored++ {
			frames[anchored].anchor = anchor
		}
		address = frame.word(l.FramePrevious)
	}
	return frames, nil
}

func (in *Interpreter) appendFrame(frames []Frame, frame object, checked map[uint64]*cpython.Code) ([]Frame, error) {
	l := &in.layout
	address := frame.word(l.FrameCode) &^ cpython.CodeTagBits
	code := checked[address]
	if code == nil {
		var err error
		if code, err = in.code(address); err != nil {
			return nil, err
		}
		checked[address] = code
	}
	if code.File == "__init__" { // the interpreter's own, between a constructor and its caller
		return frames, nil
	}
	if l.FrameLasti != 0 {
		return append(frames, Frame{Code: code, offset: l.LastiOffset(int32(binary.LittleEndian.Uint32(frame[l.FrameLasti:])))}), nil
	}
	return append(frames, Frame{Code: code, offset: int(frame.word(l.FrameInstruction) - address - l.CodeInstructions)}), nil
}

func (in *Interpreter) code(address uint64) (*cpython.Code, error) {
	// The code of a module or of exec is soon freed, and the next is often laid out just like it.
	if known := in.codes[address]; known != nil && known.Function != "<module>" {
		if header, err := in.layout.ReadCodeHeader(in.memory, address); err == nil && header == known.Header {
			return known, nil
		}
	}
	code, err := in.layout.ReadCode(in.memory, address)
	if len(in.codes) >= mostCodes {
		clear(in.codes)
	}
	in.codes[address] = code
	return code, err
}

// object is a copy of one of the interpreter's structures.
type object []byte

func (o object) word(offset uint64) uint64 { return binary.LittleEndian.Uint64(o[offset:]) }

func (in *Interpreter) read(address, size uint64) (object, error) {
	data := make(object, size)
	_, err := in.memory.ReadAt(data, int64(address))
	return data, err
}

// page spares a system call for each frame, since frames mostly lie side by side.
type page struct {
	memory io.ReaderAt
	start  uint64
	bytes  object
}

// read returns what is valid until the next read.
func (p *page) read(address, size uint64) (object, error) {
	const pageSize = 4096
	if offset := address - p.start; offset < uint64(len(p.bytes)) && offset+size <= uint64(len(p.bytes)) {
		return p.bytes[offset:], nil
	}
	offset := address % pageSize
	length := int(max(pageSize, offset+size))
	p.start, p.bytes = address-offset, slices.Grow(p.bytes[:0], length)[:length]
	if _, err := p.memory.ReadAt(p.bytes, int64(p.start)); err != nil {
		p.bytes = nil
		return nil, err
	}
	return p.bytes[offset:], nil
}

func (in *Interpreter) pointer(address uint64) (uint64, error) {
	data, err := in.read(address, 8)
	return data.word(0), err
}
