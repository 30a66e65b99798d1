package network

import (
	"cmp"
	"slices"
	"time"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/facts"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/advice"
	"mpitrace/trace"
)

// ratedPort is an RDMA port that the job depends on, with the like port that has the usual rate.
type ratedPort struct {
	*trace.RDMAPort
	host  *trace.Host
	usual *ratedPort
}

func (p *ratedPort) rate() report.Statement {
	if p.Width == "" {
		return report.Say("%s", report.LinkSpeed(p.Mbps))
	}
	return report.Say("%s (%s)", report.LinkSpeed(p.Mbps), p.Width)
}

// degraded takes any lower rate for a fault where the adapters are known to be the same.
func (p *ratedPort) degraded() bool {
	return float64(p.Mbps) <= threshold.SlowPortShare*float64(p.usual.Mbps) ||
		p.Mbps < p.usual.Mbps && p.Firmware != "" && p.Firmware == p.usual.Firmware
}

// servesJob tells the ports that a job uses from spares. Before a job, any may be used.
func servesJob(m *model.Model, h *trace.Host, p *trace.RDMAPort) bool {
	if !m.Job.HasRanks() {
		return true
	}
	named := func(setup trace.Setup) bool { return facts.ChoosesPort(&setup, p.Name) }
	return talksThroughPorts(m, h) && facts.OpenedByRanks(h.Network, p) && (facts.PortTraffic(p) >= threshold.PortInUseBytes ||
		h.Network.UsesRDMA && (len(activePorts(h)) == 1 || slices.ContainsFunc(h.Setups, named)))
}

// ratedPorts holds each port against those of its name on other hosts, which have the same purpose.
// One that has none is held against all of its kind.
func ratedPorts(m *model.Model) (ports []*ratedPort) {
	type kind struct{ name, linkLayer, driver, firmware string }
	namesake := func(p *trace.RDMAPort) kind { return kind{name: p.Name, linkLayer: p.LinkLayer, driver: p.Driver} }
	sameModel := func(p *trace.RDMAPort) kind {
		return kind{linkLayer: p.LinkLayer, driver: p.Driver, firmware: p.Firmware}
	}
	used := map[kind]bool{}
	for _, h := range m.Job.Hosts {
		for _, p := range activePorts(h) {
			used[namesake(p)] = used[namesake(p)] || servesJob(m, h, p)
		}
	}
	peers := map[kind][]*ratedPort{}
	for _, h := range m.Job.Hosts {
		for _, p := range activePorts(h) {
			// A library may shun a port because it is slow, and so the other hosts tell whether it is a spare.
			if p.Mbps > 0 && used[namesake(p)] && facts.OpenedByRanks(h.Network, p) {
				ports = append(ports, &ratedPort{RDMAPort: p, host: h})
			}
		}
	}
	for _, p := range slices.SortedStableFunc(slices.Values(ports), func(a, b *ratedPort) int { return cmp.Compare(b.Mbps, a.Mbps) }) {
		for _, k := range []kind{namesake(p.RDMAPort), sameModel(p.RDMAPort)} {
			peers[k] = append(peers[k], p)
		}
	}
	for _, p := range ports {
		like := peers[namesake(p.RDMAPort)]
		if len(like) == 1 {
			like = peers[sameModel(p.RDMAPort)]
		}
		p.usual = like[(len(like)-1)/2]
	}
	return ports
}

// slowPorts finds RDMA ports that have come up at a lower rate or width than their peers.
func slowPorts(m *model.Model) []report.Finding {
	slow := slices.DeleteFunc(ratedPorts(m), func(p *ratedPort) bool { return !p.degraded() })
	if len(slow) == 0 {
		return nil
	}
	slices.SortStableFunc(slow, func(a, b *ratedPort) int { return cmp.Compare(b.Saturated, a.Saturated) })
	first, usual, host := slow[0], slow[0].usual, report.Host(slow[0].host.Name)
	lost := time.Duration(float64(portLimitedFor(m, first.host, first.RDMAPort)) * (1 - float64(first.Mbps)/float64(usual.Mbps)))
	f := report.Finding{Kind: report.SlowLink, Severity: lossSeverity(m, lost), SecondsSaved: lost.Seconds()}
	if !m.Job.HasRanks() {
		f.Severity = report.Warning
	}
	f.Claim = lostTime(m, report.KeptAsNote, report.NetworkLoss)
	peer := report.Text("that of other hosts")
	if usual.Name != first.Name {
		peer = report.Say("%s", report.Interface{Host: usual.host.Name, Name: usual.Name})
	}
	f.Summary = report.Say("a slow link at %s RDMA port %s: it runs at %s, and %s at %s.", host, first.Name, first.rate(), peer, usual.rate())
	for _, p := range slow[:min(len(slow), 3)] {
		line := report.Say("%s: %s", report.Interface{Host: p.host.Name, Name: p.Name}, p.rate())
		if p.Saturated > 0 {
			line = report.Say("%s, and near that rate for %s (with the traffic of other jobs and storage)", line, report.Duration(p.Saturated))
		}
		f.Hosts, f.Evidence = append(f.Hosts, p.host.Name), append(f.Evidence, line)
	}
	if more := len(slow) - len(f.Evidence); more > 0 {
		f.Evidence = append(f.Evidence, report.Say("and %s", report.Count(more, "more port")))
	}
	if first.Firmware != usual.Firmware {
		f.Evidence = append(f.Evidence, report.Say("its firmware is %s, and the other's %s: it may be a slower model",
			cmp.Or(first.Firmware, "unknown"), cmp.Or(usual.Firmware, "unknown")))
	}
	f.Hosts, f.Advice = facts.Distinct(f.Hosts), []report.Statement{
		report.Command(inspectRate(netmap.Port{Host: first.host, RDMAPort: first.RDMAPort})).With(
			report.Say("on %s; a link that trains at a lower width or speed usually has a bad cable", host)),
	}
	if setups := first.host.Setups; usual.host == first.host && len(setups) > 0 {
		onIt := max(slices.IndexFunc(setups, func(s trace.Setup) bool { return facts.ChoosesPort(&s, first.Name) }), 0)
		for _, line := range advice.For(&setups[onIt], advice.UsePorts, usual.Name) {
			f.Advice = append(f.Advice, report.Say("To keep off it meanwhile: %s", line))
		}
	} else {
		f.Advice = append(f.Advice, report.Say("Meanwhile run without %s.", report.Hosts(f.Hosts)))
	}
	setHeaviestCall(m, &f)
	return []report.Finding{f}
}
