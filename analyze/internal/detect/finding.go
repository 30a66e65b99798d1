package detect

import (
	"slices"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// MostLines bounds the lines of one sort in a finding, and the findings of one kind.
const MostLines = 4

// Blame gives a finding its culprits and the threads that they hold up, and has it explain both.
func Blame(m *model.Model, f *report.Finding, culprits []int32, heldUp []*waitfor.Wait) {
	f.Culprits = report.RankSet(culprits)
	f.Waiting, f.Hosts = report.Without(model.RanksOf(heldUp), f.Culprits), m.HostsOf(f.Culprits)
	f.Explains = slices.Concat(f.Culprits, f.Waiting)
}

// SetCall makes a thread's call that of a finding. A wait takes the size of its first operation.
func SetCall(m *model.Model, f *report.Finding, w *waitfor.Wait) {
	if w != nil && w.Call != nil {
		SetSignature(m, f, w.Call)
		f.Bytes = max(model.OperationOf(w).Bytes, 0)
	}
}

// SetSignature makes a call that of a finding.
func SetSignature(m *model.Model, f *report.Finding, call *trace.Signature) {
	f.Call, f.Bytes, f.Site = call.Func.String(), max(call.Bytes, 0), ""
	if callers := m.Frames.OfSite(call.Site); len(callers) > 0 {
		f.Site = callers[0].String()
	}
	SetUserSite(f, m.FramesOfCall(call))
}

// SetUserSite makes the user's frame of a stack that of a finding.
func SetUserSite(f *report.Finding, stack frames.Stack) {
	f.UserSite = ""
	if user := stack.User(); user != nil {
		f.UserSite = user.String()
	}
}

// StuckFinding starts an error about the stuck calls, with the commonest of them and all ranks that
// wait in them or behind them. There must be some. It gives way to any stronger error, since calls
// that match also hang when a fault of the program has stopped their partners.
func StuckFinding(m *model.Model, kind report.Kind, summary report.Statement) report.Finding {
	waits := make([]*waitfor.Wait, len(m.Stuck))
	for i := range m.Stuck {
		waits[i] = m.Stuck[i].Wait
	}
	f := report.Finding{Kind: kind, Severity: report.Error, Summary: summary, Waiting: model.RanksOf(m.Graph.Behind(waits))}
	f.Explains, f.BesideError = slices.Clone(f.Waiting), report.Dropped
	SetCall(m, &f, model.Commonest(waits))
	return f
}

// RuledOut says what a detector that found no cause for the stuck calls looked at, and what it can't see.
func RuledOut(class report.Class, evidence ...report.Statement) report.Finding {
	return report.Finding{Evidence: evidence, Claim: report.Claim{Class: class, Certainty: report.Inferred, RulesOut: true}}
}

// WaitSeverity is the severity of a wait that may yet end: it is an error only once it never did.
func WaitSeverity(m *model.Model) report.Severity {
	if m.Live || m.EndUnknown() && !m.Stalled {
		return report.Warning
	}
	return report.Error
}
