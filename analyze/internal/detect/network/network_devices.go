package network

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/netfault"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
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

// mayUseRDMA reports whether a host has RDMA ports that the job is not known to shun.
func mayUseRDMA(m *model.Model, h *trace.Host) bool {
	return h.Network != nil && len(h.Network.Ports) > 0 && (h.Network.UsesRDMA || !sendsOverTCP(m, h))
}

// portFault is an RDMA port that explains a stall. Of two, the graver has the lower order.
type portFault struct {
	host     *trace.Host
	port     *trace.RDMAPort
	order    int
	what     string
	evidence report.Statement
}

func rdmaStall(m *model.Model) *report.Finding {
	var faults []portFault
	for _, h := range stuckAcrossHosts(m) {
		if mayUseRDMA(m, h) {
			faults = append(faults, portFaults(m, h)...)
		}
	}
	if len(faults) == 0 {
		return nil
	}
	slices.SortStableFunc(faults, func(a, b portFault) int { return cmp.Compare(a.order, b.order) })
	first := faults[0]
	f := detect.StuckFinding(m, report.NetworkStall, report.Say("the network, at %s RDMA port %s: %s. %s", report.Host(first.host.Name), first.port.Name, first.what, callsMatch(m)))
	for _, fault := range faults[:min(len(faults), 4)] {
		f.Evidence = append(f.Evidence, report.Say("%s: %s", report.Interface{Host: fault.host.Name, Name: fault.port.Name}, fault.evidence))
		if !slices.Contains(f.Hosts, fault.host.Name) {
			f.Hosts = append(f.Hosts, fault.host.Name)
		}
	}
	f.Evidence = append(f.Evidence, report.Text("RDMA bypasses sockets, so the job's own transfers can't be seen; a port's counters include other jobs and storage"))
	adapter, number, _ := strings.Cut(first.port.Name, ":")
	f.Advice = []report.Statement{
		report.Command(fmt.Sprintf("ibv_devinfo -d %s -i %s", words.Shell(adapter), words.Shell(number))).With(
			report.Say("on %s, then check the cable and the switch port", report.Host(first.host.Name))),
		report.Say("Run again without %s, and give this report to the cluster's support staff.", report.Host(first.host.Name)),
	}
	return &f
}

// portFaults does not blame a port that was never up beside one that is: spare ports are common.
func portFaults(m *model.Model, h *trace.Host) []portFault {
	var faults []portFault
	since := stuckSince(m, h)
	anyUp := slices.ContainsFunc(h.Network.Ports, func(p trace.RDMAPort) bool { return p.Up || p.Changed != 0 })
	for i := range h.Network.Ports {
		p := &h.Network.Ports[i]
		risen := slices.DeleteFunc(netfault.Since(p.Errors, since), func(c trace.Counter) bool { return !netfault.OfFabric(c) })
		ofLink := slices.ContainsFunc(risen, func(c trace.Counter) bool { return strings.Contains(c.Name, "link_") || netfault.OfDamage(c) })
		ago := report.Duration(time.Duration(h.At - p.Changed))
		switch {
		case !p.Up && p.Changed != 0:
			faults = append(faults, portFault{h, p, 0, "it is down", report.Say("went from ACTIVE to %s %s ago", p.State, ago)})
		case !anyUp && (h.Network.UsesRDMA || othersUseRDMA(m, h)):
			faults = append(faults, portFault{h, p, 1, "it is down", report.Say("has been %s since the job began, and the host has no active port", p.State)})
		case p.Changed >= since && p.Changed != 0:
			faults = append(faults, portFault{h, p, 1, "its link was down", report.Say("came back %s ago, during the call", ago)})
		case ofLink:
			faults = append(faults, portFault{h, p, 2, "its link errors are rising", report.Say("during the call, %s", quoteCounters(risen))})
		case len(risen) > 0:
			faults = append(faults, portFault{h, p, 3, "its transfers get no answer", report.Say("during the call, %s", quoteCounters(risen))})
		}
	}
	return faults
}

func othersUseRDMA(m *model.Model, h *trace.Host) bool {
	return slices.ContainsFunc(m.Job.Hosts, func(other *trace.Host) bool { return other != h && other.Network != nil && other.Network.UsesRDMA })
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
	hosts := stuckAcrossHosts(m)
	if len(hosts) == 0 && len(m.Job.Hosts) == 1 && len(m.MissingRanks) == 0 {
		return []report.Statement{report.Text("the stuck ranks share one host, so no network lies between them")}
	}
	var lines, counters []report.Statement
	var blind, rdma []string
	for _, h := range m.Job.Hosts {
		if h.Network == nil || !h.Network.Sources.Sockets {
			blind = append(blind, h.Name)
		}
	}
	tcp := false
	for _, h := range hosts {
		tcp = tcp || sendsOverTCP(m, h)
		if mayUseRDMA(m, h) {
			rdma = append(rdma, h.Name)
		}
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
	if len(rdma) > 0 {
		lines = append(lines, report.Say("RDMA traffic can't be seen, so the fabric may still be at fault; on %s no port in use is down and no link or retry error rose", report.Hosts(rdma)))
	}
	slices.SortFunc(counters, func(a, b report.Statement) int { return cmp.Compare(a.String(), b.String()) })
	counters = distinct(counters)
	return slices.Concat(lines, counters[:min(len(counters), 2)], sharedAddress(m, hosts))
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
