package network

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/netfault"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "preflight-paths", Doc: "paths between probes are dead, lossy or slow", Preflight: true,
		Class: report.SlowNetwork, Certainty: report.Inferred, Run: probedPaths,
	})
}

// A probedPath has all tests from one end to another.
type probedPath struct {
	netmap.Route
	tests []*trace.PathTest
}

func (p *probedPath) count(holds func(*trace.PathTest) bool) (n int) {
	for _, t := range p.tests {
		if holds(t) {
			n++
		}
	}
	return n
}

func (p *probedPath) touches(h *trace.Host) bool { return p.From.Host == h || p.To.Host == h }

func (p *probedPath) name() report.Statement {
	return report.Say("%s → %s", p.From.Interface(), p.To.Interface())
}

func probedPathsOf(rail *model.Rail) (paths []*probedPath) {
	index := map[[2]*trace.Host]*probedPath{}
	for _, t := range rail.Tests {
		key := [2]*trace.Host{t.From.Host, t.Route.To.Host}
		if index[key] == nil {
			index[key] = &probedPath{Route: t.Route}
			paths = append(paths, index[key])
		}
		index[key].tests = append(index[key].tests, t.PathTest)
	}
	return paths
}

func where(paths []*probedPath, holds func(*probedPath) bool) []*probedPath {
	return slices.DeleteFunc(slices.Clone(paths), func(p *probedPath) bool { return !holds(p) })
}

// probedPaths goes from causes to their effects, as a slow link's full queue loses packets. An end that
// has one fault is not blamed for the next as well.
func probedPaths(m *model.Model) (findings []report.Finding) {
	for _, rail := range m.Preflight.Rails {
		paths := probedPathsOf(rail)
		judge := func(faulty func(*probedPath) bool, explain func(pathFault) *report.Finding) {
			for _, fault := range byCulprit(paths, faulty) {
				if f := explain(fault); f != nil {
					findings = append(findings, *f)
					paths = where(paths, func(p *probedPath) bool {
						return !slices.Contains(fault.paths, p) && (len(fault.suspects) > 1 || !p.touches(fault.suspects[0].Host))
					})
				}
			}
		}
		for cause := range netfault.ConnectionBlocked + 1 {
			judge(func(p *probedPath) bool { return isDeadBy(p, cause) }, func(fault pathFault) *report.Finding { return deadPaths(m, fault, cause) })
		}
		judge(losesBursts, lostBursts)
		judge(func(p *probedPath) bool { return staysSlow(rail, p) }, func(fault pathFault) *report.Finding { return slowProbedPaths(rail, fault) })
		judge(losesAgain, lossyPaths)
	}
	return slices.Concat(findings, slowPorts(m), lowMemlocks(m))
}

// A pathFault is faulty paths that have an end in common.
type pathFault struct {
	paths    []*probedPath
	suspects []netmap.End
}

// byCulprit takes the host that fails with the most peers, then does the same with the paths that are left.
func byCulprit(all []*probedPath, faulty func(*probedPath) bool) (faults []pathFault) {
	left := where(all, faulty)
	failing, passing := peersIn(left), map[*trace.Host]bool{}
	for _, p := range all {
		if !failing[p.From.Host][p.To.Host] && p.count((*trace.PathTest).Dead) == 0 {
			passing[p.From.Host], passing[p.To.Host] = true, true
		}
	}
	for len(left) > 0 {
		peers, worst := peersIn(left), left[0].From.Host
		for _, p := range left {
			for _, h := range []*trace.Host{p.From.Host, p.To.Host} {
				if len(peers[h]) > len(peers[worst]) {
					worst = h
				}
			}
		}
		fault := pathFault{paths: where(left, func(p *probedPath) bool { return p.touches(worst) })}
		weigh := func(end netmap.End, tieBreak int) int {
			if passing[end.Host] && (end.Host != worst || len(peers[worst]) == 1) {
				return netmap.Cleared
			}
			return netmap.Suspect + tieBreak
		}
		fault.suspects = netmap.Suspects(fault.paths, func(p *probedPath) (*netmap.Route, int, int) { return &p.Route, weigh(p.From, 1), weigh(p.To, 0) })
		faults, left = append(faults, fault), where(left, func(p *probedPath) bool { return !p.touches(worst) })
	}
	return faults
}

func peersIn(paths []*probedPath) map[*trace.Host]map[*trace.Host]bool {
	peers := map[*trace.Host]map[*trace.Host]bool{}
	for _, p := range paths {
		for _, pair := range [][2]*trace.Host{{p.From.Host, p.To.Host}, {p.To.Host, p.From.Host}} {
			if peers[pair[0]] == nil {
				peers[pair[0]] = map[*trace.Host]bool{}
			}
			peers[pair[0]][pair[1]] = true
		}
	}
	return peers
}

// senders narrows the suspects to those that sent on a faulty path, if there are any such.
func (f pathFault) senders() []netmap.End {
	return slices.DeleteFunc(slices.Clone(f.suspects), func(end netmap.End) bool {
		return !slices.ContainsFunc(f.paths, func(p *probedPath) bool { return p.From.Host == end.Host })
	})
}

// describe has a line for each of the first paths, and one that tells the culprit from its partners.
func (f pathFault) describe(line func(*probedPath) report.Statement) (lines []report.Statement) {
	const most = 2
	for _, p := range f.paths[:min(len(f.paths), most)] {
		lines = append(lines, report.Say("%s: %s", p.name(), line(p)))
	}
	if more := len(f.paths) - most; more > 0 {
		lines = append(lines, report.Say("likewise on %s from or to %s", report.Count(more, "more path"), report.Host(f.suspects[0].HostName())))
	}
	if len(f.suspects) > 1 {
		lines = append(lines, report.Text("no third host shows the fault with either end, so it may lie at one of them or between"))
	}
	return lines
}

// isDeadBy reports whether a path died in every test, of at least two, and why.
func isDeadBy(p *probedPath, cause netfault.Cause) bool {
	if len(p.tests) < 2 || p.count((*trace.PathTest).Dead) < len(p.tests) {
		return false
	}
	last := p.tests[len(p.tests)-1]
	switch {
	case !hasLink(p.From) || !hasLink(p.To):
		return cause == netfault.LinkDown
	case last.NoARP:
		return cause == netfault.Unreachable
	case last.Unopened != "":
		return cause == netfault.NeverOpened
	case p.count(func(t *trace.PathTest) bool { return t.FullSize.Dead && t.FullSize.Sent == 1 && t.Small.Lost == 0 }) == len(p.tests):
		return cause == netfault.BlackHole
	case p.count(diedInBurst) == len(p.tests) && netfault.Offloads(p.From):
		return cause == netfault.Offload
	}
	return cause == netfault.ConnectionBlocked
}

// hasLink looks below a bridge, which stays up as long as any port is.
func hasLink(end netmap.End) bool {
	carriers := end.Carriers()
	return end.NIC.Up && (len(carriers) == 0 || slices.ContainsFunc(carriers, func(nic *trace.NIC) bool { return nic.Up }))
}

func diedInBurst(t *trace.PathTest) bool {
	return (t.Offloaded.Dead || t.Bulk.Dead) && t.FullSize.Lost <= 1
}

// deadPaths takes its summary and advice from the words for a job's dead connections.
func deadPaths(m *model.Model, fault pathFault, cause netfault.Cause) *report.Finding {
	switch senders := fault.senders(); {
	case cause == netfault.LinkDown:
		if down := slices.DeleteFunc(slices.Clone(fault.suspects), hasLink); len(down) > 0 {
			fault.suspects = down
		}
	case cause == netfault.Offload && len(senders) == 0:
		cause = netfault.ConnectionBlocked
	case cause == netfault.Offload:
		fault.suspects = senders
	}
	diagnosis := netfault.Fault{Cause: cause, Suspects: fault.suspects}
	for _, p := range fault.paths {
		route, last := p.Route, p.tests[len(p.tests)-1]
		route.From.Flow = &trace.Flow{Local: p.From.Address, Remote: last.To, MSS: last.MSS}
		diagnosis.Routes = append(diagnosis.Routes, netfault.Dead{Route: &route})
	}
	for i, d := range diagnosis.Routes { // the words tell the ends apart by identity
		if at := slices.IndexFunc(fault.suspects, func(end netmap.End) bool { return end.Host == d.From.Host }); at >= 0 && fault.suspects[at].Flow == nil {
			fault.suspects[at] = diagnosis.Routes[i].From
		}
	}
	f := &report.Finding{Kind: report.NetworkStall, Severity: report.Error, Hosts: suspectNames(fault.suspects), Claim: report.Claim{Class: report.NetworkFault}}
	f.Summary = report.Say("the network, %s.", networkCauses[cause](m, f, diagnosis))
	f.Evidence = fault.describe(describeDeadPath)
	switch cause {
	case netfault.Offload:
		f.Evidence = append(f.Evidence, driverOf(fault.suspects[0]))
	case netfault.LinkDown:
		f.Evidence = append(f.Evidence, report.Say("%s has no carrier", fault.suspects[0].Interface()))
	case netfault.NeverOpened: // ARP remembers a host for longer than the test takes
		f.Advice = append(f.Advice, report.Say("If the ping fails too, check the cable and switch port of %s.", fault.suspects[0].Interface()))
	case netfault.ConnectionBlocked:
		f.Advice = append(lossAdvice(fault.suspects[0]), report.Text("Look also for a firewall, or a dead member of a bond on that path."))
	default:
	}
	return f
}

func describeDeadPath(p *probedPath) report.Statement {
	t := p.tests[len(p.tests)-1]
	switch {
	case t.NoARP:
		return report.Say("no connection opened in %s, and ARP gets no answer", report.Count(len(p.tests), "test"))
	case t.Unopened != "":
		return report.Say("no connection opened in %s (%s)", report.Count(len(p.tests), "test"), t.Unopened)
	}
	passed := report.Text("the connection opened")
	for _, stage := range t.Stages() {
		if stage.Dead {
			return report.Say("%s, and one of %s was never acknowledged (MSS %d, MTU %d); it died in each of %s",
				passed, report.Bytes(stage.Size), t.MSS, p.From.NIC.MTU, report.Count(len(p.tests), "test"))
		}
		passed = report.Say("messages of up to %s passed", report.Bytes(stage.Size))
	}
	return passed
}

// sumLoss adds up a stage, or with nil all that tell of loss.
func sumLoss(paths []*probedPath, stage func(*trace.PathTest) *trace.Stage) (lost, sent int) {
	for _, p := range paths {
		for _, t := range p.tests {
			l, s := t.Lost()
			if stage != nil {
				l, s = int(stage(t).Lost), int(stage(t).Sent)
			}
			lost, sent = lost+l, sent+s
		}
	}
	return lost, sent
}

func singles(t *trace.PathTest) *trace.Stage { return &t.FullSize }
func bursts(t *trace.PathTest) *trace.Stage  { return &t.Offloaded }

// losesBursts reports whether nearly each offloaded message is hit. Loss at random would hit single segments too.
func losesBursts(p *probedPath) bool {
	lost, sent := sumLoss([]*probedPath{p}, bursts)
	lostSingles, sentSingles := sumLoss([]*probedPath{p}, singles)
	return netfault.Offloads(p.From) && lost >= threshold.FewLost && float64(lost) >= threshold.MostBursts*float64(sent) &&
		float64(lostSingles) <= threshold.FewSingles*float64(sentSingles)
}

func lostBursts(fault pathFault) *report.Finding {
	if fault.suspects = fault.senders(); len(fault.suspects) == 0 {
		return nil
	}
	end := fault.suspects[0]
	f := &report.Finding{Kind: report.NetworkLoss, Severity: report.Warning, Hosts: suspectNames(fault.suspects), Advice: offloadAdvice(end)}
	lost, sent := sumLoss(fault.paths, bursts)
	f.Summary = offloadLossSummary(end, report.Share{Part: float64(lost), Whole: float64(sent)}, "its offloaded messages are hit by loss")
	f.Evidence = append(fault.describe(func(p *probedPath) report.Statement {
		lost, sent := sumLoss([]*probedPath{p}, bursts)
		lostSingles, sentSingles := sumLoss([]*probedPath{p}, singles)
		return report.Say("%d of %s of %s needed a retransmission, and %d of %s", lost, report.Count(sent, "message"),
			report.Bytes(p.tests[0].Offloaded.Size), lostSingles, report.Count(sentSingles, "single segment"))
	}), driverOf(end))
	return f
}

// losesAgain reports whether loss came back when the path was tried again.
func losesAgain(p *probedPath) bool {
	hit := func(again bool) int {
		return p.count(func(t *trace.PathTest) bool {
			lost, _ := t.Lost()
			return t.Again == again && (lost > 0 || t.Dead())
		})
	}
	return hit(false) > 0 && hit(true) > 0
}

func lossyPaths(fault pathFault) *report.Finding {
	lost, sent := sumLoss(fault.paths, nil)
	if lost < threshold.FewLost || float64(lost) < threshold.ProbeLossShare*float64(sent) {
		return nil
	}
	f := &report.Finding{Kind: report.NetworkLoss, Severity: report.Warning, Hosts: suspectNames(fault.suspects), Advice: lossAdvice(fault.suspects[0])}
	f.Summary = report.Say("the network, %s: %s of the messages are lost and sent again.", suspectPlace("at", fault.suspects), report.Share{Part: float64(lost), Whole: float64(sent)})
	f.Evidence = fault.describe(func(p *probedPath) report.Statement {
		lost, sent := sumLoss([]*probedPath{p}, nil)
		return report.Say("%d of %s needed a retransmission, though sent one at a time", lost, report.Count(sent, "message"))
	})
	return f
}
