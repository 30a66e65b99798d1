package hang

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "collective-mismatch", Doc: "the members of a communicator disagree on a collective",
		Class: report.Disagreement, Certainty: report.Inferred, Run: collectiveMismatches,
	})
}

// collectiveMismatches reports the collectives whose members disagree.
func collectiveMismatches(m *model.Model) []report.Finding {
	held := map[trace.CommID][]*waitfor.Wait{}
	for _, w := range model.Those(m.InCalls(), func(w *waitfor.Wait) bool { return m.Graph.Stuck(w) || len(m.FirstEnded) > 0 }) {
		for need := range w.Unmet {
			if need.Comm != nil && !model.InFinalize(w) {
				held[need.Comm.ID] = append(held[need.Comm.ID], w)
			}
		}
	}
	var fatal, passed []report.Finding
	for _, order := range slices.DeleteFunc(m.Orders.Sorted(), func(o *ledger.Order) bool { return o.Mismatch == nil }) {
		waits, victim := held[order.Comm.ID], endedInCollective(m, order.Comm.ID)
		switch stops := victim != nil || heldByDisagreement(waits) || leftBehindBy(m, order, waits); {
		case stops && len(fatal) < detect.MostLines:
			fatal = append(fatal, fatalMismatch(m, order, waits, victim))
		case len(passed) < detect.MostLines:
			passed = append(passed, passedMismatch(m, order))
		}
	}
	return append(fatal, passed...)
}

func heldByDisagreement(waits []*waitfor.Wait) bool {
	return slices.ContainsFunc(waits, func(w *waitfor.Wait) bool { return w.Has(waitfor.Disagreement) && w.Firm })
}

// leftBehindBy reports whether threads wait in vain on a communicator whose members are out of step.
func leftBehindBy(m *model.Model, order *ledger.Order, held []*waitfor.Wait) bool {
	return order.Mismatch.Aspect == ledger.Kind && len(m.FirstEnded) == 0 && len(held) > 0
}

// fatalMismatch is a disagreement that holds ranks up, or ended a victim.
func fatalMismatch(m *model.Model, order *ledger.Order, held []*waitfor.Wait, victim *trace.Rank) report.Finding {
	f := mismatch(m, order, m.Graph.Behind(held))
	if victim != nil && rejectedOn(victim, order.Comm.ID) != nil {
		f.Evidence = append(f.Evidence, report.Say("%s returned an error to %s, which then %s",
			m.CallAt(rejectedOn(victim, order.Comm.ID)), report.Rank(victim.Rank), model.HowEnded(victim, 1)))
	} else if victim != nil {
		f.Evidence = append(f.Evidence, report.Say("%s %s inside %s, most likely because the library noticed",
			report.Rank(victim.Rank), model.HowEnded(victim, 1), model.OpenCall(victim).Func))
	} else if heldByDisagreement(held) {
		f.Certainty = report.Proven
	}
	return f
}

// passedMismatch is a disagreement that the job got past. It may still be why the job hangs later on.
func passedMismatch(m *model.Model, order *ledger.Order) report.Finding {
	plain := mismatch(m, order, nil)
	plain.Class, plain.Certainty = report.EarlierFault, report.Suspected
	rejected := slices.ContainsFunc(order.Members, func(member ledger.Member) bool { return rejectedOn(m.Job.Rank(member.Rank), order.Comm.ID) != nil })
	if m.Completed && !rejected {
		plain.Summary = finishedByLuck(plain.Summary)
	}
	if !m.Still() {
		return plain
	}
	f := mismatch(m, order, m.InCalls())
	f.Class, f.Certainty, f.BesideError, f.Otherwise = plain.Class, plain.Certainty, report.Dropped, &plain
	return f
}

func finishedByLuck(summary report.Statement) report.Statement {
	return report.Say("%s The job finished by luck, and its results may be wrong.", summary)
}

// rejectedOn returns a collective of a communicator that returned an error to a rank, or nil.
func rejectedOn(r *trace.Rank, id trace.CommID) *trace.Signature {
	for _, rejected := range r.Ledger.Rejected {
		if rejected.Call.Comm == id && rejected.Call.Func.Info().Class == calls.Collective {
			return rejected.Call
		}
	}
	return nil
}

// endedInCollective returns a rank that left the job from within a collective of a communicator, or
// right after one had failed.
func endedInCollective(m *model.Model, id trace.CommID) *trace.Rank {
	for _, rank := range m.FirstEnded {
		r := m.Job.Rank(rank)
		if failed, last := rejectedOn(r, id), model.LastCall(r); failed != nil && last != nil && failed.Site == last.Site && failed.Func == last.Func {
			return r
		}
		call := model.OpenCall(r)
		if call == nil || model.Aborts(r) && call.Func.Info().Class == calls.Abort {
			continue
		}
		pending := slices.ContainsFunc(r.Requests, func(q trace.Request) bool {
			return q.Kind == trace.OpCollective && q.Origin != nil && q.Origin.Comm == id
		})
		if pending || call.Comm == id && call.Func.Info().Class == calls.Collective {
			return r
		}
	}
	return nil
}

func mismatch(m *model.Model, order *ledger.Order, heldUp []*waitfor.Wait) report.Finding {
	mismatch, sides := order.Mismatch, sidesOfMismatch(m, order.Mismatch)
	odd, usual, tied := oddOneOut(sides[1], sides[0])
	f := report.Finding{Kind: report.CollectiveMismatch, Severity: report.Error, Advice: mismatchCures[mismatch.Aspect]}
	f.Summary = report.Say("%s.", disagreement(mismatch))
	if mismatch.Aspect == ledger.Root && len(order.Comm.Remote) > 0 {
		f.Advice = []report.Statement{report.Text("On an intercommunicator the root passes MPI_ROOT, the rest of its group MPI_PROC_NULL, and the other group the root's rank.")}
	}
	if mismatch.Aspect == ledger.Size || mismatch.Aspect == ledger.PairSize {
		f.YieldsTo = []report.Kind{report.TypeMismatch}
	}
	var culprits []int32
	for i, side := range sides {
		if tied || side.call != usual.call {
			culprits = append(culprits, side.ranks...)
		}
		if i < detect.MostLines {
			f.Evidence = append(f.Evidence, report.Say("%s: %s%s", report.Ranks(side.ranks), m.InFull(side.call), side.when()))
		}
	}
	if mismatch.Odd != nil {
		culprits = mismatch.Odd
	}
	f.Evidence = append(f.Evidence, report.Say("these calls pair up: each is its rank's %s collective on %s",
		report.Ordinal(mismatch.Place+1), m.Comm(order.Comm.ID)))
	library := mismatchedLibrary(m, mismatch)
	diverged, faulty := divergence(m, order, mismatch.Place, odd.ranks[0], usual.ranks[0])
	if faulty != nil && m.LibraryOf(faulty) != "" && !sideOf(m, nil, faulty).hasLine() {
		diverged, faulty = nil, nil // the counts of a library's inner lines tell its user nothing
	}
	f.Evidence = append(f.Evidence, diverged...)
	detect.Blame(m, &f, culprits, heldUp)
	detect.SetSignature(m, &f, usual.call)
	if !slices.ContainsFunc(heldUp, func(w *waitfor.Wait) bool { return w.Call.Func == usual.call.Func }) {
		detect.SetCall(m, &f, model.MostTelling(heldUp))
	}
	switch {
	case library != "":
		f.Advice, f.YieldsTo = []report.Statement{sameLibraryCalls(library)}, append(f.YieldsTo, report.CollectiveMismatch)
		f.Summary = report.Say("%s out of step inside %s: %s", report.Subject(f.Culprits, "is", "are"), library, f.Summary)
		if atDifferentLines(odd, usual) {
			f.Summary = contrastSides(odd, usual, "called", "called")
		}
		if faulty != nil {
			adviseOnDivergence(m, &f, faulty)
		} else if atDifferentLines(odd, usual) || odd.occasion != nil {
			adviseOnSides(m, &f, odd, usual)
		}
	case mismatch.Aspect == ledger.Kind:
		if odd.occasion != nil || usual.occasion != nil {
			f.Summary = contrastSides(odd, usual, "calls", "call")
		}
		// Ranks that diverged earlier meet at lines that may both be innocent.
		if faulty != nil && odd.occasion == nil {
			adviseOnDivergence(m, &f, faulty)
		} else if adviseOnSides(m, &f, odd, usual) {
			f.Advice = slices.Concat(f.Advice[:len(f.Advice)-len(mismatchCures[ledger.Kind])], []report.Statement{sameCollectives})
		}
	}
	return f
}

func sidesOfMismatch(m *model.Model, mismatch *ledger.Mismatch) (sides []side) {
	for _, s := range mismatch.Sides {
		sides = append(sides, sideOf(m, s.Ranks, s.Call))
	}
	return sides
}

// mismatchedLibrary names a library that made one of the calls that disagree, or is empty.
func mismatchedLibrary(m *model.Model, mismatch *ledger.Mismatch) string {
	return mainLibrary(m.LibraryOf(mismatch.Sides[1].Call), m.LibraryOf(mismatch.Sides[0].Call))
}

func disagreement(mismatch *ledger.Mismatch) report.Statement {
	usual, odd := mismatch.Sides[0], mismatch.Sides[1]
	contrast := func(one, many string, what func(ledger.Side) any) report.Statement {
		return report.Say("%s %s where %s %s", report.Subject(odd.Ranks, one, many), what(odd), report.Subject(usual.Ranks, one, many), what(usual))
	}
	in := report.Say("in %s, ", usual.Call.Func)
	switch mismatch.Aspect {
	case ledger.Kind:
		return contrast("calls", "call", func(s ledger.Side) any { return s.Call.Func })
	case ledger.Root:
		return in.Then(contrast("names", "name", func(s ledger.Side) any { return namedRoot(s.Call.Peer) }))
	case ledger.Operation:
		return in.Then(contrast("passes", "pass", func(s ledger.Side) any { return report.Op(s.Call.Op) }))
	case ledger.Size:
		return in.Then(contrast("passes", "pass", func(s ledger.Side) any { return report.Count(s.Bytes, "byte") }))
	}
	return in.Then(report.Say("%s %s where %s %s", report.Subject(report.RankSet(usual.Ranks), "provides", "each provide"), report.Count(usual.Bytes, "byte"),
		report.Subject(report.RankSet(odd.Ranks), "expects", "expect"), report.Count(odd.Bytes, "byte")))
}

func namedRoot(peer int32) report.Statement {
	switch peer {
	case trace.IsRoot:
		return report.Text("itself as root")
	case trace.ProcNull:
		return report.Text("MPI_PROC_NULL as root")
	}
	return report.Say("%s", report.Root(peer))
}

var sameCollectives = report.Text("All members of a communicator must call the same collectives in the same order.")

var mismatchCures = map[ledger.Aspect][]report.Statement{
	ledger.Kind:      {report.Text("Look for a branch, an early return or a loop count that differs between these ranks."), sameCollectives},
	ledger.Root:      {report.Text("Compute the root from values that all ranks share: it must be the same on each.")},
	ledger.Operation: {report.Text("Pass the same reduction operation on every rank.")},
	ledger.Size:      {report.Text("Check the count and the datatype on each rank. If only one rank knows the size, broadcast that first.")},
	ledger.Halves:    {report.Text("Make the receive count and type describe the block of one rank, just as it is sent, and not the whole buffer.")},
	ledger.PairSize:  {report.Text("Exchange the counts first, with MPI_Alltoall or MPI_Gather, so that each receive count is its sender's.")},
}
