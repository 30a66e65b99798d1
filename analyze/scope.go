package analyze

import (
	"slices"

	"mpitrace/internal/words"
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
	text := "the " + words.Seconds(seconds)
	if len(r.Held) > 1 {
		text += " in " + words.Number(len(r.Held)) + " stretches"
	}
	return text + " from " + words.Seconds(r.Held[0].From) + " to " + words.Seconds(r.Held[len(r.Held)-1].To)
}
