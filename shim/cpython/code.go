package cpython

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"strings"
)

// A running process may free an object while it is read, so no size is taken on trust.
const (
	longestName      = 4096
	longestLineTable = 16 << 20
)

var errNoCode = errors.New("not a code object")

// Code is what a code object says of its source.
type Code struct {
	File, Function string
	Header         CodeHeader

	minor int
	lines []byte
}

// CodeHeader tells a code object from a later one at the same address.
type CodeHeader struct {
	kind, file, name, lines uint64
	firstLine               int32
}

// Locate returns the source line of the instruction that lies offset bytes into the instructions of the
// code object at an address. Memory is the process's, by address.
func Locate(memory io.ReaderAt, minor int, address uint64, offset int) (file, function string, line int, err error) {
	layout := LayoutOf(minor)
	if layout == nil {
		return "", "", 0, fmt.Errorf("the layout of Python 3.%d is unknown", minor)
	}
	code, err := layout.ReadCode(memory, address)
	if err != nil {
		return "", "", 0, err
	}
	return code.File, code.Function, code.Line(offset), nil
}

// ReadCodeHeader takes one read.
func (l *Layout) ReadCodeHeader(memory io.ReaderAt, address uint64) (CodeHeader, error) {
	object, err := read(memory, address, l.CodeLines+8)
	if err != nil {
		return CodeHeader{}, err
	}
	return CodeHeader{
		kind: word(object, ObjectType), file: word(object, l.CodeFile), name: word(object, l.CodeName),
		lines: word(object, l.CodeLines), firstLine: int32(binary.LittleEndian.Uint32(object[l.CodeFirstLine:])),
	}, nil
}

// ReadCode reads the code object at an address, and fails if something else lies there.
func (l *Layout) ReadCode(memory io.ReaderAt, address uint64) (*Code, error) {
	header, err := l.ReadCodeHeader(memory, address)
	if err != nil {
		return nil, err
	}
	if !isType(memory, header.kind, "code") {
		return nil, errNoCode
	}
	code := &Code{Header: header, minor: l.Minor}
	if code.File, err = l.readString(memory, header.file); err != nil {
		return nil, err
	}
	if code.Function, err = l.readString(memory, header.name); err != nil {
		return nil, err
	}
	if code.lines, err = readBytes(memory, header.lines); err != nil {
		return nil, err
	}
	return code, nil
}

// IsA reports whether the type of the object at an address has a name.
func IsA(memory io.ReaderAt, address uint64, name string) bool {
	kind, err := read(memory, address+ObjectType, 8)
	return err == nil && isType(memory, word(kind, 0), name)
}

func isType(memory io.ReaderAt, kind uint64, name string) bool {
	pointer, err := read(memory, kind+TypeName, 8)
	if err != nil {
		return false
	}
	text, err := read(memory, word(pointer, 0), uint64(len(name))+1)
	return err == nil && string(text) == name+"\x00"
}

func readBytes(memory io.ReaderAt, address uint64) ([]byte, error) {
	object, err := read(memory, address, BytesData)
	if err != nil {
		return nil, err
	}
	if !isType(memory, word(object, ObjectType), "bytes") || word(object, BytesSize) > longestLineTable {
		return nil, errNoCode
	}
	return read(memory, address+BytesData, word(object, BytesSize))
}

func (l *Layout) readString(memory io.ReaderAt, address uint64) (string, error) {
	object, err := read(memory, address, UnicodeState+1)
	if err != nil {
		return "", err
	}
	length, state := word(object, UnicodeLength), object[UnicodeState]
	width, compact, ascii := uint64(state>>2&7), state>>5&1 != 0, state>>6&1 != 0
	if length > longestName || width != 1 && width != 2 && width != 4 {
		return "", errNoCode
	}
	start := address + l.CompactData
	if !compact { // an instance of a subclass of str points to its characters
		pointer, err := read(memory, start, 8)
		if err != nil {
			return "", err
		}
		start = word(pointer, 0)
	} else if ascii {
		start = address + l.ASCIIData
	}
	characters, err := read(memory, start, length*width)
	return decodeString(characters, int(width)), err
}

func decodeString(characters []byte, width int) string {
	var text strings.Builder
	for ; len(characters) > 0; characters = characters[width:] {
		var point [4]byte
		copy(point[:], characters[:width])
		// Python keeps the bytes of a file's name that its locale can't decode as these surrogates.
		if r := rune(binary.LittleEndian.Uint32(point[:])); 0xdc80 <= r && r <= 0xdcff {
			text.WriteByte(point[0])
		} else {
			text.WriteRune(r)
		}
	}
	return strings.ToValidUTF8(text.String(), "\ufffd")
}

func read(memory io.ReaderAt, address, size uint64) ([]byte, error) {
	data := make([]byte, size)
	if n, err := memory.ReadAt(data, int64(address)); n < len(data) {
		return nil, fmt.Errorf("reading a Python object: %w", err)
	}
	return data, nil
}

func word(object []byte, offset uint64) uint64 { return binary.LittleEndian.Uint64(object[offset:]) }
