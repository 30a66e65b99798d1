package tracetest

import (
	"bytes"
	"encoding/binary"
	"os"
	"testing"

	"github.com/klauspost/compress/zstd"

	"mpitrace/trace"
)

// Decompressed returns every byte of an intact trace, and after each chunk its payload decompressed.
// It goes by the specification alone, and so shows what a reader would pass over.
func Decompressed(t testing.TB, path string) []byte {
	t.Helper()
	const headerSize, storedAt = 60, 44
	file, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
	defer decoder.Close()
	var all []byte
	for rest := file[len(trace.Preamble):]; len(rest) > 0; {
		if !bytes.HasPrefix(rest, []byte("\x8cMTc")) {
			t.Fatalf("%s has no chunk at byte %d", path, len(file)-len(rest))
		}
		end := headerSize + int(binary.LittleEndian.Uint32(rest[storedAt:]))
		if all, err = decoder.DecodeAll(rest[headerSize:end], append(all, rest[:end]...)); err != nil {
			t.Fatal(err)
		}
		rest = rest[end:]
	}
	return all
}
