package analyze

import (
	"fmt"
	"slices"
	"strings"

	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// fatalMismatches reports the collectives whose disagreement holds ranks up, or ended one.
func fatalMismatches(m *model) []Finding {
	held := map[trace.CommID][]*waitfor.Wait{}
	for _, w := range m.unaccounted(func(w *waitfor.Wait) bool { return m.graph.Stuck(w) || len(m.leavers) > 0 }) {
		for need := range w.Unmet {
			if need.Comm != nil && !inFinalize(w) {
				held[need.Comm.ID] = append(held[need.Comm.ID], w)
			}
		}
	}
	var findings []Finding
	for _, order := range m.mismatches() {
		victim := m.endedInCollective(order.Comm.ID)
		disagree := slices.ContainsFunc(held[order.Comm.ID], func(w *waitfor.Wait) bool { return w.Has(waitfor.Disagreement) && w.Firm })
		if len(findings) == mostLines || victim == nil && !disagree && !m.leftBehindBy(order, held[order.Comm.ID]) {
			continue
		}
		f := m.mismatch(order, m.graph.Behind(held[order.Comm.ID]))
		if victim != nil {
			f.Evidence = append(f.Evidence, fmt.Sprintf("rank %d %s inside %s, most likely because the library noticed",
				victim.Rank, howEnded(victim, 1), openCall(victim).Func))
		} else if disagree {
			m.report.Deadlocked = true
		}
		findings, order.Mismatch = append(findings, f), nil
	}
	return findings
}

// leftBehindBy reports whether threads wait in vain on a communicator whose members are out of step.
func (m *model) leftBehindBy(order *ledger.Order, held []*waitfor.Wait) bool {
	return order.Mismatch.Aspect == ledger.Kind && len(m.leavers) == 0 && len(held) > 0
}

// silentMismatches reports the disagreements that the job got past.
func silentMismatches(m *model) []Finding {
	orders := m.mismatches()
	var findings []Finding
	for _, order := range orders[:min(len(orders), mostLines)] {
		var heldUp []*waitfor.Wait
		if m.still() && !m.explained() {
			heldUp = m.unaccounted(func(*waitfor.Wait) bool { return true })
		}
		f := m.mismatch(order, heldUp)
		if m.completed {
			f.Summary += " The job finished by luck, and its results may be wrong."
		}
		findings = append(findings, f)
	}
	return findings
}

func (m *model) mismatches() []*ledger.Order {
	return slices.DeleteFunc(m.orders.Sorted(), func(o *ledger.Order) bool { return o.Mismatch == nil })
}

// endedInCollective returns a rank that left the job from within a collective of a communicator.
func (m *model) endedInCollective(id trace.CommID) *trace.Rank {
	for _, rank := range m.leavers {
		r := m.job.Rank(rank)
		call := openCall(r)
		if call == nil || aborts(r) && call.Func.Info().Class == calls.Abort {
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

func (m *model) mismatch(order *ledger.Order, heldUp []*waitfor.Wait) Finding {
	mismatch := order.Mismatch
	usual, odd := mismatch.Sides[0], mismatch.Sides[1]
	f := Finding{Kind: CollectiveMismatch, Severity: Error, Summary: m.disagreement(mismatch), Advice: mismatchCures[mismatch.Aspect]}
	if mismatch.Aspect == ledger.Root && len(order.Comm.Remote) > 0 {
		f.Advice = []string{"On an intercommunicator the root passes MPI_ROOT, the rest of its group MPI_PROC_NULL, and the other group the root's rank."}
	}
	var culprits []int32
	for i, side := range mismatch.Sides {
		if i > 0 || len(usual.Ranks) == len(odd.Ranks) {
			culprits = append(culprits, side.Ranks...)
		}
		if i < mostLines {
			f.Evidence = append(f.Evidence, fmt.Sprintf("%s: %s", words.Ranks(side.Ranks), m.inFull(side.Call)))
		}
	}
	f.Evidence = append(f.Evidence, fmt.Sprintf("these calls pair up: each is its rank's %s collective on %s",
		words.Ordinal(mismatch.Place+1), m.commName(order.Comm.ID)))
	f.Evidence = append(f.Evidence, m.divergence(order, mismatch.Place, odd.Ranks[0], usual.Ranks[0])...)
	m.blame(&f, culprits, heldUp)
	m.setSignature(&f, usual.Call)
	if !slices.ContainsFunc(heldUp, func(w *waitfor.Wait) bool { return w.Call.Func == usual.Call.Func }) {
		m.setCall(&f, mostTelling(heldUp))
	}
	return f
}

func (m *model) disagreement(mismatch *ledger.Mismatch) string {
	usual, odd := mismatch.Sides[0], mismatch.Sides[1]
	contrast := func(one, many string, what func(ledger.Side) string) string {
		return fmt.Sprintf("%s %s where %s %s", subject(odd.Ranks, one, many), what(odd), subject(usual.Ranks, one, many), what(usual))
	}
	in := fmt.Sprintf("in %s, ", usual.Call.Func)
	switch mismatch.Aspect {
	case ledger.Kind:
		return contrast("calls", "call", func(s ledger.Side) string { return s.Call.Func.String() }) + "."
	case ledger.Root:
		return in + contrast("names", "name", func(s ledger.Side) string {
			switch s.Call.Peer {
			case trace.IsRoot:
				return "itself as root"
			case trace.ProcNull:
				return "MPI_PROC_NULL as root"
			}
			return fmt.Sprint("root ", s.Call.Peer)
		}) + "."
	case ledger.Operation:
		return in + contrast("passes", "pass", func(s ledger.Side) string { return strings.Replace(s.Call.Op, "user", "a user's operation", 1) }) + "."
	case ledger.Size:
		return in + contrast("passes", "pass", func(s ledger.Side) string { return words.Count(s.Bytes, "byte") }) + "."
	default:
		return fmt.Sprintf("%srank %d provides %s where rank %d expects %s.", in, usual.Ranks[0], words.Count(usual.Bytes, "byte"),
			odd.Ranks[0], words.Count(odd.Bytes, "byte"))
	}
}

const sameCollectives = "All members of a communicator must call the same collectives in the same order."

var mismatchCures = map[ledger.Aspect][]string{
	ledger.Kind:      {"Look for a branch, an early return or a loop count that differs between these ranks.", sameCollectives},
	ledger.Root:      {"Compute the root from values that all ranks share: it must be the same on each."},
	ledger.Operation: {"Pass the same reduction operation on every rank."},
	ledger.Size:      {"Check the count and the datatype on each rank. If only one rank knows the size, broadcast that first."},
	ledger.PairSize:  {"Exchange the counts first, with MPI_Alltoall or MPI_Gather, so that each receive count is its sender's."},
}
