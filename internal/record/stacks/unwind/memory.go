package unwind

import (
	"encoding/binary"
	"io"
)

const pageSize = 4096

// Copy is a piece of a stack as it was at one moment. It reads by address.
type Copy struct {
	Start uint64
	Bytes []byte
	// Rest, unless nil, serves the addresses that were not copied.
	Rest io.ReaderAt
}

// ReadAt implements io.ReaderAt.
func (c *Copy) ReadAt(into []byte, address int64) (n int, err error) {
	if offset := uint64(address) - c.Start; offset < uint64(len(c.Bytes)) {
		n = copy(into, c.Bytes[offset:])
	}
	switch {
	case n == len(into):
		return n, nil
	case c.Rest == nil:
		return n, io.EOF
	}
	more, err := c.Rest.ReadAt(into[n:], address+int64(n))
	return n + more, err
}

// words reads ahead to the end of a page, since a walk goes upwards and a read may be a system call.
type words struct {
	memory io.ReaderAt
	start  uint64
	ahead  []byte
}

func (w *words) at(address uint64) (uint64, bool) {
	const size = 8
	if offset := address - w.start; offset >= uint64(len(w.ahead)) || offset+size > uint64(len(w.ahead)) {
		if w.ahead == nil {
			w.ahead = make([]byte, pageSize)
		}
		n, _ := w.memory.ReadAt(w.ahead[:max(pageSize-address%pageSize, size)], int64(address)) // a copy may end sooner
		if w.start, w.ahead = address, w.ahead[:n]; n < size {
			return 0, false
		}
	}
	return binary.LittleEndian.Uint64(w.ahead[address-w.start:]), true
}

func decode(memory io.ReaderAt, address uint64, into any) bool {
	section := io.NewSectionReader(memory, int64(address), int64(binary.Size(into)))
	return binary.Read(section, binary.LittleEndian, into) == nil
}
