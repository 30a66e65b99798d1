package scaling

import (
	"slices"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
)

// explanations has for each cause what it does, after the limit's name, and what to try.
var explanations = map[Cause]struct{ does, advice string }{
	Serial:     {"runs on one rank while the others wait", "divide that work among the ranks, or do it less often"},
	Imbalance:  {"takes longer on some ranks, and the others wait", "divide that work more evenly: in smaller pieces, or in a number that the ranks divide"},
	Replicated: {"takes each rank no less time with more ranks", "if every rank does the same there, give each a share of it, or do it less often"},
	MoreWork: {
		"takes more time in all with more ranks",
		"look for work that grows with the ranks, such as halos or loops over all ranks. If there is none, try fewer ranks a host: they share memory bandwidth",
	},
	Collective: {"takes a growing share of the run", "call it less often, join several calls into one, or overlap it with work by its non-blocking form"},
	Messages:   {"takes a growing share of the run", "send fewer and larger messages, overlap them with work, or give each rank more work"},
	IO:         {"spends a growing share of the run on files", "read or write less often, in larger pieces, or collectively through a few ranks"},
}

// findings has one for each great limit, and one at least.
func (s *series) findings(limits []Limit, worth *Point) (findings []report.Finding) {
	const most = 3
	for i, limit := range limits[:min(len(limits), most)] {
		if i == 0 || limit.Share >= threshold.LimitShare {
			findings = append(findings, s.finding(limit))
		}
	}
	if len(findings) == 0 {
		findings = []report.Finding{{
			Kind: report.PoorScaling, Severity: report.Warning, SecondsSaved: s.lost(s.top),
			Summary: report.Say("%s lose %s against perfect scaling, and no one line or function stands out.", report.Count(s.top.Ranks, "rank"), report.Seconds(s.lost(s.top))),
		}}
	}
	lead := &findings[0]
	lead.Evidence = append(lead.Evidence, report.Say("at %s, load balance is %s, communication efficiency %s and computation scalability %s",
		report.Count(s.top.Ranks, "rank"), Percent(s.top.LoadBalance), Percent(s.top.Communication), Percent(s.top.Computation)))
	if next := s.points[slices.Index(s.points, worth)+1]; worth.Hosts == 1 && next.Hosts > 1 {
		lead.Evidence = append(lead.Evidence, report.Say("efficiency drops from %s to %s as the job grows from one host to %s",
			Percent(worth.Efficiency), Percent(next.Efficiency), report.Number(next.Hosts)))
	}
	lead.Advice = append(lead.Advice,
		report.Say("until then, run on %s: on %s the same work costs %s the core-hours",
			report.Count(worth.Ranks, "rank"), report.Number(s.top.Ranks), report.Factor(worth.Efficiency/s.top.Efficiency)),
		s.top.median.AnalyzeCommand().With(report.Text("says where the time of the largest run went")))
	return findings
}

func (s *series) finding(limit Limit) report.Finding {
	explanation := explanations[limit.Cause]
	first, last := limit.Seconds[0], limit.Seconds[len(limit.Seconds)-1]
	takes := "it takes the mean rank"
	if limit.Cause == Serial || limit.Cause == Imbalance {
		takes = "the mean rank waits for it"
	}
	f := report.Finding{
		Kind: report.PoorScaling, Severity: report.Warning, Call: limit.Call, Site: limit.Site, SecondsSaved: limit.Lost,
		Summary: report.Say("%s %s: %s of the time that %s lose.", limit.Name, report.Text(explanation.does),
			report.Share{Part: limit.Share, Whole: 1}, report.Count(s.top.Ranks, "rank")),
		Evidence: []report.Statement{
			report.Say("%s %s at %s and %s at %s", report.Text(takes), report.Seconds(first), report.Count(s.base.Ranks, "rank"), report.Seconds(last), report.Number(s.top.Ranks)),
			report.Say("if it scaled, %s would take %s and not %s", report.Count(s.top.Ranks, "rank"), report.Seconds(s.top.Seconds-limit.Lost), report.Seconds(s.top.Seconds)),
		},
		Advice: []report.Statement{report.Text(explanation.advice)},
	}
	if limit.Cause == Serial {
		f.Culprits = []int32{limit.rank}
		f.Evidence = append(f.Evidence, report.Say("it runs on %s", report.Rank(limit.rank)))
	}
	return f
}
