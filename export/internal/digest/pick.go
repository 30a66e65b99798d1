package digest

import (
	"cmp"
	"slices"

	"mpitrace/analyze"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

const (
	lastCalls    = 8   // of each rank, which show how it came to its end
	mostMessages = 128 // that one call's Notes list
)

// Kept is the calls that are shown singly. It holds no more of them than their Notes.
type Kept map[ID]*Notes

// Pick reads the history once and keeps at most budget of the selected calls. If they don't all
// fit, up to a quarter of the budget goes to each of: those that were rejected or that a network
// fault hit, each rank's last, and the longest on the critical path. The rest goes to the longest
// of all. A receive brings its sends along. Open calls are not in the budget.
//
// also, unless nil, sees what Walk does.
func (j *Job) Pick(budget int, network *Network, also func(*analyze.Step)) (Kept, error) {
	troubled, last := top[candidate]{size: budget / 4}, top[candidate]{size: budget / 4}
	critical, slow := top[candidate]{size: budget / 4}, top[candidate]{size: budget}
	lastFrom := make([]int64, j.Job.Size) // by rank, the index of the first of its last calls; -1 if it is not selected
	for rank := range lastFrom {
		lastFrom[rank] = -1
	}
	for _, r := range j.Ranks {
		lastFrom[r.Rank] = max(j.Job.EventCount(r.Rank)-int64(min(lastCalls, budget/4/len(j.Ranks))), 0)
	}
	for _, rank := range j.Notable(budget / 8 / lastCalls) {
		lastFrom[rank] = max(j.Job.EventCount(rank)-lastCalls, 0)
	}
	crowded := len(j.Ranks) > budget/8
	err := j.Walk(func(step *analyze.Step) error {
		if also != nil {
			also(step)
		}
		if lastFrom[step.Rank] < 0 {
			return nil
		}
		length, onPath := int64(step.Exit-step.Enter), analyze.Critical(j.Report.Timeline, step)
		if crowded && startsOrEnds(step.Event.Call.Func) {
			length = 0 // these are long in every rank, and would leave room for nothing else
		}
		var notes *Notes
		offer := func(t *top[candidate], belongs bool) {
			if belongs && t.wants(length) {
				if notes == nil {
					notes = notesOf(step, onPath)
				}
				t.add(length, candidate{ID{step.Rank, step.Index}, notes})
			}
		}
		offer(&troubled, step.Event.Call.Result != 0 || network.troubles(step))
		offer(&last, int64(step.Index) >= lastFrom[step.Rank])
		offer(&critical, onPath)
		offer(&slow, true)
		return nil
	})
	return j.keep(budget, slices.Concat(troubled.best(), last.best(), critical.best(), slow.best())), err
}

func startsOrEnds(f calls.Func) bool {
	class := f.Info().Class
	return class == calls.Init || class == calls.Finalize
}

type candidate struct {
	ID
	notes *Notes
}

func notesOf(step *analyze.Step, critical bool) *Notes {
	return &Notes{
		Waiting: step.Waiting, Cause: CauseOf(step), Critical: critical, Messages: len(step.Received),
		Received: slices.Clone(step.Received[:min(len(step.Received), mostMessages)]),
	}
}

// CauseOf returns the rank that most of a call's waiting is charged to, or trace.NoPeer.
func CauseOf(step *analyze.Step) int32 {
	if len(step.Charges) == 0 {
		return trace.NoPeer
	}
	return slices.MaxFunc(step.Charges, func(a, b analyze.Charge) int { return cmp.Compare(a.Time, b.Time) }).Rank
}

// keep takes candidates in order, each with its sends, until the budget is spent. Sends take at
// most half of it, unless there is room for all.
func (j *Job) keep(budget int, candidates []candidate) Kept {
	kept, unmatched, sends := Kept{}, &Notes{Cause: trace.NoPeer}, 0
	for _, c := range candidates {
		if kept[c.ID] == nil && len(kept) >= budget {
			continue
		}
		kept[c.ID] = c.notes
		for _, m := range c.notes.Received {
			selected := j.Source.Ranks.Has(m.From) && j.Overlaps(m.Sent, m.Sent)
			if selected && kept[SenderOf(m)] == nil && len(kept) < budget && sends < budget/2 {
				kept[SenderOf(m)] = unmatched
				sends++
			}
		}
	}
	return kept
}
