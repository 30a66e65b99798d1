package analyze

import (
	"fmt"
	"slices"

	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// divergence says where two ranks first went different ways, before the collective at a place. Like
// calls pair up whatever their lines, so an extra one shows only when unlike calls meet. Up to that
// place both have made equally many, and the line that one passed more often is the faulty one.
func (m *model) divergence(order *ledger.Order, place uint64, odd, usual int32) []string {
	if a, b := m.job.Rank(odd), m.job.Rank(usual); a == nil || b == nil || a.Program != b.Program {
		return nil // two programs make the same calls from lines of their own
	}
	lines, odds := m.collectivesBefore(order, place, odd)
	more, usuals := m.collectivesBefore(order, place, usual)
	if odds == nil || usuals == nil {
		return nil
	}
	lines = append(lines, more...)
	for _, shared := range []bool{true, false} {
		for _, call := range lines {
			line := m.callAt(call)
			a, b := odds[line], usuals[line]
			// A root often has a line of its own, so a rooted call that only one rank made proves nothing.
			if a != b && (min(a, b) > 0 || !shared && call.Peer == trace.NoPeer) {
				return []string{fmt.Sprintf("the ranks diverged earlier, at %s: rank %d had called it %s, and rank %d %s", line, odd, times(a), usual, times(b))}
			}
		}
	}
	for _, pair := range [][2]int32{{usual, odd}, {odd, usual}} {
		if call := memberOf(order, pair[0]).At(place); call != nil && odds[m.callAt(call)] > 1 && odds[m.callAt(call)] == usuals[m.callAt(call)] {
			n := odds[m.callAt(call)]
			return []string{fmt.Sprintf("both had called %s %s; then rank %d called it again, and rank %d did not", m.callAt(call), times(n), pair[0], pair[1])}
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
func (m *model) collectivesBefore(order *ledger.Order, place uint64, rank int32) ([]*trace.Signature, map[string]uint64) {
	member := memberOf(order, rank)
	if member == nil {
		return nil, nil
	}
	var lines []*trace.Signature
	counts := map[string]uint64{}
	for _, c := range member.Use.Calls {
		if c.Last != nil && c.Last.Func.Info().Class == calls.Collective {
			lines = append(lines, c.Last)
			counts[m.callAt(c.Last)] += c.Count
		}
	}
	for later := place; later < member.Use.Collectives; later++ {
		call := member.At(later)
		if call == nil || counts[m.callAt(call)] == 0 {
			return nil, nil
		}
		counts[m.callAt(call)]--
	}
	return lines, counts
}
