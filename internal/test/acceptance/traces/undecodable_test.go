package traces_test

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

// garbled returns a trace whose first chunk of calls has the right checksums, and nothing in it.
func garbled(content []byte) []byte {
	const headerSize, calls = 60, 128
	le, table := binary.LittleEndian, crc32.MakeTable(crc32.Castagnoli)
	content = bytes.Clone(content)
	chunk := content[len(trace.Preamble):]
	for chunk[4] != calls {
		chunk = chunk[headerSize+le.Uint32(chunk[44:]):]
	}
	payload := chunk[headerSize:][:le.Uint32(chunk[44:])]
	clear(payload)
	le.PutUint32(chunk[52:], crc32.Checksum(payload, table))
	le.PutUint32(chunk[56:], crc32.Checksum(chunk[:56], table))
	return content
}

func TestEveryReaderOfCallsSaysWhatItCannotDecode(t *testing.T) {
	path := saved(t, garbled(contentOf(t, "healthy")))
	for _, args := range [][]string{
		{"analyze"}, {"analyze", "--json"}, {"dump"}, {"compare", kept("healthy")}, {"export", "--format", "html"},
		{"export", "--format", "pprof"}, {"export", "--format", "perfetto"}, {"export", "--format", "otlp", "-o", "spans.json"},
		{"export", "--format", "otf2"},
	} {
		run := mpitest.Mpitrace(t, args...).Arg(path).Run(t).WantStatus(t, 0).WantOutput(t, "is unreadable")
		if slices.Contains([]string{"analyze", "compare"}, args[0]) {
			run.WantOutput(t, "partial")
		}
	}
}
