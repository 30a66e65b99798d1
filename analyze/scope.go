package analyze

import (
	"slices"

	"mpitrace/internal/present/words"
)

// markPartial puts before all other problems those by which the trace lacks some of what was recorded.
func (r *Report) markPartial(reasons ...string) {
	if len(reasons) > 0 {
		r.Partial, r.Problems = true, slices.Concat(reasons, r.Problems)
		if !slices.Contains(r.NotChecked, lackedByTrace) {
			r.NotChecked = slices.Insert(r.NotChecked, 0, lackedByTrace)
		}
	}
}

const lackedByTrace = "what the trace lacks"

// addScope says what the detectors could look at, so that no finding is not taken for no fault.
func (m *model) addScope() {
	r := m.report
	r.Checked = []string{"how the ranks ended", "the matching of messages and collectives", "the ranks' set-up and cores"}
	add := func(checked bool, what string) {
		if checked {
			r.Checked = append(r.Checked, what)
		} else {
			r.NotChecked = append(r.NotChecked, what)
		}
	}
	const fromHistory = "waiting and unsafe sends"
	if r.HistoryCut && len(r.Held) > 0 {
		add(true, fromHistory+" in "+r.Stretch())
		add(false, "those in the rest of the run")
	} else {
		add(r.Timeline != nil && !r.HistoryCut, fromHistory)
	}
	add(r.Sources.Sockets || r.Sources.BPF, "TCP connections")
	add(r.Sources.NIC, "NIC counters")
	if r.Sources.RDMA {
		add(true, "RDMA port counters")
	}
	var unmatched []int32
	for rank, p := range m.processes {
		if p.Rank != nil && m.ledgers.Ranks[rank] == nil {
			unmatched = append(unmatched, int32(rank))
		}
	}
	if len(unmatched) > 0 {
		add(false, "the partners of "+words.Ranks(unmatched))
	}
	add(false, "the data in messages")
}

// Stretch names the time that figures from the history cover: "the run", or where the history is cut
// "the 2.1s from 40s to 42s".
func (r *Report) Stretch() string {
	if !r.HistoryCut {
		return "the run"
	}
	if len(r.Held) == 0 {
		return "no stretch of the run"
	}
	var seconds float64
	for _, s := range r.Held {
		seconds += s.To - s.From
	}
	// A moment at the end of the run would make them seem to span all of it.
	held := slices.DeleteFunc(slices.Clone(r.Held), func(s Span) bool { return s.To-s.From < seconds/float64(100*len(r.Held)) })
	between := func(from, to float64) string { return " from " + words.Seconds(from) + " to " + words.Seconds(to) }
	text, first, last := "the "+words.Seconds(seconds), held[0], held[len(held)-1]
	switch len(held) {
	case 1:
		return text + between(first.From, first.To)
	case 2:
		return text + between(first.From, first.To) + " and" + between(last.From, last.To)
	}
	return text + " in " + words.Number(len(held)) + " stretches" + between(first.From, last.To)
}
