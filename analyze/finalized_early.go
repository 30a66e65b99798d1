package analyze

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// finalizedEarly reports waits for ranks that have called MPI_Finalize, and so will never answer.
func finalizedEarly(m *model) []Finding {
	finishedIn := map[*trace.Comm]bool{}
	needsFinished := func(need *waitfor.Need) bool {
		if need.Reason != waitfor.Arrival {
			return need.Reason == waitfor.Lock || need.Peer >= 0 && m.graph.Finished(need.Peer)
		}
		if _, known := finishedIn[need.Comm]; !known {
			finishedIn[need.Comm] = slices.ContainsFunc(slices.Concat(slices.Collect(need.Comm.Members.All), slices.Collect(need.Comm.Remote.All)),
				func(rank int32) bool { return rank >= 0 && m.graph.Finished(rank) })
		}
		return finishedIn[need.Comm]
	}
	waits := m.unaccounted(func(w *waitfor.Wait) bool {
		return m.graph.Stuck(w) && !inFinalize(w) && slices.ContainsFunc(slices.Collect(w.Unmet), needsFinished)
	})
	if len(waits) == 0 {
		return nil
	}
	finished := slices.DeleteFunc(m.graph.Awaited(waits), func(rank int32) bool { return !m.graph.Finished(rank) })
	if len(finished) == 0 {
		return nil
	}
	awaiting := map[*waitfor.Wait]bool{}
	for _, w := range m.graph.Awaiting(finished) {
		awaiting[w] = true
	}
	waits = those(waits, func(w *waitfor.Wait) bool { return awaiting[w] })
	if misses := m.nearMisses(waits); len(misses) > 0 {
		return []Finding{m.nearMissFinding(misses, waits)}
	}
	return []Finding{m.finalizedFinding(finished, waits)}
}

func (m *model) finalizedFinding(finished []int32, waits []*waitfor.Wait) Finding {
	first, waiters := commonest(waits), ranksOf(waits)
	f := Finding{
		Kind: RankExited, Severity: m.severityOfStuck(waits), Evidence: m.waitLines(waits, 2),
		Summary: fmt.Sprintf("%s called MPI_Finalize while %s for %s in %s.", words.Ranks(finished), subject(waiters, "waits", "wait"),
			words.Agree(len(finished), "it", "them"), first.Call.Func),
		Advice: []string{fmt.Sprintf("Find why rank %d finished early: an error path, an early return, or fewer turns of a loop.", finished[0])},
	}
	r, culprits := m.job.Rank(finished[0]), finished
	state := fmt.Sprintf("rank %d %s", r.Rank, m.whereIs(r.Rank))
	if last := lastCall(r); last != nil && last.Func.Info().Class != calls.Finalize {
		state += "; its call before that was " + m.callAt(last)
	}
	f.Evidence = append(f.Evidence, state)
	if need := needOf(first, r.Rank); need.Reason == waitfor.Arrival && m.orders[need.Comm.ID] != nil {
		f.Evidence = append(f.Evidence, m.collectiveCounts(need.Comm.ID, r.Rank, first.Rank)...)
		if len(waiters) < len(finished) {
			f.Kind, culprits = CollectiveMismatch, waiters
			f.Summary = fmt.Sprintf("%s %s that %s never called: they went on to MPI_Finalize.", subject(waiters, "calls", "call"),
				m.callAt(need.Origin), words.Ranks(finished))
			f.Advice = mismatchCures[ledger.Kind]
		}
	}
	if call := openCall(r); f.Kind == RankExited && call != nil && m.calledFromPython(r, call) {
		f.Advice = []string{fmt.Sprintf("Look for a traceback from rank %d: after an uncaught exception, mpi4py waits in MPI_Finalize.", r.Rank),
			"python -m mpi4py script.py     makes an uncaught exception end the job"}
	}
	f.Evidence = append(f.Evidence, m.messageHints(waits)...)
	m.hedge(&f, waits)
	m.blame(&f, culprits, m.graph.Behind(waits))
	m.setCall(&f, first)
	return f
}

// collectiveCounts says how far two members have come on a communicator, of which the first is behind.
func (m *model) collectiveCounts(id trace.CommID, behind, ahead int32) []string {
	order, begun := m.orders[id], map[int32]uint64{}
	for _, member := range order.Members {
		if member.Rank == behind || member.Rank == ahead {
			begun[member.Rank] = member.Begun
		}
	}
	if begun[behind] == 0 || begun[behind] >= begun[ahead] {
		return nil
	}
	return append([]string{fmt.Sprintf("on %s, rank %d has begun %s and rank %d only %s", m.commName(id), ahead,
		words.Count(begun[ahead], "collective"), behind, words.Number(begun[behind]))}, m.divergence(order, begun[behind], behind, ahead)...)
}

func (m *model) calledFromPython(r *trace.Rank, call *trace.Signature) bool {
	site := m.job.Site(call.Site)
	return strings.HasPrefix(path.Base(r.Program), "python") || site != nil && strings.Contains(site.Module, "mpi4py")
}
