package trace

import (
	"sync"

	"github.com/klauspost/compress/huff0"
	"github.com/klauspost/compress/zstd"
)

// All of a process's chunks go through one small encoder, so that an agent's memory does not grow
// with its ranks. The options are constant, so neither constructor can fail.
var (
	compressor = sync.OnceValue(func() *zstd.Encoder {
		e, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(256<<10),
			zstd.WithEncoderConcurrency(1), zstd.WithEncoderCRC(false), zstd.WithLowerEncoderMem(true),
			zstd.WithAllLitEntropyCompression(true))
		return e
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		d, _ := zstd.NewReader(nil, zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxMemory(maxStateSize))
		return d
	})
)

// compress appends Zstandard frames. Each section gets a frame, and so statistics, of its own,
// unless it is too short to pay for one.
func compress(dst []byte, sections [][]byte, noisy int) []byte {
	const minFrame = 512
	var short []byte
	for i, section := range sections {
		if len(section) < minFrame {
			short, section = append(short, section...), nil
		}
		if len(short) > 0 && (section != nil || i == len(sections)-1) {
			dst, short = compressor().EncodeAll(short, dst), short[:0]
		}
		switch {
		case section == nil:
		case i >= len(sections)-noisy:
			dst = appendNoise(dst, section)
		default:
			dst = compressor().EncodeAll(section, dst)
		}
	}
	return dst
}

var huffmanCoders = sync.Pool{New: func() any { return &huff0.Scratch{Reuse: huff0.ReusePolicyNone, WantLogLess: 6} }}

// appendNoise appends a frame of one block that has only Huffman-coded literals (RFC 8878, 3.1.1).
// The library always searches for repeats, which in times takes five times as long and finds none
// that pay.
func appendNoise(dst, section []byte) []byte {
	coder := huffmanCoders.Get().(*huff0.Scratch)
	defer huffmanCoders.Put(coder)
	coded, _, err := huff0.Compress4X(section, coder)
	if err != nil { // all bytes are alike or all equally likely, and the library is quick at both
		return compressor().EncodeAll(section, dst)
	}
	const (
		magic              = 0xfd2fb528
		singleSegment      = 0xa0 // and four bytes of content size
		lastCompressed     = 0b101
		fourStreams        = 0b1110 // compressed literals, with sizes of 18 bits
		literalsHeaderSize = 5
		noSequences        = 0
	)
	put := func(value uint64, bytes int) { dst = le.AppendUint64(dst, value)[:len(dst)+bytes] }
	put(magic|singleSegment<<32, 5)
	put(uint64(len(section)), 4)
	put(lastCompressed|uint64(literalsHeaderSize+len(coded)+1)<<3, 3)
	put(fourStreams|uint64(len(section))<<4|uint64(len(coded))<<22, literalsHeaderSize)
	return append(append(dst, coded...), noSequences)
}

// appendPadding appends a frame that decoders skip.
func appendPadding(dst []byte, size int) []byte {
	const skippableFrame = 0x184d2a50
	dst = le.AppendUint32(le.AppendUint32(dst, skippableFrame), uint32(size))
	return append(dst, make([]byte, size)...)
}
