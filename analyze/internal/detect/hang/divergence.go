package hang

import (
	"fmt"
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
func divergence(m *model.Model, order *ledger.Order, place uint64, odd, usual int32) []string {
	if a, b := m.Job.Rank(odd), m.Job.Rank(usual); a == nil || b == nil || a.Program != b.Program {
		return nil // two programs make the same calls from lines of their own
	}
	lines, odds := collectivesBefore(m, order, place, odd)
	more, usuals := collectivesBefore(m, order, place, usual)
	if odds == nil || usuals == nil {
		return nil
	}
	lines = append(lines, more...)
	for _, shared := range []bool{true, false} {
		for _, call := range lines {
			line := m.CallAt(call).String()
			a, b := odds[line], usuals[line]
			// A root often has a line of its own, so a rooted call that only one rank made proves nothing.
			if a != b && (min(a, b) > 0 || !shared && call.Peer == trace.NoPeer) {
				return []string{fmt.Sprintf("the ranks diverged earlier, at %s: rank %d had called it %s, and rank %d %s", line, odd, report.Times(a), usual, report.Times(b))}
			}
		}
	}
	for _, pair := range [][2]int32{{usual, odd}, {odd, usual}} {
		if call := memberOf(order, pair[0]).At(place); call != nil && odds[m.CallAt(call).String()] > 1 && odds[m.CallAt(call).String()] == usuals[m.CallAt(call).String()] {
			n := odds[m.CallAt(call).String()]
			return []string{fmt.Sprintf("both had called %s %s; then rank %d called it again, and rank %d did not", m.CallAt(call), report.Times(n), pair[0], pair[1])}
		}
	}
	return nil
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
func collectivesBefore(m *model.Model, order *ledger.Order, place uint64, rank int32) ([]*trace.Signature, map[string]uint64) {
	member := memberOf(order, rank)
	if member == nil {
		return nil, nil
	}
	var lines []*trace.Signature
	counts := map[string]uint64{}
	for _, c := range member.Use.Calls {
		if c.Last != nil && c.Last.Func.Info().Class == calls.Collective {
			lines = append(lines, c.Last)
			counts[m.CallAt(c.Last).String()] += c.Count
		}
	}
	for later := place; later < member.Use.Collectives; later++ {
		call := member.At(later)
		if call == nil || counts[m.CallAt(call).String()] == 0 {
			return nil, nil
		}
		counts[m.CallAt(call).String()]--
	}
	return lines, counts
}
