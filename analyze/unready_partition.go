package analyze

import (
	"fmt"
	"slices"

	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// unreadyPartitions reports partitioned sends that can never end, because a sender that is stuck
// itself has not marked all partitions ready.
func unreadyPartitions(m *model) []Finding {
	type send struct {
		rank    int32
		request *trace.Request
		wait    *waitfor.Wait // of the sender
	}
	var sends []send
	var held []*waitfor.Wait
	listed := map[*trace.Request]bool{}
	stuck := m.unaccounted(m.graph.Stuck)
	waitOf := map[int32]*waitfor.Wait{}
	for _, w := range stuck {
		if waitOf[w.Rank] == nil || w.Has(waitfor.Partition) {
			waitOf[w.Rank] = w
		}
	}
	for _, w := range stuck {
		for need := range w.Unmet {
			// A sender that waits for a third rank may only be held up before its MPI_Pready.
			sender := waitOf[need.Peer]
			if need.Reason != waitfor.Partition || sender == nil || sender != w && !leadsBack(sender, w.Rank) {
				continue
			}
			if held = append(held, w); !listed[need.Unready] {
				listed[need.Unready], sends = true, append(sends, send{need.Peer, need.Unready, sender})
			}
		}
	}
	if len(sends) == 0 {
		return nil
	}
	first := sends[0]
	f := Finding{
		Kind: Deadlock, Severity: m.severityOfStuck(held),
		Summary: fmt.Sprintf("rank %d never marked %s ready, so its %s cannot end.", first.rank, unreadyOf(first.request), m.callAt(first.request.Origin)),
		Advice:  []string{"After each MPI_Start, mark every partition with MPI_Pready, MPI_Pready_range or MPI_Pready_list. Check the bounds of the loop that does it."},
	}
	var culprits []int32
	for i, s := range sends {
		if culprits = append(culprits, s.rank); i < mostLines {
			f.Evidence = append(f.Evidence, fmt.Sprintf("rank %d started %s, and has not marked %s ready since", s.rank, m.inFull(s.request.Origin), unreadyOf(s.request)))
		}
	}
	if !slices.Contains(held, first.wait) {
		held = append(held, first.wait)
	}
	held = slices.Compact(held)
	f.Evidence = append(f.Evidence, m.waitLines(held, mostLines)...)
	m.hedge(&f, held)
	m.blame(&f, culprits, m.graph.Behind(held))
	m.setCall(&f, first.wait)
	return []Finding{f}
}

// leadsBack reports whether a thread waits for partitions of its own, for a rank, or at a collective.
func leadsBack(w *waitfor.Wait, rank int32) bool {
	for need := range w.Unmet {
		if need.Peer == rank || need.Reason == waitfor.Arrival || need.Reason == waitfor.Partition && need.Peer == w.Rank {
			return true
		}
	}
	return false
}

// unreadyOf returns "partition 3", or "partition 3 and 2 later ones".
func unreadyOf(q *trace.Request) string {
	count, first := q.Unready()
	if count == 1 {
		return fmt.Sprint("partition ", first)
	}
	return fmt.Sprintf("partition %d and %s", first, words.Count(count-1, "later one"))
}
