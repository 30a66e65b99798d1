package hang

import (
	"cmp"
	"fmt"
	"slices"

	"mpitrace/analyze/frames"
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
		Name: "library-calls", Doc: "ranks call the functions of a library out of step",
		Class: report.OutOfStep, Certainty: report.Proven, Run: libraryCalls,
	})
}

// libraryCalls reports ranks that can never leave a library's MPI calls. Once they are out of step, which
// tag or collective happens to block first is chance. So it goes by the user's lines and what they called.
func libraryCalls(m *model.Model) []report.Finding {
	stuck := m.Graph.Select(func(w *waitfor.Wait) bool { return w.Call != nil && m.Graph.Stuck(w) })
	inLibrary := model.Those(stuck, func(w *waitfor.Wait) bool { return isLibrarys(m, w) && !model.InFinalize(w) })
	if len(inLibrary) == 0 || len(m.FirstEnded) > 0 || usersOwnFault(m, stuck) {
		return nil
	}
	members := membersOf(m, inLibrary)
	waits := model.Those(m.InCalls(), func(w *waitfor.Wait) bool { return members[w.Rank] && w.Firm })
	if len(waits) == 0 || slices.ContainsFunc(waits, func(w *waitfor.Wait) bool { return inUsersTransfer(m, w) }) {
		return nil
	}
	sides, together := sidesOfWaits(m, waits)
	f := report.Finding{Kind: report.CollectiveMismatch}
	for _, s := range sides[:min(len(sides), detect.MostLines)] {
		f.Evidence = append(f.Evidence, describeSide(m, s))
	}
	order := libraryMismatch(m, members)
	var culprits []int32
	switch earlier, isEarlier := earlierSides(m, order, sides, together); {
	case isEarlier:
		culprits = partedAt(m, &f, earlier, "called", "called")
	case together:
		culprits = partedBefore(m, &f, sides, order, m.LibraryOf(inLibrary[0].Call))
	default:
		culprits = partedAt(m, &f, sides, "calls", "call")
	}
	if order != nil {
		f.Evidence = append(f.Evidence, report.Say("at the %s collective on %s, %s",
			report.Ordinal(order.Mismatch.Place+1), m.Comm(order.Comm.ID), disagreement(order.Mismatch)))
		diverged, faulty := divergence(m, order, order.Mismatch.Place, order.Mismatch.Sides[1].Ranks[0], order.Mismatch.Sides[0].Ranks[0])
		if faulty != nil && sideOf(m, nil, faulty).hasLine() && presentSide(m, culprits[0]).occasion == nil {
			f.Evidence, f.Advice = append(diverged, f.Evidence...), []report.Statement{sameLibraryCalls(mismatchedLibrary(m, order.Mismatch))}
			adviseOnDivergence(m, &f, faulty)
		}
	} else if !allCollective[m.LibraryOf(inLibrary[0].Call)] && len(having(inLibrary, waitfor.Arrival)) == 0 {
		f.Kind = report.Deadlock
	}
	blameStuck(m, &f, culprits, slices.Concat(inLibrary, model.Those(waits, m.Graph.Stuck)))
	return []report.Finding{f}
}

func isLibrarys(m *model.Model, w *waitfor.Wait) bool { return m.LibraryOf(w.Call) != "" }

func inUsersTransfer(m *model.Model, w *waitfor.Wait) bool {
	return !isLibrarys(m, w) && (w.Has(waitfor.Message) || w.Has(waitfor.AnyMessage) || w.Has(waitfor.Lock))
}

// usersOwnFault reports whether the program's own MPI calls are enough to stop it.
func usersOwnFault(m *model.Model, stuck []*waitfor.Wait) bool {
	for _, order := range m.Orders {
		holds := func(w *waitfor.Wait) bool { return w.Call.Comm == order.Comm.ID }
		if order.Mismatch != nil && mismatchedLibrary(m, order.Mismatch) == "" && slices.ContainsFunc(stuck, holds) {
			return true
		}
	}
	return slices.ContainsFunc(m.Graph.Knots(func(int32) bool { return true }), func(k waitfor.Knot) bool {
		return !slices.ContainsFunc(k.Waits, func(w *waitfor.Wait) bool { return isLibrarys(m, w) }) ||
			slices.ContainsFunc(k.Waits, func(w *waitfor.Wait) bool { return inUsersTransfer(m, w) })
	})
}

// membersOf marks the ranks that share a communicator with the operations of some threads.
func membersOf(m *model.Model, waits []*waitfor.Wait) map[int32]bool {
	members, seen := map[int32]bool{}, map[*trace.Comm]bool{nil: true}
	for _, w := range waits {
		members[w.Rank] = true
		if comm := m.Job.Comm(model.OperationOf(w).Comm); !seen[comm] {
			seen[comm] = true
			for rank := range ledger.Everyone(comm).All {
				members[rank] = true
			}
		}
	}
	return members
}

// sidesOfWaits groups threads by the first thing that tells them apart, the largest group first. They
// are together if that is only what a library does for them.
func sidesOfWaits(m *model.Model, waits []*waitfor.Wait) (sides []side, together bool) {
	type key struct {
		line     trace.LineKey
		entry    report.Entry
		callers  string
		function calls.Func
	}
	byLine := func(w *waitfor.Wait) key {
		s := sideOf(m, nil, w.Call)
		if s.library == "" {
			return key{line: s.stack.User().Key(), function: w.Call.Func}
		}
		return key{line: s.stack.User().Key(), entry: s.entry}
	}
	byCallers := func(w *waitfor.Wait) (k key) {
		for _, f := range m.FramesOfCall(w.Call) {
			if f.Owner == frames.User {
				k.callers += fmt.Sprintln(f)
			}
		}
		return k
	}
	byOperation := func(w *waitfor.Wait) key { return key{function: w.Call.Func, line: m.Line(w.Call.Site)} }
	var groups [][]*waitfor.Wait
	for i, by := range []func(*waitfor.Wait) key{byLine, byCallers, byOperation} {
		if groups, together = model.GroupBy(waits, by), i == 2; len(groups) > 1 {
			break
		}
	}
	for _, group := range groups {
		sides = append(sides, sideOf(m, model.RanksOf(group), model.Commonest(group).Call))
	}
	return sides, together
}

func describeSide(m *model.Model, s side) report.Statement {
	text := report.Say("%s: %s", report.Ranks(s.ranks), m.PathTo(s.call))
	if m.Job.Comm(s.call.Comm) != nil {
		text = report.Say("%s on %s", text, m.Comm(s.call.Comm))
	}
	return text
}

// libraryMismatch returns the collectives on which a library's calls for some ranks disagree, or nil.
func libraryMismatch(m *model.Model, members map[int32]bool) *ledger.Order {
	for _, order := range m.Orders.Sorted() {
		if order.Mismatch != nil && mismatchedLibrary(m, order.Mismatch) != "" && members[order.Mismatch.Sides[0].Ranks[0]] {
			return order
		}
	}
	return nil
}

// earlierSides returns the sides of a disagreement that the ranks got past, if those tell more than
// where they are now: they have lines of their own, and the odd ranks have not left the program's course.
func earlierSides(m *model.Model, order *ledger.Order, now []side, together bool) ([]side, bool) {
	if order == nil || !together && slices.ContainsFunc(now[1:], func(s side) bool { return s.occasion != nil }) {
		return nil, false
	}
	then := sidesOfMismatch(m, order.Mismatch)
	gone := func(s side) bool {
		return !slices.ContainsFunc(now, func(n side) bool { return n.stack.User().Key() == s.stack.User().Key() })
	}
	return then, atDifferentLines(then[0], then[1]) && slices.ContainsFunc(then, gone)
}

func atDifferentLines(a, b side) bool {
	return a.hasLine() && b.hasLine() && a.stack.User().Key() != b.stack.User().Key()
}

// partedAt words a finding about sides at different places of the program, and returns the culprits.
func partedAt(m *model.Model, f *report.Finding, sides []side, one, many string) (culprits []int32) {
	odd, usual, tied := oddOneOut(sides[1], sides[0])
	if i := slices.IndexFunc(sides, func(s side) bool { return s.occasion != nil }); i > 1 && usual.occasion == nil && odd.occasion == nil {
		odd, tied, sides = sides[i], false, []side{usual, sides[i]}
	}
	for _, s := range sides {
		if tied || s.call != usual.call {
			culprits = append(culprits, s.ranks...)
		}
	}
	f.Summary = contrastSides(odd, usual, one, many)
	detect.SetSignature(m, f, usual.call)
	library := mainLibrary(odd.library, usual.library)
	if adviseOnSides(m, f, odd, usual); len(f.Advice) < 2 {
		f.Advice = append(f.Advice, sameLibraryCalls(library))
	}
	return culprits
}

// partedBefore words a finding about ranks that are at one place, where a library does different things for them.
func partedBefore(m *model.Model, f *report.Finding, sides []side, order *ledger.Order, library string) (culprits []int32) {
	detect.SetSignature(m, f, sides[0].call)
	if order != nil && len(order.Mismatch.Sides[0].Ranks) > len(order.Mismatch.Sides[1].Ranks) {
		for _, s := range order.Mismatch.Sides[1:] {
			culprits = append(culprits, s.Ranks...)
		}
	} else {
		for i, s := range sides {
			if i > 0 || len(sides) == 1 || len(s.ranks) == len(sides[1].ranks) {
				culprits = append(culprits, s.ranks...)
			}
		}
	}
	f.Summary = report.Say("%s out of step inside %s.", report.Subject(report.RankSet(culprits), "is", "are"), sides[0].named())
	if sides[0].hasLine() {
		f.Summary = f.Summary.Then(report.Text(" All ranks are at that line, so its arguments or an earlier call differ."))
	}
	f.Advice = []report.Statement{sameLibraryCalls(library)}
	return culprits
}

// mainLibrary prefers PETSc to petsc4py, which makes a few calls itself.
func mainLibrary(a, b string) string {
	if allCollective[b] && !allCollective[a] {
		return b
	}
	return cmp.Or(a, b)
}

// sameLibraryCalls is the advice where no line is known to be at fault.
func sameLibraryCalls(library string) report.Statement {
	if library == "HDF5" {
		return report.Text("Create, resize and close every dataset, group and attribute on every rank, with the same arguments. HDF5 may notice a difference only when it flushes or closes the file.")
	}
	return report.Say("Make the same collective calls of %s on every rank, in the same order and with the same global arguments.", cmp.Or(library, "the library"))
}
