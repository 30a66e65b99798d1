// Package hang has the detectors of why a job stands still.
package hang

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// cannotGoOn returns the threads in MPI that can never go on, other than those that wait behind a
// rank that has ended or a collective whose members disagree.
func cannotGoOn(m *model.Model) []*waitfor.Wait {
	heldUp := behindEndOrDisagreement(m)
	return m.Graph.Select(func(w *waitfor.Wait) bool { return w.Call != nil && !heldUp[w.Rank] && m.Graph.Stuck(w) })
}

// behindEndOrDisagreement marks the ranks whose waits tell nothing more about the program.
func behindEndOrDisagreement(m *model.Model) []bool {
	heldUp := make([]bool, len(m.Processes))
	mark := func(waits []*waitfor.Wait) {
		for _, w := range waits {
			heldUp[w.Rank] = true
		}
	}
	if len(m.FirstEnded) > 0 {
		mark(m.Graph.BehindRanks(m.FirstEnded))
	}
	if waits := m.Graph.Select(func(w *waitfor.Wait) bool { return w.Firm && w.Has(waitfor.Disagreement) }); len(waits) > 0 {
		mark(m.Graph.Behind(waits))
	}
	return heldUp
}

// blameStuck completes a finding about threads that can never go on. A polling loop may give up, so
// with one among them that is only an inference.
func blameStuck(m *model.Model, f *report.Finding, culprits []int32, waits []*waitfor.Wait) {
	f.Severity, f.Certainty, f.Symptoms = report.Error, report.Proven, model.RanksOf(waits)
	if slices.ContainsFunc(waits, func(w *waitfor.Wait) bool { return w.Polls }) {
		f.Severity, f.Certainty = detect.WaitSeverity(m), report.Inferred
		doubtBriefPolling(m, f, waits)
	}
	detect.Blame(m, f, culprits, m.Graph.Behind(waits))
}

// doubtBriefPolling keeps a running job from being accused on a short run of polls. Programs look for messages
// between pauses or small pieces of work, and on a starved host even a few of those take seconds.
func doubtBriefPolling(m *model.Model, f *report.Finding, waits []*waitfor.Wait) {
	brief := func(w *waitfor.Wait) bool {
		return w.Polls && !slices.ContainsFunc(w.Thread.Polling, func(p trace.Polling) bool { return p.Count >= threshold.EndlessPolls })
	}
	if m.Live && m.Job.Frozen.IsZero() && slices.ContainsFunc(waits, brief) {
		f.Kind, f.Summary = report.UnexplainedStall, report.Say("not certain, since some ranks only look for messages now and then. If they never give up: %s", f.Summary)
	}
}

func having(waits []*waitfor.Wait, reason waitfor.Reason) []*waitfor.Wait {
	return model.Those(waits, func(w *waitfor.Wait) bool { return w.Has(reason) })
}
