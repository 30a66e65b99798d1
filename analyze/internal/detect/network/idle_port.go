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
	// The receiver's port is about as busy as the sender's, which tells more.
	busy = slices.MaxFunc(slices.DeleteFunc(opened, func(p *trace.RDMAPort) bool {
		return p != busy && (p.Saturated < busy.Saturated/2 || facts.PortTraffic(p) < facts.PortTraffic(busy)/2)
	}), func(a, b *trace.RDMAPort) int {
		return cmp.Or(cmp.Compare(a.Sent, b.Sent), cmp.Compare(a.PacketsSent, b.PacketsSent))
	})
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
	// Where the busy port's ranks list idle ones too, the others are those of other ranks.
	if own := slices.DeleteFunc(slices.Clone(rails), func(r idleRail) bool { return !r.listed() }); len(own) > 0 {
		return own
	}
	return rails
}

// setups returns those of the ranks that are given the busy port, or else all of the host's.
func (r idleRail) setups() []trace.Setup {
	if own := slices.DeleteFunc(slices.Clone(r.host.Setups), func(s trace.Setup) bool { return !facts.ChoosesPort(&s, r.busy) }); len(own) > 0 {
		return own
	}
	return r.host.Setups
}

// listed reports whether the ranks of the busy port are given the idle one as well.
func (r idleRail) listed() bool {
	return slices.ContainsFunc(r.setups(), func(s trace.Setup) bool { return facts.ChoosesPort(&s, r.idle) })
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
