package slow

import (
	"cmp"
	"slices"
	"time"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// rankTotals is the time of a rank over the whole run, in seconds, from its ledger.
type rankTotals struct {
	rank         int32
	run, outside float64
	// meetings is the time in calls that may wait for a certain partner, by function and site.
	meetings map[trace.Total]float64
	meeting  float64
	// unclear says that it may have waited outside calls: between polls, or for another thread.
	unclear bool
}

func totalsOf(r *trace.Rank) rankTotals {
	t := rankTotals{rank: r.Rank, run: time.Duration(r.Progress - r.Start).Seconds(), meetings: map[trace.Total]float64{}, unclear: len(r.Threads) > 1}
	t.outside = t.run
	// A rank that takes messages from anyone may wait by design, as a master does.
	serves := slices.ContainsFunc(r.Ledger.Comms, func(use trace.CommUse) bool {
		return slices.ContainsFunc(use.Received, func(c trace.Channel) bool { return c.Last != nil && c.Last.Peer == trace.AnySource })
	})
	for _, total := range r.Ledger.Totals {
		t.outside -= total.Time.Seconds()
		t.unclear = t.unclear || total.Polls > 0
		switch info := total.Func.Info(); {
		case info.Class == calls.Init:
			t.run -= total.Time.Seconds()
		case info.Class == calls.Collective || !serves && info.Class != calls.FileIO:
			t.meetings[trace.Total{Func: total.Func, Site: total.Site}] += total.Time.Seconds()
			t.meeting += total.Time.Seconds()
		}
	}
	t.outside = max(t.outside, 0)
	return t
}

// longerOutside returns how much longer than the others some ranks were outside MPI over the whole
// run, and a line that says so.
func longerOutside(m *model.Model, slow, others []int32) (float64, report.Statement) {
	outside := func(rank int32) float64 { return totalsOf(m.Job.Rank(rank)).outside }
	most, usual := 0.0, meanOf(others, outside)
	for _, rank := range slow {
		most = max(most, outside(rank))
	}
	theirs, mean := report.ContrastSeconds(most, usual)
	return most - usual, report.Say("over the whole run, %s outside MPI for %s%s; the others for %s on average",
		report.Subject(slow, "was", "were"), words.Agree(len(slow), "", "up to "), theirs, mean)
}

// stragglersByTotals needs no history. It finds the few ranks that were outside MPI for as much
// longer as the others were in it.
func stragglersByTotals(m *model.Model) []report.Finding {
	var all []rankTotals
	for r := range m.Job.Ranks {
		all = append(all, totalsOf(r))
	}
	slices.SortStableFunc(all, func(a, b rankTotals) int { return cmp.Compare(a.outside, b.outside) })
	usual, busiest := all[(len(all)-1)/2].outside, all[len(all)-1]
	first := slices.IndexFunc(all, func(t rankTotals) bool { return t.outside > (usual+busiest.outside)/2 })
	if first <= 0 || slices.ContainsFunc(all[first:], func(t rankTotals) bool { return t.unclear }) {
		return nil
	}
	rest, slow := all[:first], all[first:]
	meeting := func(t rankTotals) float64 { return t.meeting }
	waited := meanOf(rest, meeting) - meanOf(slow, meeting)
	f := report.Finding{Kind: report.Straggler}
	for _, t := range slow {
		f.Culprits = append(f.Culprits, t.rank)
	}
	var others []int32
	for _, t := range rest {
		if others = append(others, t.rank); t.meeting-busiest.meeting >= threshold.HeldUpShare*waited {
			f.Waiting = append(f.Waiting, t.rank)
		}
	}
	longer, evidence := longerOutside(m, f.Culprits, others)
	f.SecondsSaved = min(waited, longer) - model.InSeconds(m.History.Suspended)
	starved := starvedLonger(m, f.Culprits, others)
	if f.Severity = severityOfLoss(f.SecondsSaved, busiest.run, threshold.Pause, starved); f.Severity == "" {
		return nil
	}
	f.Explains = f.Culprits
	yieldToLackOfCores(&f, starved)
	worst := costliestMeeting(rest, busiest)
	f.Hosts, f.Call, f.Site = m.HostsOf(f.Culprits), worst.Func.String(), m.Site(worst.Site).String()
	f.Summary = report.Say("%s the others waiting for %s of the run, most of all in %s.",
		report.Subject(f.Culprits, "keeps", "keep"), report.Share{Part: f.SecondsSaved, Whole: busiest.run}, m.CallAt(worst))
	f.Evidence = []report.Statement{
		evidence, report.Say("the others spent %s longer in MPI calls on average", report.Seconds(waited)),
		report.Say("inferred from the totals, which are exact; the history holds %s", m.Stretch()),
	}
	lateFunctions{rank: busiest.rank, excess: m.Excess(busiest.rank, others)}.addTo(&f)
	adviseOnStraggler(m, &f)
	return []report.Finding{f}
}

// costliestMeeting returns the call in which some ranks spent the most time beyond a slow one's.
func costliestMeeting(ranks []rankTotals, slow rankTotals) *trace.Signature {
	var sums []trace.Total
	index := map[trace.Total]int{}
	for _, t := range ranks {
		for call, seconds := range t.meetings {
			if _, known := index[call]; !known {
				index[call], sums = len(sums), append(sums, call)
			}
			sums[index[call]].Time += time.Duration((seconds - slow.meetings[call]) * float64(time.Second))
		}
	}
	worst := slices.MaxFunc(sums, func(a, b trace.Total) int {
		return cmp.Or(cmp.Compare(a.Time, b.Time), cmp.Compare(a.Site, b.Site), cmp.Compare(a.Func, b.Func))
	})
	return &trace.Signature{Func: worst.Func, Site: worst.Site}
}
