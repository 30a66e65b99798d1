package otf2

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
	"math/bits"
	"os"
)

// The bytes that frame records.
const (
	endOfChunk    = 0
	endOfBuffer   = 1
	endOfFile     = 2
	chunkHeader   = 3
	timestamp     = 5
	attributeList = 6
	littleEndian  = 0x42
)

const (
	undefined = math.MaxUint32 // a reference to nothing

	// A reader holds one chunk for each location, so events take the smallest size.
	smallestChunk = 256 << 10
	largestChunk  = 16 << 20

	headerSize    = 18
	timestampSize = 9
	trailerSize   = 2
)

// fields is encoded data. Each method appends to it.
type fields []byte

func (f fields) u8(v uint8) fields { return append(f, v) }

func (f fields) u32(v uint32) fields {
	if v == undefined {
		return append(f, 0xff)
	}
	return f.u64(uint64(v))
}

// u64 appends the number of significant bytes, and then those.
func (f fields) u64(v uint64) fields {
	size := (bits.Len64(v) + 7) / 8
	return f.u8(uint8(size)).full64(v)[:len(f)+1+size]
}

func (f fields) full32(v uint32) fields { return binary.LittleEndian.AppendUint32(f, v) }

func (f fields) full64(v uint64) fields { return binary.LittleEndian.AppendUint64(f, v) }

func (f fields) text(s string) fields { return append(append(f, s...), 0) }

// record appends a record with its length, by which a reader skips what it does not know.
func (f fields) record(kind uint8, body fields) fields {
	if len(body) < 0xff {
		return append(f.u8(kind).u8(uint8(len(body))), body...)
	}
	return append(f.u8(kind).u8(0xff).full64(uint64(len(body))), body...)
}

// chunkedFile writes records in chunks of one size, which a reader seeks by. No record spans two.
// The file is open only while a chunk is written, as a rank may have more threads than we have descriptors.
type chunkedFile struct {
	path      string
	chunkSize int
	chunk     fields
	events    uint64
	now       uint64 // the time of the last event
	err       error  // the first
}

func newChunkedFile(path string, chunkSize int) *chunkedFile {
	f := &chunkedFile{path: path, chunkSize: chunkSize}
	f.beginChunk()
	return f
}

// beginChunk writes the number of the chunk's first event, and leaves room for that of its last.
func (f *chunkedFile) beginChunk() {
	f.chunk = f.chunk[:0].u8(chunkHeader).u8(littleEndian).full64(f.events + 1).full64(0)
}

func (f *chunkedFile) reserve(size int) {
	if len(f.chunk)+size+trailerSize <= f.chunkSize {
		return
	}
	if headerSize+size+trailerSize > f.chunkSize {
		f.err = fmt.Errorf("a definition takes %d bytes, which is more than OTF2 allows", size)
	}
	f.chunk = append(f.chunk, make([]byte, max(f.chunkSize-len(f.chunk), 0))...) // each is an endOfChunk
	f.flush()
	f.beginChunk()
}

func (f *chunkedFile) flush() {
	if f.err != nil {
		return
	}
	binary.LittleEndian.PutUint64(f.chunk[headerSize-8:], f.events)
	var file *os.File
	if file, f.err = os.OpenFile(f.path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600); f.err == nil {
		_, err := file.Write(f.chunk)
		f.err = errors.Join(err, file.Close())
	}
}

func (f *chunkedFile) define(record fields) {
	f.reserve(len(record))
	f.chunk = append(f.chunk, record...)
}

// event writes a record, with any attributes before it. Time never runs backwards: an early event is late.
func (f *chunkedFile) event(at uint64, record fields) {
	f.reserve(timestampSize + len(record))
	if at > f.now || len(f.chunk) == headerSize {
		f.now = max(f.now, at)
		f.chunk = f.chunk.u8(timestamp).full64(f.now)
	}
	f.chunk = append(f.chunk, record...)
	f.events++
}

func (f *chunkedFile) close() error {
	f.chunk = f.chunk.u8(endOfFile).u8(endOfBuffer)
	f.flush()
	return f.err
}
