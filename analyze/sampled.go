package analyze

import (
	"slices"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
)

// describeSampled gives the places and the scope of a job that is known only by its stacks.
func describeSampled(m *model.Model, r *report.Report) {
	r.Attached, r.Places, r.Waits = true, []report.Place{}, []report.Wait{}
	for _, group := range model.GroupSampled(m.Sampled.Ranks) {
		first := group[0]
		place := report.Place{Ranks: model.NumbersOf(group), Activity: report.Outside, Detail: first.Doing(), Seconds: m.Sampled.Span.Seconds()}
		if first.InMPI {
			place.Activity, place.Call, place.Detail = report.InCall, first.Call(), ""
		}
		switch first.Motion {
		case model.Polls:
			place.Activity = report.Polling
		case model.Advances:
			place.Activity, place.Seconds = report.Advancing, 0
		case model.Unseen:
			place.Activity, place.Seconds = report.Unseen, 0
		case model.Stays, model.Away:
		}
		site := first.Frames.Own()
		if first.InMPI {
			site = first.Frames.Innermost()
		}
		key := placeKey{function: first.Func}.at(site, first.Frames)
		place.Site, place.UserSite, place.Path = key.site, key.user, key.path
		place.Culprit = len(r.Findings) > 0 && slices.Contains(r.Findings[0].Culprits, first.Rank)
		r.Places = append(r.Places, place)
	}
	if m.Stalled && len(r.Findings) > 0 {
		var stacks []frames.Stack
		for _, rank := range m.Sampled.Ranks {
			stacks = append(stacks, rank.Frames)
		}
		addUndebugged(&r.Findings[0], stacks)
	}
	var ended []int32
	for rank := range m.Job.Ranks {
		if rank.End != nil {
			ended = append(ended, rank.Rank)
		}
	}
	if ended != nil {
		r.Places = append(r.Places, report.Place{Ranks: report.RankSet(ended), Activity: report.Ended, Detail: "ended while mpitrace looked"})
	}
	r.Checked = []string{}
	r.NotChecked = append(r.NotChecked, "the calls' arguments", "counts of calls and messages", "the history", "how long the ranks had been where they are")
	for _, source := range []struct {
		had  bool
		what string
	}{
		{len(m.Sampled.Having(model.Unseen)) < len(m.Sampled.Ranks), "samples of the ranks' stacks"},
		{r.Sources.Sockets, "TCP connections"}, {r.Sources.NIC, "NIC counters"},
	} {
		if source.had {
			r.Checked = append(r.Checked, source.what)
		} else {
			r.NotChecked = append(r.NotChecked, source.what)
		}
	}
}
