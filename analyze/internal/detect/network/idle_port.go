package network

import (
	"cmp"
	"slices"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/facts"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// idlePorts returns the RDMA ports of a host that could share the load of its busiest one.
func idlePorts(m *model.Model, h *trace.Host) []idleRail {
	ports := activePorts(h)
	opened := slices.DeleteFunc(slices.Clone(ports), func(p *trace.RDMAPort) bool { return !facts.OpenedByRanks(h.Network, p) })
	if len(opened) == 0 || !talksThroughPorts(m, h) {
		return nil
	}
	busy := slices.MaxFunc(opened, func(a, b *trace.RDMAPort) int {
		return cmp.Or(cmp.Compare(a.Saturated, b.Saturated), cmp.Compare(facts.PortTraffic(a), facts.PortTraffic(b)))
	})
	// Advice is worded for the host's first setup, so of ports that are about as busy take that one's.
	if i := slices.IndexFunc(opened, func(p *trace.RDMAPort) bool {
		return len(h.Setups) > 0 && facts.ChoosesPort(&h.Setups[0], p.Name) && 2*p.Saturated >= busy.Saturated && 2*facts.PortTraffic(p) >= facts.PortTraffic(busy)
	}); i >= 0 {
		busy = opened[i]
	}
	var rails []idleRail
	for _, idle := range ports {
		if idle == busy || facts.PortTraffic(idle) > facts.PortTraffic(busy)/threshold.IdleRailFactor || !usablePort(m, h, busy, idle) {
			continue
		}
		rail := idleRail{
			host: h, busy: busy.Name, idle: idle.Name, busySent: report.Bytes(busy.Sent), idleSent: report.Bytes(idle.Sent), limited: portLimitedFor(m, h, busy),
			usable: "has the same link layer and rate; the counters of a port include other jobs and storage",
		}
		if facts.CountsOnlyPackets(busy) {
			rail.busySent, rail.idleSent, rail.unmeasured = report.Count(busy.PacketsSent, "packet"), report.Count(idle.PacketsSent, "packet"), busy.Saturated == 0
		}
		rails = append(rails, rail)
	}
	return rails
}

// usablePort needs a port like the busy one, that no setting rules out, and a second rail on another host.
func usablePort(m *model.Model, h *trace.Host, busy, idle *trace.RDMAPort) bool {
	like := func(p *trace.RDMAPort) bool {
		return p.LinkLayer == busy.LinkLayer && p.Driver == busy.Driver && p.Mbps >= busy.Mbps
	}
	excludes := func(setup trace.Setup) bool { return facts.ExcludesPort(&setup, idle.Name) }
	hasTwoRails := func(other *trace.Host) bool {
		return other != h && len(slices.DeleteFunc(activePorts(other), func(p *trace.RDMAPort) bool { return !like(p) })) > 1
	}
	return like(idle) && !slices.ContainsFunc(h.Setups, excludes) && (addressed(h, idle) || !addressed(h, busy)) &&
		(len(m.Job.Hosts) == 1 || slices.ContainsFunc(m.Job.Hosts, hasTwoRails))
}

// addressed reports whether the interface under a port, or one on top of that, has an address for RoCE to use.
func addressed(h *trace.Host, p *trace.RDMAPort) bool {
	return p.NIC != "" && slices.ContainsFunc(h.Network.NICs, func(nic trace.NIC) bool {
		return (nic.Name == p.NIC || nic.Parent == p.NIC) && len(nic.Addresses) > 0
	})
}
