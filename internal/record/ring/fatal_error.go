package ring

import (
	"bytes"
	"strings"
	"sync/atomic"

	"mpitrace/trace"
)

// fatalError returns the error for which the library is ending the job, or nil.
func (r *Reader) fatalError() *trace.FatalError {
	shared := &r.header.Fatal_error
	at := atomic.LoadUint64(&shared.At)
	if at == 0 {
		return nil
	}
	message, _, _ := bytes.Cut(shared.Message[:], []byte{0})
	return &trace.FatalError{
		At: r.clock.at(at), Message: strings.ToValidUTF8(strings.TrimSpace(string(message)), "?"),
		TagLimit: shared.Tag_limit, FileLimit: shared.File_limit,
	}
}
