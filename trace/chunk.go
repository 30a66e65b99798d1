package trace

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"sync"

	"mpitrace/trace/layout"
)

// Preamble begins every file of chunks. Its last two bytes are the version of the format.
const Preamble = signature + "\x02\x00"

const (
	signature  = layout.Magic
	version    = 2
	marker     = "\x8cMTc"
	headerSize = 60
)

// The limits of the format, which docs/trace-format.md states too.
const (
	maxRanks       = 1 << 22
	maxStateSize   = 256 << 20 // of one chunk, decompressed
	maxHistorySize = 32 << 20
	maxChunkEvents = 1 << 14
	// maxExpansion ties a reader's work to the size of the file. The writer pads what compresses better.
	maxExpansion = 16
	maxTime      = 1 << 60
)

type kind uint8

// Kinds from firstHistoryKind on are history. A sealed file has its state before them.
const (
	kindSeal  kind = 1
	kindRun   kind = 2
	kindHost  kind = 3
	kindPulse kind = 4
	// kindSummary is made from the others, and read only by ReadSummaries.
	kindSummary kind = 5

	firstHistoryKind kind = 128
	kindEvents       kind = 128
	kindNetwork      kind = 129
	kindSamples      kind = 130
)

const (
	flagFrozen     = 1 << iota // state that was set aside before the job was killed
	flagAfterGap               // calls were lost between the previous chunk of the rank and this one
	flagCheckpoint             // the chunk has the exact counts that hold at its start
)

// header describes a chunk. All but from, to and events identify it or its payload.
type header struct {
	part     PartID
	from, to Time
	rank     int32
	serial   uint32
	events   uint32
	stored   uint32 // bytes of payload in the file
	size     uint32 // bytes of payload once decompressed
	checksum uint32 // of the stored payload
	kind     kind
	flags    uint8
	format1  bool // merging decodes nothing, so each chunk keeps its version
}

var (
	le         = binary.LittleEndian
	castagnoli = crc32.MakeTable(crc32.Castagnoli)
)

func checksum(data []byte) uint32 { return crc32.Checksum(data, castagnoli) }

func (h *header) put(b []byte) {
	copy(b, marker)
	b[4], b[5] = byte(h.kind), h.flags
	le.PutUint16(b[6:], version)
	if h.format1 {
		le.PutUint16(b[6:], 1)
	}
	le.PutUint64(b[8:], uint64(h.part))
	le.PutUint32(b[16:], uint32(h.rank))
	le.PutUint32(b[20:], h.serial)
	le.PutUint64(b[24:], uint64(h.from))
	le.PutUint64(b[32:], uint64(h.to))
	le.PutUint32(b[40:], h.events)
	le.PutUint32(b[44:], h.stored)
	le.PutUint32(b[48:], h.size)
	le.PutUint32(b[52:], h.checksum)
	le.PutUint32(b[56:], checksum(b[:56]))
}

func knownVersion(b []byte) bool { return le.Uint16(b) >= 1 && le.Uint16(b) <= version }

// hasPreamble reports whether b begins with the Preamble of this or an earlier version.
func hasPreamble(b []byte) bool {
	return len(b) >= len(Preamble) && string(b[:len(signature)]) == signature && knownVersion(b[len(signature):])
}

// reader reads a part of the payload by the rules of the chunk's version.
func (h *header) reader(data []byte) dictionaryReader {
	return dictionaryReader{varints: varints{data: data}, format1: h.format1}
}

// parseHeader reports false unless b begins with an intact header of a known version.
func parseHeader(b []byte) (header, bool) {
	if len(b) < headerSize || string(b[:len(marker)]) != marker ||
		!knownVersion(b[6:]) || le.Uint32(b[56:]) != checksum(b[:56]) {
		return header{}, false
	}
	return header{
		kind: kind(b[4]), flags: b[5], format1: le.Uint16(b[6:]) == 1,
		part: PartID(le.Uint64(b[8:])), rank: int32(le.Uint32(b[16:])), serial: le.Uint32(b[20:]),
		from: Time(le.Uint64(b[24:])), to: Time(le.Uint64(b[32:])), events: le.Uint32(b[40:]),
		stored: le.Uint32(b[44:]), size: le.Uint32(b[48:]), checksum: le.Uint32(b[52:]),
	}, true
}

func (k kind) maxSize() int {
	switch {
	case k >= firstHistoryKind:
		return maxHistorySize
	case k == kindSummary:
		return maxSummariesSize
	}
	return maxStateSize
}

func (h *header) withinLimits() bool {
	return int(h.size) <= h.kind.maxSize() && int(h.stored) <= 2*h.kind.maxSize() &&
		int64(h.size) <= maxExpansion*int64(h.stored) && h.events <= maxChunkEvents
}

// appendChunk appends a whole chunk whose payload is the sections, joined. The last of them, as
// many as are noisy, have nothing in them that repeats.
func appendChunk(dst []byte, h header, noisy int, sections ...[]byte) ([]byte, error) {
	start, size := len(dst), 0
	for _, section := range sections {
		size += len(section)
	}
	if size > h.kind.maxSize() {
		return dst, fmt.Errorf("a record of %d MiB exceeds the limit of %d MiB", size>>20, h.kind.maxSize()>>20)
	}
	dst = compress(append(dst, make([]byte, headerSize)...), sections, noisy)
	if short := size/maxExpansion + 1 - len(dst[start+headerSize:]); short > 0 {
		dst = appendPadding(dst, short)
	}
	payload := dst[start+headerSize:]
	h.size, h.stored, h.checksum = uint32(size), uint32(len(payload)), checksum(payload)
	h.put(dst[start:])
	return dst, nil
}

// chunk is the place of a chunk that was intact when its file was scanned.
type chunk struct {
	header
	file   *file
	offset int64 // of the payload
}

var scratch = sync.Pool{New: func() any { return new([]byte) }}

// readStored reads the payload as it is in the file, into the memory of buf.
func (c *chunk) readStored(buf []byte) ([]byte, error) {
	buf = slices.Grow(buf[:0], int(c.stored))[:c.stored]
	if err := c.file.readAt(buf, c.offset); err != nil {
		return buf, err
	}
	if checksum(buf) != c.checksum {
		return buf, errors.New("it changed while it was read")
	}
	return buf, nil
}

// read decompresses the payload into the memory of buf.
func (c *chunk) read(buf []byte) ([]byte, error) {
	stored := scratch.Get().(*[]byte)
	defer scratch.Put(stored)
	var err error
	if *stored, err = c.readStored(*stored); err != nil {
		return buf, err
	}
	const slack = 16 // lets the decompressor copy in whole words
	buf = slices.Grow(buf[:0], int(c.size)+slack)
	payload, err := decompressor().DecodeAll(*stored, buf[:0:int(c.size)+slack])
	if err != nil {
		return buf, err
	}
	if len(payload) != int(c.size) {
		return buf, errors.New("its size is not the stated one")
	}
	return append(buf[:0], payload...), nil
}

// unreadable describes a chunk whose checksum is right and whose content is not.
func (c *chunk) unreadable(err error) error {
	return fmt.Errorf("%s: the chunk at byte %d is unreadable: %w", c.file.name(), c.offset-headerSize, err)
}
