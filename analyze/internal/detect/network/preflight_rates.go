package network

import (
	"slices"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/netfault"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// slowOn holds a test against the rail's other paths, or against its link where it has just one pair.
func slowOn(rail *model.Rail) func(*trace.PathTest) bool {
	bound := rail.UsualRate / threshold.SlowPathFactor
	if len(rail.Ends) == 2 {
		bound = max(bound, rail.LinkRate/threshold.LinkFactor)
	}
	return func(t *trace.PathTest) bool { return t.HeldBack() && t.Rate() < bound }
}

func aloneRates(rail *model.Rail, p *probedPath) []float64 {
	return rail.Rates(func(t model.PathTest) bool { return t.Alone && slices.Contains(p.tests, t.PathTest) })
}

// staysSlow reports whether a path was slow when it was tested alone, and not for loss at random.
// A link holds back every connection, or a group of them to one rate. Busy hosts do neither.
func staysSlow(rail *model.Rail, p *probedPath) bool {
	slow := slowOn(rail)
	n := p.count(func(t *trace.PathTest) bool { return t.Alone && slow(t) })
	if n < threshold.SlowConnections || p.count(func(t *trace.PathTest) bool { return t.Alone && t.Small.Lost+t.FullSize.Lost > 0 }) > 0 {
		return false
	}
	rates := aloneRates(rail, p)
	low, _ := twoGroups(rates)
	return n == len(rates) || len(low) >= threshold.SlowConnections
}

func slowProbedPaths(rail *model.Rail, fault pathFault) *report.Finding {
	slow := slowOn(rail)
	slowAlone := func(t *trace.PathTest) bool { return t.Alone && slow(t) }
	p, end := fault.paths[0], fault.suspects[0]
	rates := aloneRates(rail, p)
	carries := rates[p.count(slowAlone)/2]
	f := &report.Finding{Kind: report.SlowLink, Severity: report.Warning, Hosts: suspectNames(fault.suspects), Advice: slowLinkAdvice(end)}
	f.Summary = slowLinkSummary(fault.suspects, carries, rail.UsualRate)
	if rail.UsualRate < threshold.SlowPathFactor*carries {
		f.Summary = report.Say("a slow link %s: it carries %s, and has negotiated %s.", suspectPlace("at", fault.suspects), report.Rate(carries), report.LinkSpeed(end.NIC.Mbps))
	}
	f.Evidence = append(fault.describe(func(p *probedPath) report.Statement {
		return report.Say("%s at best, while data waited for the network", report.Rate(p.tests[slices.IndexFunc(p.tests, slow)].Rate()))
	}), report.Say("%s, with no other test beside it: %d of %s were slow", p.name(), p.count(slowAlone), report.Count(len(rates), "connection")))
	if low, high := twoGroups(rates); low != nil {
		f.Summary = f.Summary.Then(report.Text(" Its connections fall into two groups, so identical runs will differ."))
		f.Evidence = append(f.Evidence, report.Say("%s got %s, and %d got %s", report.Count(len(low), "connection"), report.Rate(low[len(low)/2]), len(high), report.Rate(high[len(high)/2])))
		f.Advice = append(f.Advice, report.Text("A bond or a set of equal routes picks a member by the ports of a connection: look for one slow member."))
	}
	if !netfault.Offloads(end) && slices.ContainsFunc(rail.Ends, netfault.Offloads) {
		f.Evidence = append(f.Evidence, report.Say("%s has segmentation offload off, unlike other hosts, so its CPU may set the rate", end.Interface()))
	}
	if end.NIC.Mbps > 0 && end.NIC.Rate() < rail.LinkRate {
		f.Evidence = append(f.Evidence, report.Say("%s has negotiated %s, less than other links of the rail", end.Interface(), report.LinkSpeed(end.NIC.Mbps)))
	}
	return f
}

// twoGroups splits sorted rates at their widest gap, if the slower are alike, and the faster alike or far off.
func twoGroups(rates []float64) (low, high []float64) {
	const least = 2
	var widest float64
	for i := least; i <= len(rates)-least; i++ {
		if gap := rates[i] / rates[i-1]; gap > widest {
			widest, low, high = gap, rates[:i], rates[i:]
		}
	}
	alike := func(group []float64) bool { return group[len(group)-1] < threshold.GroupSpread*group[len(group)/4] }
	if widest < threshold.GroupGap || !alike(low) || !alike(high) && widest < threshold.SlowPathFactor {
		return nil, nil
	}
	return low, high
}
