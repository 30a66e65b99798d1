package unwind

import "encoding/binary"

// cursor reads DWARF's encodings. Past the end, or at an encoding that it does not know, it yields
// zeros and stays bad.
type cursor struct {
	data []byte
	bad  bool
}

func (c *cursor) more() bool { return len(c.data) > 0 }

func (c *cursor) fail() { c.data, c.bad = nil, true }

func (c *cursor) take(n uint64) []byte {
	if n > uint64(len(c.data)) {
		c.fail()
		return nil
	}
	taken := c.data[:n]
	c.data = c.data[n:]
	return taken
}

func (c *cursor) fixed(size uint64) uint64 {
	var word [8]byte
	copy(word[:], c.take(size))
	return binary.LittleEndian.Uint64(word[:])
}

func (c *cursor) byte() byte { return byte(c.fixed(1)) }

func (c *cursor) unsigned() uint64 {
	value, n := binary.Uvarint(c.data)
	if n <= 0 {
		c.fail()
		return 0
	}
	c.data = c.data[n:]
	return value
}

func (c *cursor) signed() int64 {
	before := len(c.data)
	value := c.unsigned()
	unused := max(64-7*(before-len(c.data)), 0)
	return int64(value<<unused) >> unused
}

func (c *cursor) block() []byte { return c.take(c.unsigned()) }

// encoded reads a number in the format that the low bits of a DW_EH_PE encoding give.
func (c *cursor) encoded(encoding byte) uint64 {
	switch encoding & 0x7 {
	case 0, 4:
		return c.fixed(8)
	case 1:
		return c.unsigned()
	case 2:
		return c.fixed(2)
	case 3:
		return c.fixed(4)
	}
	c.fail()
	return 0
}
