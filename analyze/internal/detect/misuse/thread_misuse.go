package misuse

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

const threadMisuse report.Kind = "thread-misuse"

// The rules for threads. A rank that broke several is told of the first.
const (
	threadsAtOnce         = "threads-at-once"
	finalizeBesideCall    = "finalize-beside-call"
	callOffMainThread     = "call-off-main-thread"
	finalizeOffMainThread = "finalize-off-main-thread"
)

var threadRules = []string{threadsAtOnce, finalizeBesideCall, callOffMainThread, finalizeOffMainThread}

func init() {
	const section = "MPI and Threads"
	underLevel := func(what string) func(breach) report.Statement {
		return func(b breach) report.Statement {
			return report.Say("%s under %s", report.Text(what), report.Text(threadLevel(b.Values[0])))
		}
	}
	says := func(what string) func(breach) report.Statement {
		return func(breach) report.Statement { return report.Text(what) }
	}
	addRules(rule{
		name: threadsAtOnce, kind: threadMisuse, severity: report.Error, adjust: adjustThreadMisuse,
		section: section, demands: "only MPI_THREAD_MULTIPLE lets two threads be in MPI at once",
		says: underLevel("overlapped the call of another thread"), other: "the other thread was in",
		advice: "Ask MPI_Init_thread for MPI_THREAD_MULTIPLE and check the level that it provides. Or ask for MPI_THREAD_SERIALIZED, and hold one lock around every call.",
	}, rule{
		name: finalizeBesideCall, kind: threadMisuse, severity: report.Warning, adjust: adjustThreadMisuse,
		section: section, demands: "MPI_Finalize comes only after all threads have completed their calls",
		says: says("overlapped the call of another thread"), other: "the other thread was in",
		advice: "Have the other threads finish their calls, and join them before MPI_Finalize.",
	}, rule{
		name: callOffMainThread, kind: threadMisuse, severity: report.Warning, adjust: adjustThreadMisuse,
		section: section, demands: "below MPI_THREAD_SERIALIZED, only the thread that started MPI calls it",
		says: underLevel("was called off the main thread"), other: "the main thread started MPI with",
		advice: "Make all calls in the thread that starts MPI. Or ask MPI_Init_thread for MPI_THREAD_SERIALIZED or MPI_THREAD_MULTIPLE, and check the level that it provides.",
	}, rule{
		name: finalizeOffMainThread, kind: threadMisuse, severity: report.Warning, adjust: adjustThreadMisuse,
		section: section, demands: "the thread that started MPI also calls MPI_Finalize",
		says: says("was called off the main thread"), other: "the main thread started MPI with",
		advice: "Call MPI_Finalize in the thread that called MPI_Init, after the others have finished.",
	})
}

// threadLevel names a level by its number in the shim.
func threadLevel(level int64) string {
	names := []string{"MPI_THREAD_SINGLE", "MPI_THREAD_FUNNELED", "MPI_THREAD_SERIALIZED"}
	return names[min(max(level, 1), int64(len(names)))-1]
}

// threadFault returns the breach that tells most about a rank's threads, or nil. Those of the
// library's own threads don't count.
func threadFault(m *model.Model, r *trace.Rank) *trace.Breach {
	byLibrary := func(call *trace.Signature) bool {
		if call == nil {
			return false
		}
		site := m.Job.Site(call.Site)
		return site != nil && site.Module != "" && site.Module == m.Job.Setup(r.Rank).Path
	}
	for _, name := range threadRules {
		i := slices.IndexFunc(r.Breaches, func(b trace.Breach) bool { return b.Rule == name && !byLibrary(b.Call) && !byLibrary(b.Other) })
		if i >= 0 {
			return &r.Breaches[i]
		}
	}
	return nil
}

func calledAtOnce(m *model.Model, rank int32) bool {
	fault := threadFault(m, m.Job.Rank(rank))
	return fault != nil && fault.Rule == threadsAtOnce
}

// adjustThreadMisuse keeps one finding for each rule, since one level that is too low shows at many lines.
func adjustThreadMisuse(b breach, f *report.Finding) bool {
	m := b.m
	var first *trace.Breach
	var ranks []int32
	for r := range m.Job.Ranks {
		if fault := threadFault(m, r); fault != nil && fault.Rule == b.Rule {
			if ranks = append(ranks, r.Rank); first == nil {
				first = fault
			}
		}
	}
	if first == nil || first.Call != b.Call {
		return false
	}
	b.ranks, b.Count = ranks, 1 // a thread stops counting early
	*f = findingOf(m, rules[b.Rule], b)
	overlap := b.Rule == threadsAtOnce || b.Rule == finalizeBesideCall
	if crashed := crashedInMPI(m, ranks); overlap && crashed != nil {
		f.Severity, f.Class, f.Certainty, f.Hint = report.Error, report.BrokenRule, report.Inferred, report.Statement{}
		f.Evidence = append(f.Evidence, report.Say("%s then %s inside %s, most likely for that reason",
			report.Rank(crashed.Rank), model.HowEnded(crashed, 1), model.OpenCall(crashed).Func))
	} else if held := model.Those(m.InCalls(), model.InFinalize); b.Rule == finalizeBesideCall && m.Stalled && len(held) > 0 && allFinalizing(m) {
		f.Severity, f.Class, f.Certainty = report.Error, report.BrokenRule, report.Inferred
		detect.Blame(m, f, ranks, held)
	} else if f.Hint.IsZero() && f.Class != report.BrokenRule {
		f.Hint = report.Say("perhaps the reason: %s", f.Summary)
	}
	return true
}

// crashedInMPI returns one of the ranks that crashed inside a call before any other had ended, or nil.
func crashedInMPI(m *model.Model, ranks []int32) *trace.Rank {
	for _, rank := range m.FirstEnded {
		r := m.Job.Rank(rank)
		open := slices.DeleteFunc(slices.Clone(r.Threads), func(t trace.Thread) bool { return t.Open == nil })
		// A library also ends the job for a bad argument, so that needs both threads to be still in it.
		died := model.Crashed(r.End) && len(open) > 0 || model.EndedItself(r) && !model.Aborts(r) && len(open) > 1
		if !slices.Contains(ranks, rank) || !died {
			continue
		}
		if r.End.Task == nil || slices.ContainsFunc(open, func(t trace.Thread) bool { return t.TID == r.End.Task.TID }) {
			return r
		}
	}
	return nil
}

func allFinalizing(m *model.Model) bool {
	for r := range m.Job.Ranks {
		if !m.Graph.Finished(r.Rank) {
			return false
		}
	}
	return true
}
