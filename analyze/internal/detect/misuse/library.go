package misuse

import (
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// leaveToLibrary turns a finding about a library's own transfer to what the user can change: the calls
// of that library. It changes nothing where the user wrote the call.
func leaveToLibrary(m *model.Model, f *report.Finding, call *trace.Signature) {
	library := m.LibraryOf(call)
	if library == "" {
		return
	}
	f.YieldsTo = []report.Kind{report.CollectiveMismatch}
	f.Advice = []report.Statement{
		report.Say("This transfer is %s's own. Check that all ranks call %s in the same order, and end each operation that they begin.", library, library),
		report.Say("If they do, the program needs no change: tell the maintainers of %s.", library),
	}
}
