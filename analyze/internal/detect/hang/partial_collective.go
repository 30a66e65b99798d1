package hang

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "partial-collective", Doc: "only some members called a collective, and all went on to MPI_Finalize",
		Class: report.EarlierFault, Certainty: report.Proven, Run: partialCollectives,
	})
}

// partialCollectives reports the collectives that held up nobody, though some members never called them.
func partialCollectives(m *model.Model) (findings []report.Finding) {
	unfinished := func(member ledger.Member) bool {
		return !m.Job.Rank(member.Rank).Finalized && (!m.Graph.Finished(member.Rank) || slices.Contains(m.FirstEnded, member.Rank) || m.Processes[member.Rank].Gone)
	}
	lines := map[callLine]bool{}
	for _, order := range m.Orders.Sorted() {
		if order.Mismatch != nil || order.Doubtful() || len(order.Members) == 0 || slices.ContainsFunc(order.Members, unfinished) {
			continue
		}
		place := order.Members[0].Begun
		if call := surplusCall(order, place); call != nil && !lines[lineOf(m, call)] && len(findings) < detect.MostLines {
			lines[lineOf(m, call)] = true
			findings = append(findings, partialCollective(m, order, place, call))
		}
	}
	return findings
}

// surplusCall returns the earliest collective from a place on that the state holds, or nil. A call that
// only frees the object does not count: the members that left it out have a leak.
func surplusCall(order *ledger.Order, place uint64) (first *trace.Signature) {
	ahead := &order.Members[len(order.Members)-1]
	earliest := ahead.Begun
	for at, call := range ahead.Calls {
		if params := call.Func.Info().Params; at >= place && at < earliest && (len(params) != 1 || params[0][0] != '*') {
			first, earliest = call, at
		}
	}
	return first
}

func partialCollective(m *model.Model, order *ledger.Order, place uint64, call *trace.Signature) report.Finding {
	var absent, callers []int32
	for _, member := range order.Members {
		if member.Begun > place {
			callers = append(callers, member.Rank)
		} else {
			absent = append(absent, member.Rank)
		}
	}
	ahead := order.Members[len(order.Members)-1]
	f := report.Finding{Kind: report.CollectiveMismatch, Severity: report.Error, Advice: mismatchCures[ledger.Kind]}
	f.YieldsTo = []report.Kind{report.CollectiveMismatch}
	f.Summary = report.Say("%s called %s, and %s went on to MPI_Finalize without it.", report.Ranks(report.RankSet(callers)), m.CallAt(call), report.Ranks(report.RankSet(absent)))
	if m.Completed {
		f.Summary = finishedByLuck(f.Summary)
	}
	f.Evidence = []report.Statement{
		report.Say("%s: %s", report.Rank(ahead.Rank), m.InFull(call)),
		report.Say("on %s, %s began %s, and %s began %s", m.Comm(order.Comm.ID), report.Rank(ahead.Rank),
			report.Count(ahead.Begun, "collective"), report.Rank(absent[0]), report.Number(place)),
	}
	if last := model.LastCall(m.Job.Rank(absent[0])); last != nil {
		f.Evidence = append(f.Evidence, report.Say("the last call of %s was %s", report.Rank(absent[0]), m.CallAt(last)))
	}
	diverged, _ := divergence(m, order, place, absent[0], ahead.Rank)
	f.Evidence = append(f.Evidence, diverged...)
	if library := m.LibraryOf(call); library != "" {
		f.Advice = []report.Statement{sameLibraryCalls(library)}
	}
	var culprits []int32
	if len(callers) <= len(absent) {
		culprits = callers
	}
	if len(absent) <= len(callers) {
		culprits = append(culprits, absent...)
	}
	var held []*waitfor.Wait
	if m.Still() {
		held = model.Those(m.InCalls(), model.InFinalize)
	}
	detect.Blame(m, &f, culprits, held)
	detect.SetSignature(m, &f, call)
	return f
}
