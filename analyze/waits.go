package analyze

import (
	"cmp"
	"fmt"
	"slices"

	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// This file has what the detectors of hangs share: whose wait has a cause, and how a wait reads.

// blame completes a finding with its culprits and the threads that they hold up. Later detectors
// pass over both.
func (m *model) blame(f *Finding, culprits []int32, heldUp []*waitfor.Wait) {
	f.Culprits = rankSet(culprits)
	f.Waiting, f.Hosts = without(ranksOf(heldUp), f.Culprits), m.hostsOf(f.Culprits)
	for _, rank := range slices.Concat(f.Culprits, f.Waiting) {
		m.accounted[rank] = true
	}
}

// unaccounted returns the threads in MPI whose wait has no cause yet, and that pass a test.
func (m *model) unaccounted(pick func(*waitfor.Wait) bool) []*waitfor.Wait {
	return m.graph.Select(func(w *waitfor.Wait) bool { return w.Call != nil && !m.accounted[w.Rank] && pick(w) })
}

func those(waits []*waitfor.Wait, pick func(*waitfor.Wait) bool) []*waitfor.Wait {
	return slices.DeleteFunc(slices.Clone(waits), func(w *waitfor.Wait) bool { return !pick(w) })
}

func inFinalize(w *waitfor.Wait) bool { return w.Call.Func.Info().Class == calls.Finalize }

// mostTelling returns a thread in the commonest call, passing over MPI_Finalize if it can.
func mostTelling(waits []*waitfor.Wait) *waitfor.Wait {
	return cmp.Or(commonest(those(waits, func(w *waitfor.Wait) bool { return w.Call != nil && !inFinalize(w) })), commonest(waits))
}

// severityOfStuck is that of threads which can never go on. A polling loop may give up, so with one
// among them that is only an inference.
func (m *model) severityOfStuck(waits []*waitfor.Wait) Severity {
	if m.presuming || slices.ContainsFunc(waits, func(w *waitfor.Wait) bool { return w.Polls }) {
		return m.graveIfOver()
	}
	m.report.Deadlocked = true
	return Error
}

// hedge keeps a running job from being accused on a short run of polls. Programs look for messages
// between pauses or small pieces of work, and on a starved host even a few of those take seconds.
func (m *model) hedge(f *Finding, waits []*waitfor.Wait) {
	const endless = 100_000
	brief := func(w *waitfor.Wait) bool {
		return w.Polls && !slices.ContainsFunc(w.Thread.Polling, func(p trace.Polling) bool { return p.Count >= endless })
	}
	if m.report.Live && m.job.Frozen.IsZero() && slices.ContainsFunc(waits, brief) {
		f.Kind, f.Summary = UnexplainedStall, "not certain, since some ranks only look for messages now and then. If they never give up: "+f.Summary
	}
}

// needOf returns a thread's unmet need of a rank, or else its most telling one, or nil.
func needOf(w *waitfor.Wait, peer int32) *waitfor.Need {
	for need := range w.Unmet {
		if need.Peer == peer {
			return need
		}
	}
	if len(w.Needs) == 0 {
		return nil
	}
	return &w.Needs[0]
}

// waitingIn returns "in MPI_Recv (4 B from rank 1, ...) at main (app.c:9)". For a wait or a poll it
// also names the request that is pending.
func (m *model) waitingIn(w *waitfor.Wait, need *waitfor.Need) string {
	text := "in " + m.inFull(w.Call)
	if w.Polls {
		text = "polling " + m.inFull(w.Call)
	}
	if need == nil || need.Origin.Func == w.Call.Func {
		return text
	}
	text += ", on its " + m.inFull(need.Origin)
	// Beside a request that is surely pending, a send without a partner may well have been buffered.
	unmet := len(slices.DeleteFunc(slices.Collect(w.Unmet), func(n *waitfor.Need) bool { return n.Certain != need.Certain }))
	if all := len(w.Thread.Awaits); all > 1 && unmet > 0 && unmet <= all {
		text += fmt.Sprintf("; %d of its %d requests %s a partner", unmet, all, words.Agree(unmet, "awaits", "await"))
	}
	return text
}

// waitLines describes threads, with a line for all that are at one place.
func (m *model) waitLines(waits []*waitfor.Wait, most int) []string {
	type line struct {
		function calls.Func
		site     trace.SiteID
	}
	groups := groupBy(waits, func(w *waitfor.Wait) line { return line{w.Call.Func, w.Call.Site} })
	var lines []string
	for _, group := range groups[:min(len(groups), most)] {
		first, others := group[0], ranksOf(group)[1:]
		text := fmt.Sprintf("rank %d waits %s", first.Rank, m.waitingIn(first, needOf(first, trace.InvalidPeer)))
		if len(others) > 0 {
			text += "; " + subject(others, "is", "are") + " at the same line"
		}
		lines = append(lines, text)
	}
	return lines
}

// groupBy returns the items that share a key, the largest group first.
func groupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		i, known := index[k]
		if !known {
			i, index[k], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	slices.SortStableFunc(groups, func(a, b []T) int { return len(b) - len(a) })
	return groups
}

// whereIs returns "is in MPI_Barrier at main (app.c:9)" or "has finalized".
func (m *model) whereIs(rank int32) string {
	for _, w := range m.graph.Of(rank) {
		if w.Call != nil {
			return "is in " + m.callAt(w.Call)
		}
	}
	if m.graph.Finished(rank) {
		return "has finalized"
	}
	return "is outside MPI"
}

// lastCall returns the latest call that returned to any thread of a rank, or nil.
func lastCall(r *trace.Rank) *trace.Signature {
	var last *trace.Thread
	for i := range r.Threads {
		if t := &r.Threads[i]; t.Last != nil && (last == nil || t.Since > last.Since) {
			last = t
		}
	}
	if last == nil {
		return nil
	}
	return last.Last
}

// times returns "never", "once" or "5 times".
func times(n uint64) string {
	if n < 3 {
		return []string{"never", "once", "twice"}[n]
	}
	return words.Count(n, "time")
}
