package parts

import (
	"io"
	"path/filepath"
	"strings"

	"mpitrace/internal/spool"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

// isShared reports whether a file is a trace, or lies in the parts of one, that its group may read.
// The mode of the parts folder says so, and thus says the same to every host.
func isShared(path string) bool {
	dir := filepath.Dir(path)
	return spool.IsShared(path+layout.Suffix) || strings.HasSuffix(dir, layout.Suffix) && spool.IsShared(dir)
}

// withoutOutput returns the Run for a parts folder. If that is shared, the kept output goes to a
// private file beside the trace instead, where trace.Open finds it for the owner.
func withoutOutput(dir string, run *trace.Run) *trace.Run {
	if !spool.IsShared(dir) {
		return run
	}
	// A stall that has ended since leaves a file whose output is to be withdrawn.
	if path := strings.TrimSuffix(dir, layout.Suffix) + layout.OutputSuffix; run.Outputs != nil || layout.IsTraceFile(path) {
		if data, err := trace.AppendRecord([]byte(trace.Preamble), run, 0, 0); err == nil {
			_ = WriteAtomically(path, func(w io.Writer) error { // the trace matters more
				_, err := w.Write(data)
				return err
			})
		}
	}
	public := *run
	public.Outputs = nil
	return &public
}
