package death

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// forbiddenArgument explains the end of a rank within a call that it saw break the standard.
func forbiddenArgument(m *model.Model, r *trace.Rank, f *report.Finding) bool {
	wrong := m.FatalArgument(r)
	if wrong == nil || r.End.Fault != nil && r.End.Fault.Meaning == trace.Sent {
		return false
	}
	call := wrong.Call
	if open := model.OpenCall(r); open != nil {
		call = open
	}
	detect.SetSignature(m, f, call)
	who, grounds := report.Ranks(m.FirstEnded), wrong.Grounds()
	f.Death, f.Advice = report.DeathByLibraryAbort, []report.Statement{report.Text(wrong.Advice)}
	f.Summary = report.Say("the library ended %s in %s: %s.", who, m.CallAt(call), wrong.Reason())
	switch {
	case model.LibraryAborted(r):
		grounds = slices.Insert(grounds, 0, report.Say("the library reported \"%s\"", report.Text(model.LibraryErrorOf(r).String())))
	case r.End.Fault != nil && r.End.Fault.Signal != "SIGABRT":
		f.Death = report.DeathByCrash
		f.Summary = report.Say("%s crashed with %s inside %s: %s.", report.Ranks(crashedAlike(m, r)), report.Signal(r.End.Fault.Signal), m.CallAt(call), wrong.Reason())
	case model.Crashed(r.End) && r.End.Signal != "SIGABRT":
		f.Death = report.DeathByCrash
		f.Summary = report.Say("%s crashed with %s inside %s: %s.", who, report.Signal(r.End.Signal), m.CallAt(call), wrong.Reason())
	}
	f.Evidence = slices.Concat(grounds, f.Evidence)
	return true
}
