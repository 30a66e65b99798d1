package hang

import (
	"path"
	"slices"
	"strings"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "rank-finalized-early", Doc: "ranks wait for one that has called MPI_Finalize",
		Class: report.Omission, Certainty: report.Proven, Run: finalizedEarly,
	})
}

// finalizedEarly reports waits for ranks that have called MPI_Finalize, and so will never answer.
func finalizedEarly(m *model.Model) []report.Finding {
	finishedIn := map[*trace.Comm]bool{}
	needsFinished := func(need *waitfor.Need) bool {
		if need.Reason != waitfor.Arrival {
			return need.Reason == waitfor.Lock || need.Peer >= 0 && m.Graph.Finished(need.Peer)
		}
		if _, known := finishedIn[need.Comm]; !known {
			finishedIn[need.Comm] = slices.ContainsFunc(slices.Concat(slices.Collect(need.Comm.Members.All), slices.Collect(need.Comm.Remote.All)),
				func(rank int32) bool { return rank >= 0 && m.Graph.Finished(rank) })
		}
		return finishedIn[need.Comm]
	}
	waits := model.Those(cannotGoOn(m), func(w *waitfor.Wait) bool {
		return !model.InFinalize(w) && slices.ContainsFunc(slices.Collect(w.Unmet), needsFinished)
	})
	if len(waits) == 0 {
		return nil
	}
	finished := slices.DeleteFunc(m.Graph.Awaited(waits), func(rank int32) bool { return !m.Graph.Finished(rank) })
	if len(finished) == 0 {
		return nil
	}
	awaiting := map[*waitfor.Wait]bool{}
	for _, w := range m.Graph.Awaiting(finished) {
		awaiting[w] = true
	}
	waits = model.Those(waits, func(w *waitfor.Wait) bool { return awaiting[w] })
	if misses := nearMisses(m, waits); len(misses) > 0 {
		return []report.Finding{nearMissFinding(m, misses, waits)}
	}
	race := report.Finding{Evidence: m.WaitLines(waits, 2)}
	if robbed := blameWildcard(m, &race, waits); robbed != nil {
		blameStuck(m, &race, race.Culprits, waits)
		detect.SetCall(m, &race, robbed)
		return []report.Finding{race}
	}
	return []report.Finding{finalizedFinding(m, finished, waits)}
}

func finalizedFinding(m *model.Model, finished []int32, waits []*waitfor.Wait) report.Finding {
	first, waiters := model.Commonest(waits), model.RanksOf(waits)
	f := report.Finding{
		Kind: report.RankExited, Evidence: m.WaitLines(waits, 2),
		Summary: report.Say("%s called MPI_Finalize while %s for %s in %s.", report.Ranks(finished), report.Subject(waiters, "waits", "wait"),
			words.Agree(len(finished), "it", "them"), first.Call.Func),
		Advice: []report.Statement{report.Say("Find why %s finished early: an error path, an early return, or fewer turns of a loop.", report.Rank(finished[0]))},
	}
	r, culprits := m.Job.Rank(finished[0]), finished
	state := report.Say("%s %s", report.Rank(r.Rank), m.WhereIs(r.Rank))
	state = state.Then(presentSide(m, r.Rank).when())
	if last := model.LastCall(r); last != nil && last.Func.Info().Class != calls.Finalize {
		state = state.Then(report.Say("; its call before that was %s", m.CallAt(last)))
	}
	f.Evidence = append(f.Evidence, state)
	if need := model.NeedOf(first, r.Rank); need.Reason == waitfor.Arrival && m.Orders[need.Comm.ID] != nil {
		f.Evidence = append(f.Evidence, collectiveCounts(m, need.Comm.ID, r.Rank, first.Rank)...)
		if len(waiters) < len(finished) {
			f.Kind, culprits = report.CollectiveMismatch, waiters
			f.Summary = report.Say("%s %s that %s never called: they went on to MPI_Finalize.", report.Subject(waiters, "calls", "call"),
				m.CallAt(need.Origin), report.Ranks(finished))
			f.Advice = mismatchCures[ledger.Kind]
			if extra := sideOf(m, waiters, first.Call); extra.occasion != nil {
				f.Summary = f.Summary.Then(report.Say(" The call comes%s.", extra.when()))
				f.Advice = []report.Statement{report.Text(extra.occasion.advice), sameCollectives}
			}
		}
	}
	if call := model.OpenCall(r); f.Kind == report.RankExited && call != nil && calledFromPython(m, r, call) {
		f.Advice = earlyEndAdvice(m, r.Rank)
	}
	if f.Kind == report.RankExited {
		f.Death = report.DeathByExit
	}
	f.Evidence = append(f.Evidence, messageHints(m, waits)...)
	blameStuck(m, &f, culprits, waits)
	detect.SetCall(m, &f, first)
	return f
}

// collectiveCounts says how far two members have come on a communicator, of which the first is behind.
func collectiveCounts(m *model.Model, id trace.CommID, behind, ahead int32) []report.Statement {
	order, begun := m.Orders[id], map[int32]uint64{}
	for _, member := range order.Members {
		if member.Rank == behind || member.Rank == ahead {
			begun[member.Rank] = member.Begun
		}
	}
	if begun[behind] == 0 || begun[behind] >= begun[ahead] {
		return nil
	}
	diverged, _ := divergence(m, order, begun[behind], behind, ahead)
	return append([]report.Statement{report.Say("on %s, %s has begun %s and %s only %s", m.Comm(id), report.Rank(ahead),
		report.Count(begun[ahead], "collective"), report.Rank(behind), report.Number(begun[behind]))}, diverged...)
}

func calledFromPython(m *model.Model, r *trace.Rank, call *trace.Signature) bool {
	site := m.Job.Site(call.Site)
	return strings.HasPrefix(path.Base(r.Program), "python") || site != nil && (site.Python || strings.Contains(site.Module, "mpi4py"))
}
