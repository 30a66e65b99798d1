package slow

import (
	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
)

func init() {
	detect.Register(detect.Detector{
		Name: "load-imbalance", Doc: "the work of a step is uneven, whoever is last",
		Class: report.UnevenSteps, Certainty: report.Inferred, NeedsHistory: true, Run: unevenSteps,
	})
}

// unevenSteps sums the waiting for work in excess of the waiter's own. Were that work spread over
// all ranks, the job would end sooner by what the mean rank waits for it.
func unevenSteps(m *model.Model) []report.Finding {
	im := imbalance{m: m, uneven: true}
	var delayed, run, longest, mostStarved float64
	var ranks []int32
	for _, w := range im.workloads() {
		ranks, delayed, run = append(ranks, w.Rank), delayed+w.delayed, max(run, model.InSeconds(w.Covered))
		mostStarved = max(mostStarved, runDelayOf(m, []int32{w.Rank}))
		if longest += model.InSeconds(w.LongestWait); w.delayed > 0 {
			im.slow = append(im.slow, w)
		}
	}
	if len(im.slow) == 0 {
		return nil
	}
	size := float64(len(ranks))
	f := report.Finding{Kind: report.LoadImbalance, SecondsSaved: delayed / size}
	// A rank that lacks a core makes all others wait, and where many do, their delays partly add up.
	starved := max(mostStarved*(size-1)/size, runDelayOf(m, ranks)*min(size-1, 2))
	if f.Severity = severityOfLoss(f.SecondsSaved, run, longest/size, 0); f.Severity == "" {
		return nil
	}
	if yieldToLackOfCores(&f, starved); f.YieldsTo != nil || longest > delayed/2 {
		f.Severity = report.Note // the work may be even, or was uneven just once
	}
	for _, r := range m.History.Ranks {
		if model.InSeconds(r.Waiting) >= threshold.HeldUpShare*f.SecondsSaved {
			f.Waiting = append(f.Waiting, r.Rank)
		}
	}
	codes := im.worstCodes()
	f.Call, f.Site = codes[0].Call, codes[0].Site
	functions := im.unevenFunctions(codes[0])
	f.Summary = report.Say("The work is uneven: ranks wait for the last one for %s of %s, %sin %s.",
		report.Share{Part: f.SecondsSaved, Whole: run}, m.Stretch(), words.Agree(len(codes), "", "most of all "), functions.within(codes[0]))
	functions.addTo(&f)
	for _, c := range codes {
		f.Evidence = append(f.Evidence, c.evidence())
	}
	worst := im.mostDelaying()
	f.Evidence = append(f.Evidence, report.Say("no rank caused more of the waiting than %s, with %s",
		report.Ranks{worst.Rank}, report.Share{Part: worst.delayed, Whole: delayed}))
	if starved > threshold.RunDelayMentioned*f.SecondsSaved {
		f.Evidence = append(f.Evidence, report.Say("ranks also lacked a core for up to %s, which makes even work look uneven", report.Seconds(mostStarved)))
	}
	f.Advice = []report.Statement{report.Say("Divide that work evenly within each step, or turn on the program's load balancing; the job could end up to %s sooner.",
		report.Seconds(f.SecondsSaved))}
	return []report.Finding{f}
}

// severityOfLoss judges waiting for other ranks, and is empty for what is not worth a mention. A small
// loss must remain without the longest wait, which may be a hiccup, and without the lack of cores.
func severityOfLoss(lost, run, longestWait, starved float64) report.Severity {
	switch {
	case threshold.WorthWarning(lost, run, threshold.Scheduling):
		return report.Warning
	case lost-min(longestWait, threshold.Pause) >= threshold.Scheduling.Seconds && lost-max(starved, 0) >= threshold.WarningShare*run:
		return report.Note
	}
	return ""
}
