package network

import (
	"cmp"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/netfault"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// stuckAcrossHosts returns the hosts with a recorded network at which stuck calls may be waiting
// for another host, or for which they wait.
func stuckAcrossHosts(m *model.Model) []*trace.Host {
	concerned, seen := map[*trace.Host]bool{}, map[*trace.Comm]bool{}
	join := func(own *trace.Host, rank int32) {
		if other := m.Job.Host(rank); rank >= 0 && (other == nil || other.Name != own.Name) {
			concerned[own], concerned[other] = true, true
		}
	}
	for i := range m.Stuck {
		s := &m.Stuck[i]
		own := m.Job.Host(s.Rank)
		for _, peer := range s.Peers {
			join(own, peer)
		}
		for _, c := range s.Comms {
			if !seen[c] {
				seen[c] = true
				for rank := range slices.Concat(c.Members, c.Remote).All {
					join(own, rank)
				}
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(m.Job.Hosts), func(h *trace.Host) bool { return !concerned[h] || h.Network == nil })
}

// sendsOverTCP reports whether a rank of the host has exchanged data with another host through a socket.
func sendsOverTCP(m *model.Model, h *trace.Host) bool {
	return slices.ContainsFunc(m.Network.RoutesFrom(h), func(r *netmap.Route) bool { return r.OfRanks() && r.From.Flow.Received > 0 })
}

// offloadCounterStall serves where the NIC runs TCP itself, or sockets could not be read: then an
// error counter may be the only clue. Where the sockets show that all was delivered, it is none.
func offloadCounterStall(m *model.Model) *report.Finding {
	for _, h := range stuckAcrossHosts(m) {
		queued := slices.ContainsFunc(m.Network.RoutesFrom(h), func(r *netmap.Route) bool {
			return r.OfRanks() && r.From.Flow.Waiting != 0 && !r.From.Flow.ZeroWindow
		})
		if !queued && (sendsOverTCP(m, h) || h.Network.UsesRDMA) {
			continue
		}
		for i := range h.Network.NICs {
			end := netmap.End{Host: h, NIC: &h.Network.NICs[i]}
			risen := netfault.OffloadErrors(end, stuckSince(m, h))
			if len(risen) == 0 {
				continue
			}
			f := detect.StuckFinding(m, report.NetworkStall, report.Say("the network, at %s: its offload engine is suspected. %s", end.Interface(), callsMatch(m)))
			f.Hosts, f.Advice = []string{h.Name}, offloadAdvice(end)
			f.Evidence = append(risenCounters(m, h, end.Stack()), report.Text("that is the only clue: no socket of the job shows a timeout"))
			return &f
		}
	}
	return nil
}

// networkCoverage says what was seen of the network under calls that it does not explain.
func networkCoverage(m *model.Model) []report.Statement {
	hosts, rdma := stuckAcrossHosts(m), rdmaCoverage(m, stuckParties(m))
	if len(hosts) == 0 && len(m.Job.Hosts) == 1 && len(m.MissingRanks) == 0 {
		if len(rdma) > 0 {
			return rdma
		}
		return []report.Statement{oneHostCoverage(m.Job.Hosts[0])}
	}
	if unseen := unseenRDMA(hosts); len(unseen) > 0 {
		rdma = append(rdma, report.Say("the ranks on %s use RDMA, but no port can be seen there, so the fabric may still be at fault", report.Hosts(unseen)))
	}
	var lines, counters []report.Statement
	var blind []string
	for _, h := range m.Job.Hosts {
		if h.Network == nil || !h.Network.Sources.Sockets {
			blind = append(blind, h.Name)
		}
	}
	tcp := false
	for _, h := range hosts {
		tcp = tcp || sendsOverTCP(m, h)
		for i := range h.Network.NICs {
			counters = append(counters, risenCounters(m, h, []*trace.NIC{&h.Network.NICs[i]})...)
		}
	}
	switch {
	case len(blind) > 0:
		lines = append(lines, report.Say("the sockets of %s were not recorded, so a fault of the network can't be excluded", report.Hosts(blind)))
	case tcp:
		lines = append(lines, report.Text("no TCP connection between the stuck ranks is timing out or failing to open"))
	case len(hosts) > 0 && len(rdma) == 0:
		lines = append(lines, report.Text("the ranks have no TCP connection to other hosts; traffic that bypasses sockets, such as RDMA, can't be seen"))
	}
	slices.SortFunc(counters, func(a, b report.Statement) int { return cmp.Compare(a.String(), b.String()) })
	counters = distinct(counters)
	return slices.Concat(lines, rdma, counters[:min(len(counters), 2)], sharedAddress(m, hosts))
}

// sharedAddress warns of an interface such as docker0, through which a library reaches itself in place of its peer.
func sharedAddress(m *model.Model, hosts []*trace.Host) []report.Statement {
	for _, h := range hosts {
		for i := range h.Network.NICs {
			nic := &h.Network.NICs[i]
			for _, prefix := range nic.Addresses {
				if owners := m.Network.Owners(prefix.Addr()); len(owners) > 1 {
					return []report.Statement{report.Say("%s have the address %s (on %s); a library that tries it reaches the wrong host",
						report.Count(len(owners), "host"), prefix.Addr(), nic.Name)}
				}
			}
		}
	}
	return nil
}
