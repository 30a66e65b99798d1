package hang

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "partition-not-ready", Doc: "a partitioned send lacks an MPI_Pready",
		Class: report.Omission, Certainty: report.Proven, Run: unreadyPartitions,
	})
}

// unreadyPartitions reports partitioned sends that can never end, because a sender that is stuck
// itself has not marked all partitions ready.
func unreadyPartitions(m *model.Model) []report.Finding {
	type send struct {
		rank    int32
		request *trace.Request
		wait    *waitfor.Wait // of the sender
	}
	var sends []send
	var held []*waitfor.Wait
	listed := map[*trace.Request]bool{}
	stuck := cannotGoOn(m)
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
	f := report.Finding{
		Kind:    report.Deadlock,
		Summary: report.Say("%s never marked %s ready, so its %s cannot end.", report.Rank(first.rank), unreadyOf(first.request), m.CallAt(first.request.Origin)),
		Advice:  []report.Statement{report.Text("After each MPI_Start, mark every partition with MPI_Pready, MPI_Pready_range or MPI_Pready_list. Check the bounds of the loop that does it.")},
	}
	var culprits []int32
	for i, s := range sends {
		if culprits = append(culprits, s.rank); i < detect.MostLines {
			f.Evidence = append(f.Evidence, report.Say("%s started %s, and has not marked %s ready since", report.Rank(s.rank), m.InFull(s.request.Origin), unreadyOf(s.request)))
		}
	}
	if !slices.Contains(held, first.wait) {
		held = append(held, first.wait)
	}
	held = slices.Compact(held)
	f.Evidence = append(f.Evidence, m.WaitLines(held, detect.MostLines)...)
	blameStuck(m, &f, culprits, held)
	detect.SetCall(m, &f, first.wait)
	return []report.Finding{f}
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
func unreadyOf(q *trace.Request) report.Statement {
	count, first := q.Unready()
	if count == 1 {
		return report.Say("partition %d", first)
	}
	return report.Say("partition %d and %s", first, report.Count(count-1, "later one"))
}
