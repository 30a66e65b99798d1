package trace

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
)

// sniffSize is how far into a file without the Preamble a chunk is looked for.
const sniffSize = 64 << 10

var errNewer = errors.New("open it with a newer mpitrace")

// wrappers are the forms in which a trace is likely to be sent on.
var wrappers = []struct{ magic, name, command string }{
	{"\x1f\x8b", "gzip", "gunzip"},
	{"\x28\xb5\x2f\xfd", "zstd", "unzstd"},
	{"\xfd7zXZ", "xz", "unxz"},
	{"BZh", "bzip2", "bunzip2"},
	{"PK\x03\x04", "zip", "unzip"},
}

// identify says why a file that starts so cannot be read. The error completes a sentence about the file.
func identify(start []byte) error {
	if len(start) == 0 {
		return errors.New("is empty")
	}
	if len(start) < len(Preamble) && strings.HasPrefix(signature, string(truncated(start, len(signature)))) {
		return fmt.Errorf("is cut off after %d bytes", len(start))
	}
	if len(start) >= len(Preamble) && bytes.HasPrefix(start, []byte(signature)) {
		if v := le.Uint16(start[len(signature):]); v > version {
			return fmt.Errorf("has format version %d, and this mpitrace reads up to version %d: %w", v, version, errNewer)
		}
		return nil
	}
	for _, w := range wrappers {
		if bytes.HasPrefix(start, []byte(w.magic)) {
			return fmt.Errorf("is compressed with %s: unpack it first, with %s", w.name, w.command)
		}
	}
	const tarMagicAt = 257
	if bytes.HasPrefix(start[min(len(start), tarMagicAt):], []byte("ustar")) {
		return errors.New("is a tar archive: unpack it first, with tar -xf")
	}
	const name = "MPITRACE"
	if bytes.Contains(start[:min(len(start), len(Preamble))], []byte(name)) && !bytes.Contains(start, []byte("\r\n\x1a\n")) &&
		bytes.Contains(start, []byte("\n\x1a")) {
		return errors.New("was altered by a transfer in text mode: copy it again, as a binary file")
	}
	for i := range start {
		if _, ok := parseHeader(start[i:]); ok {
			return nil
		}
	}
	return errors.New("is not a trace of mpitrace")
}
