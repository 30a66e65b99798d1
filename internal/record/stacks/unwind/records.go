package unwind

import (
	"bytes"
	"sort"
)

// maxRecord bounds what is read for one function.
const maxRecord = 1 << 20

// common is a CIE: what the records of many functions share.
type common struct {
	codeUnit     uint64
	dataUnit     int64
	returnColumn uint64
	encoding     byte
	augmented    bool
	signalFrame  bool
	instructions []byte
}

// parseRow reads the rules that hold at pc from the process, or returns nil.
func (p *Process) parseRow(m *module, pc uint64) *row {
	start, address, ok := p.lookUp(m.index, pc)
	if !ok {
		return nil
	}
	fde := p.record(address)
	cie, ok := p.readCommon(address + 4 - fde.fixed(4))
	fde.encoded(cie.encoding) // the start, which the index gave
	size := fde.encoded(cie.encoding)
	if cie.augmented {
		fde.block()
	}
	if !ok || fde.bad || pc-start >= size {
		return nil
	}
	return interpret(cie, fde.data, start-m.bias, start+size-m.bias, pc-m.bias)
}

// lookUp searches .eh_frame_hdr for the last function that starts at or before pc, and its record.
func (p *Process) lookUp(index, pc uint64) (start, record uint64, ok bool) {
	var header struct {
		Format   [4]byte
		_, Count uint32
	}
	// Version 1, with 32-bit offsets from the header: what every linker writes.
	if !decode(p.Memory, index, &header) || header.Format != [4]byte{1, 0x1b, 0x03, 0x3b} {
		return 0, 0, false
	}
	entry := func(i int) (start, record uint64, ok bool) {
		var offsets [2]int32
		ok = decode(p.Memory, index+12+8*uint64(i), &offsets)
		return index + uint64(offsets[0]), index + uint64(offsets[1]), ok
	}
	next := sort.Search(int(header.Count), func(i int) bool {
		start, _, _ := entry(i)
		return start > pc
	})
	if next == 0 {
		return 0, 0, false
	}
	return entry(next - 1)
}

// record returns the body of a CIE or FDE, which is empty if it can't be read.
func (p *Process) record(address uint64) *cursor {
	var size uint32
	if decode(p.Memory, address, &size) && size <= maxRecord {
		if body := make([]byte, size); decode(p.Memory, address+4, body) {
			return &cursor{data: body}
		}
	}
	return &cursor{}
}

func (p *Process) readCommon(address uint64) (common, bool) {
	c := p.record(address)
	id, _ := c.fixed(4), c.byte()
	var letters []byte
	letters, c.data, _ = bytes.Cut(c.data, []byte{0})
	cie := common{codeUnit: c.unsigned(), dataUnit: c.signed(), returnColumn: c.unsigned()}
	extra := &cursor{}
	for _, letter := range letters {
		switch letter {
		case 'z':
			cie.augmented, extra.data = true, c.block()
		case 'R':
			cie.encoding = extra.byte()
		case 'P': // the personality routine
			extra.encoded(extra.byte())
		case 'L': // the encoding of exception tables
			extra.byte()
		case 'S':
			cie.signalFrame = true
		}
	}
	cie.instructions = c.data
	return cie, id == 0 && !c.bad && !extra.bad
}
