package compare

import (
	"slices"

	"mpitrace/analyze/internal/model/facts"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
)

// mostLines bounds each list within a finding.
const mostLines = 6

func (r *Result) comparePair(before, after *Run) {
	// Which way the data went is sampled, and a short run may slip between two samples.
	deliberate := slices.ContainsFunc(r.Changes, func(c Change) bool {
		return !slices.Contains([]string{railsFact, transportFact, portsFact, portRateFact, retriesFact}, c.Fact)
	})
	if r.Calls = compareCalls(before, after, deliberate); !deliberate {
		r.dismissLoad(before, after, Slower)
		r.dismissLoad(after, before, Faster)
	}
	for _, run := range r.Runs {
		if run.Outcome != report.Completed {
			r.notef("%s did not complete (%s): only its calls that returned are compared", run.Name, run.Outcome)
		}
	}
	slower := r.callsThatAre(Slower)
	switch {
	case before.Outcome == report.Completed && (after.Outcome == report.Hung || after.Outcome == report.Failed):
		r.addRegression(report.Finding{
			Severity: report.Error, Summary: report.Say("%s %s, and %s completed.", after.Name, after.Outcome, before.Name),
			Advice: []report.Statement{report.Say("%s", after.AnalyzeCommand())},
		})
	case len(slower) > 0:
		r.addRegression(slowdown(slower, before, after))
	}
}

func (r *Result) callsThatAre(verdict Verdict) []CallChange {
	return slices.DeleteFunc(slices.Clone(r.Calls), func(c CallChange) bool { return c.Verdict != verdict })
}

// dismissLoad puts a change down to other load on the machine if, with the same set-up, the ranks of
// one run spent so much longer waiting for a core that this covers it. One rank's wait can hold up all
// others, but where both runs were short of cores, a longer run waits longer whatever the cause.
func (r *Result) dismissLoad(calm, loaded *Run, verdict Verdict) {
	difference := 0.0
	for _, c := range r.callsThatAre(verdict) {
		difference += max(c.lost(), -c.lost())
	}
	more := loaded.delay - calm.delay
	covered := loaded.delayShare >= calm.delayShare+threshold.MoreRunDelay && more >= difference || loaded.perRank(more) >= difference/2
	if difference == 0 || !covered {
		return
	}
	for i, c := range r.Calls {
		if c.Verdict == verdict {
			r.Calls[i].Verdict = Same
		}
	}
	r.notef("%s took %s longer, but its ranks together waited %s longer for a core: other load on its hosts may explain that",
		loaded.Name, report.Seconds(difference), report.Seconds(more))
}

func slowdown(slower []CallChange, before, after *Run) report.Finding {
	top := slower[0]
	f := report.Finding{
		Severity: report.Warning, Call: top.Call, Bytes: top.Bytes, Site: top.Site,
		Summary: report.Say("%s takes %s as long.", describe(top.Call, top.Bytes, top.Site), report.Factor(top.Ratio)),
	}
	if top.Call == OutsideMPI {
		f.Call = ""
	}
	var lines []report.Statement
	for _, c := range slower {
		f.SecondsSaved += c.lost()
		lines = append(lines, c.evidence())
	}
	now, then := report.ContrastSeconds(after.Seconds, before.Seconds)
	f.Evidence = append(shortened(lines), report.Say("the run took %s, and %s before, without start-up", now, then))
	if after.Seconds <= before.Seconds && f.SecondsSaved < threshold.StartUpSeconds {
		f.Severity = report.Note
		f.Summary = f.Summary.Then(report.Text(" The run as a whole is no slower."))
	}
	return f
}

func (c CallChange) evidence() report.Statement {
	before, after := report.ContrastSeconds(c.Before.PerCall, c.After.PerCall)
	line := report.Say("%s: %s → %s", describe(c.Call, c.Bytes, c.Site), before, after)
	if c.Call == OutsideMPI {
		return report.Say("%s a rank", line)
	}
	line = line.Then(report.Text(" a call"))
	if bytes := float64(c.Bytes); bytes >= threshold.LargeMessage {
		before, after := report.ContrastRates(bytes/c.Before.PerCall, bytes/c.After.PerCall)
		line = report.Say("%s (%s → %s)", line, before, after)
	}
	return report.Say("%s, %s", line, report.Count(c.After.Calls, "call"))
}

// addRegression sets what changed beside the finding. It does not claim that this is the cause.
func (r *Result) addRegression(f report.Finding) {
	f.Kind = report.Regression
	var names []string
	var lines []report.Statement
	for _, c := range r.Changes {
		// Each library has settings of its own, so beside a new library they are not the news.
		if r.Changes[0].Fact != facts.Library || !facts.IsSetting(c.Fact) {
			names = append(names, c.Fact)
		}
		lines = append(lines, report.Say("%s changed: %s → %s", c.Fact, c.Values[0].Value, c.Values[1].Value))
	}
	if len(names) == 0 {
		f.Summary = f.Summary.Then(report.Text(" Nothing that was recorded about the set-up changed."))
		f.Advice = append(f.Advice, report.Text("repeat both runs five times or more and compare them all, to see whether the difference holds"))
	} else {
		f.Summary = f.Summary.Then(report.Say(" What changed: %s.", report.Names(names)))
		f.Advice = append(f.Advice, report.Text("undo what changed, one thing at a time, and compare again"))
	}
	if f.Severity != report.Error {
		f.Advice = append(f.Advice, r.Runs[1].AnalyzeCommand().With(report.Text("says where the time went")))
	}
	f.Evidence = append(f.Evidence, shortened(lines)...)
	r.Findings = append(r.Findings, f)
}

func shortened(lines []report.Statement) []report.Statement {
	if len(lines) <= mostLines {
		return lines
	}
	return append(lines[:mostLines-1:mostLines-1], report.Say("and %d more like these", len(lines)-mostLines+1))
}
