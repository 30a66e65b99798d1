package perf

import (
	"encoding/binary"
	"math/bits"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"mpitrace/internal/record/stacks/unwind"
)

// Sample is a thread at one moment.
type Sample struct {
	At        int64 // by CLOCK_MONOTONIC
	PC        uint64
	Registers unwind.Registers
	Stack     unwind.Copy // from the stack pointer up; valid only during the visit
	// Remapped says that the thread may have loaded code since the sample before.
	Remapped bool
	// Newest says that no later sample was waiting.
	Newest bool
}

const recordHeader = 8

// Read visits the samples that have come since the last Read, and counts those that found no room.
func (e *Event) Read(visit func(*Sample)) (lost uint64) {
	head, sample := atomic.LoadUint64(&e.header.Data_head), &e.sample
	for tail := e.header.Data_tail; tail < head; {
		header := e.at(tail, recordHeader)
		kind, size := binary.LittleEndian.Uint32(header), uint64(binary.LittleEndian.Uint16(header[6:]))
		if size < recordHeader {
			break
		}
		body := e.at(tail+recordHeader, size-recordHeader)
		switch tail += size; kind {
		case unix.PERF_RECORD_MMAP:
			sample.Remapped = true
		case unix.PERF_RECORD_LOST:
			lost, sample.Remapped = lost+binary.LittleEndian.Uint64(body[8:]), true
		case unix.PERF_RECORD_SAMPLE:
			if sample.Newest = head-tail < size; sample.parse(body) {
				visit(sample)
				sample.Remapped = false
			}
		}
	}
	atomic.StoreUint64(&e.header.Data_tail, head)
	return lost
}

func (e *Event) at(position, size uint64) []byte {
	rest := e.ring[position%uint64(len(e.ring)):]
	if size <= uint64(len(rest)) {
		return rest[:size]
	}
	e.joined = append(append(e.joined[:0], rest...), e.ring[:size-uint64(len(rest))]...)
	return e.joined
}

// parse reads the time, the kind of registers, these, the room for the stack, that, and how much of it is filled.
func (s *Sample) parse(body []byte) bool {
	word := func(i int) uint64 { return binary.LittleEndian.Uint64(body[8*i:]) }
	count := bits.OnesCount64(registerMask)
	if len(body) < 8*(count+4) || word(1) != unix.PERF_SAMPLE_REGS_ABI_64 {
		return false
	}
	s.At, s.PC = int64(word(0)), word(2+pcIndex)
	for i, number := range dwarfNumbers {
		s.Registers.Set(number, word(2+i))
	}
	stack := body[8*(count+3) : len(body)-8]
	s.Stack.Start, _ = s.Registers.Get(unwind.StackPointer)
	s.Stack.Bytes = stack[:min(word(len(body)/8-1), uint64(len(stack)))]
	return true
}
