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
	tid := atomic.LoadInt32(&shared.Tid)
	if tid == 0 {
		return nil
	}
	message, _, _ := bytes.Cut(shared.Message[:], []byte{0})
	return &trace.FatalError{
		TID: r.outerTID(int(tid)), Message: strings.Split(strings.ToValidUTF8(strings.TrimSpace(string(message)), "?"), "\n"),
		TagLimit: shared.Tag_limit, FileLimit: shared.File_limit,
	}
}
