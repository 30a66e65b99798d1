package trace

import (
	"bytes"
	"encoding/binary"
	"testing"

	"mpitrace/trace/layout"
)

// Unpack and Pack let a fuzzer past the checksums and the compression. The unpacked form of a chunk
// is the fields of its header that do not describe the payload, a length, and the payload.
const unpackedHeader = 44

func Unpack(t testing.TB, path string) []byte {
	a, err := scanSources([]layout.File{{Path: path}}, false)
	if err != nil {
		t.Fatal(err)
	}
	defer a.close()
	var unpacked []byte
	for _, c := range a.chunks {
		payload, err := c.read(nil)
		if err != nil {
			t.Fatal(err)
		}
		head := make([]byte, headerSize)
		c.put(head)
		unpacked = append(binary.AppendUvarint(append(unpacked, head[:unpackedHeader]...), uint64(len(payload))), payload...)
	}
	return unpacked
}

func Pack(unpacked []byte) []byte {
	file := []byte(Preamble)
	for v := (varints{data: unpacked}); len(v.data) > unpackedHeader; {
		head := append(bytes.Clone(v.bytes(unpackedHeader)), make([]byte, headerSize-unpackedHeader)...)
		le.PutUint32(head[headerSize-4:], checksum(head[:headerSize-4]))
		h, _ := parseHeader(head)
		file, _ = appendChunk(file, h, 0, v.bytes(v.length(1)))
	}
	return file
}
