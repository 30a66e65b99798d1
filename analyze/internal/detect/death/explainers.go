package death

import (
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// An explainer recognises one cause of the end of m.FirstEnded, of which r is the first. It is given
// the finding that any end gets. If the cause is its own, it sets Death, rewrites what it can say
// better, and returns true. Otherwise it leaves the finding alone.
type explainer func(m *model.Model, r *trace.Rank, f *report.Finding) bool

// explainers are asked in order, so a specific cause stands before one that it looks like.
var explainers = []explainer{
	// Causes that the kernel or the rank attests.
	outOfMemory,
	forbiddenArgument,
	crash,

	// Causes within the MPI library.
	gaveUpOnPeer,
	libraryAbort,

	// The program's own acts.
	crashInOutput,
	runtimeGaveUp,
	pythonException,
	deliberateEnd,

	// What the kind of end alone shows.
	killedUnseen,
	plainEnd,
}

func explain(m *model.Model, r *trace.Rank, f *report.Finding) {
	for _, recognises := range explainers {
		if recognises(m, r, f) {
			return
		}
	}
}

func plainEnd(m *model.Model, r *trace.Rank, f *report.Finding) bool {
	switch {
	case !m.Objection(r).IsZero():
		f.Death = report.DeathByLibraryAbort
	case model.Aborts(r) || r.End.Signal == "SIGABRT":
		f.Death = report.DeathByAbort
	case model.Crashed(r.End):
		f.Death = report.DeathByCrash
	case r.End.Kind == trace.Exited:
		f.Death = report.DeathByExit
	case r.End.Signal != "":
		f.Death = report.DeathByKill
	default:
		f.Death = report.DeathUnknown
	}
	return true
}
