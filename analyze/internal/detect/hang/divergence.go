package hang

import (
	"slices"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// divergence says where two ranks first went different ways, before the collective at a place. Like
// calls pair up whatever their lines, so an extra one shows only when unlike calls meet. Up to that
// place both have made equally many, and the line that one passed more often is the faulty one.
func divergence(m *model.Model, order *ledger.Order, place uint64, odd, usual int32) (evidence []report.Statement, faulty *trace.Signature) {
	if a, b := m.Job.Rank(odd), m.Job.Rank(usual); a == nil || b == nil || a.Program != b.Program || a.Script != b.Script {
		return nil, nil // two programs make the same calls from lines of their own
	}
	lines, odds := collectivesBefore(m, order, place, odd)
	more, usuals := collectivesBefore(m, order, place, usual)
	if odds == nil || usuals == nil {
		return nil, nil
	}
	lines = append(lines, more...)
	for _, shared := range []bool{true, false} {
		for _, call := range lines {
			line := lineOf(m, call)
			a, b := odds[line], usuals[line]
			// A root often has a line of its own, so a rooted call that only one rank made proves nothing.
			if a != b && (min(a, b) > 0 || !shared && call.Peer == trace.NoPeer) {
				return []report.Statement{report.Say("the ranks diverged earlier, at %s: %s had called it %s, and %s %s", m.CallAt(call), report.Rank(odd), report.Times(a), report.Rank(usual), report.Times(b))}, call
			}
		}
	}
	for _, pair := range [][2]int32{{usual, odd}, {odd, usual}} {
		if call := memberOf(order, pair[0]).At(place); call != nil && odds[lineOf(m, call)] > 1 && odds[lineOf(m, call)] == usuals[lineOf(m, call)] {
			n := odds[lineOf(m, call)]
			return []report.Statement{report.Say("both had called %s %s; then %s called it again, and %s did not", m.CallAt(call), report.Times(n), report.Rank(pair[0]), report.Rank(pair[1]))}, call
		}
	}
	return nil, nil
}

// memberOf returns nil for a rank that the state of a communicator does not show.
func memberOf(order *ledger.Order, rank int32) *ledger.Member {
	if i := slices.IndexFunc(order.Members, func(member ledger.Member) bool { return member.Rank == rank }); i >= 0 {
		return &order.Members[i]
	}
	return nil
}

// collectivesBefore counts a member's collectives before a place by line, and lists those lines in
// order of their last use. It returns nil if the place is too long ago.
func collectivesBefore(m *model.Model, order *ledger.Order, place uint64, rank int32) ([]*trace.Signature, map[callLine]uint64) {
	member := memberOf(order, rank)
	if member == nil {
		return nil, nil
	}
	var lines []*trace.Signature
	counts := map[callLine]uint64{}
	for _, c := range member.Use.Calls {
		if c.Last != nil && c.Last.Func.Info().Class == calls.Collective {
			lines = append(lines, c.Last)
			counts[lineOf(m, c.Last)] += c.Count
		}
	}
	for later := place; later < member.Use.Collectives; later++ {
		call := member.At(later)
		if call == nil || counts[lineOf(m, call)] == 0 {
			return nil, nil
		}
		counts[lineOf(m, call)]--
	}
	return lines, counts
}

// callLine is a function and the line that calls it, which may have several addresses.
type callLine struct {
	function calls.Func
	line     trace.LineKey
}

func lineOf(m *model.Model, call *trace.Signature) callLine {
	return callLine{call.Func, m.Line(call.Site)}
}
