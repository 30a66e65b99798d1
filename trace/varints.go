package trace

import "encoding/binary"

// varints reads numbers from untrusted bytes. Once it has failed, it yields zeros.
type varints struct {
	data   []byte
	failed bool
}

func (v *varints) fail() { v.data, v.failed = nil, true }

func (v *varints) unsigned() uint64 {
	if len(v.data) > 0 && v.data[0] < 0x80 {
		value := v.data[0]
		v.data = v.data[1:]
		return uint64(value)
	}
	value, n := binary.Uvarint(v.data)
	if n <= 0 {
		v.fail()
		return 0
	}
	v.data = v.data[n:]
	return value
}

func (v *varints) signed() int64 { return unzigzag(v.unsigned()) }

func (v *varints) int32() int32 { return int32(v.signed()) }

func (v *varints) time() Time { return min(max(Time(v.unsigned()), 0), maxTime) }

func (v *varints) count() uint64 { return min(v.unsigned(), maxFolded) }

func unzigzag(u uint64) int64 { return int64(u>>1) ^ -int64(u&1) }

// length reads the length of a list whose elements take at least elementSize bytes each.
func (v *varints) length(elementSize int) int {
	n := v.unsigned()
	if n > uint64(len(v.data)/elementSize) {
		v.fail()
		return 0
	}
	return int(n)
}

func (v *varints) bytes(n int) []byte {
	if n > len(v.data) {
		v.fail()
		return nil
	}
	taken := v.data[:n]
	v.data = v.data[n:]
	return taken
}

// sections reads the sizes of some sections, and then each of them.
func (v *varints) sections(into []*[]byte) {
	sizes := make([]int, len(into))
	for i := range sizes {
		sizes[i] = v.length(1)
	}
	for i, size := range sizes {
		*into[i] = v.bytes(size)
	}
}
