package network

import (
	"cmp"
	"slices"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/rdmafault"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// This file joins the ports' counters with which ranks wait for which.

// mayUseRDMA reports whether a host has RDMA ports that the job is not known to shun.
func mayUseRDMA(m *model.Model, h *trace.Host) bool {
	return h.Network != nil && len(h.Network.Ports) > 0 && (h.Network.UsesRDMA || !sendsOverTCP(m, h))
}

// A party has the ranks between which one call's data may pass, and their ports.
type party struct {
	ranks []int32
	ports []netmap.Port
}

// partyOf leaves a party without ports if its data need not leave a host, or not by RDMA.
func partyOf(m *model.Model, ranks []int32) party {
	p := party{ranks: report.RankSet(ranks)}
	hosts, seen := map[*trace.Host]bool{}, map[netmap.Port]bool{}
	for _, rank := range p.ranks {
		h := m.Job.Host(rank)
		if _, known := hosts[h]; !known {
			hosts[h] = h != nil && mayUseRDMA(m, h)
		}
		for _, port := range m.Fabric.PortsOf(rank) {
			if hosts[h] && !seen[port] {
				seen[port], p.ports = true, append(p.ports, port)
			}
		}
	}
	if len(hosts) == 1 && !crossesPorts(m, p) {
		p.ports = nil
	}
	return p
}

// crossesPorts reports whether ranks of one host talk from port to port, and not through memory.
func crossesPorts(m *model.Model, p party) bool {
	if len(p.ports) < 2 || !p.ports[0].Host.Network.UsesRDMA {
		return false
	}
	if len(p.ports) == 2 && rdmafault.Mirrored(p.ports[0], p.ports[1]) {
		return true
	}
	apart := slices.ContainsFunc(p.ranks, func(rank int32) bool { return len(m.Fabric.PortsOf(rank)) < len(p.ports) })
	return apart && (sharedMemoryIsOff(p.ports[0].Host) || len(pathsOf(m, []party{p})) > 0)
}

// stuckParties returns a party for each stuck message, and for each communicator with a stuck collective.
func stuckParties(m *model.Model) (parties []party) {
	seen := map[*trace.Comm]bool{}
	for i := range m.Stuck {
		s := &m.Stuck[i]
		for _, peer := range report.RankSet(s.Peers) {
			parties = append(parties, partyOf(m, []int32{s.Rank, peer}))
		}
		for _, c := range s.Comms {
			if !seen[c] {
				seen[c] = true
				parties = append(parties, partyOf(m, slices.Collect(slices.Concat(c.Members, c.Remote).All)))
			}
		}
	}
	return parties
}

func wholeJob(m *model.Model) party {
	ranks := make([]int32, m.Job.Size)
	for i := range ranks {
		ranks[i] = int32(i)
	}
	return partyOf(m, ranks)
}

func portsOf(parties []party) (ports []netmap.Port) {
	seen := map[netmap.Port]bool{}
	for _, p := range parties {
		for _, port := range p.ports {
			if !seen[port] {
				seen[port], ports = true, append(ports, port)
			}
		}
	}
	return ports
}

// A scene is what the ports show where some calls got nowhere.
type scene struct {
	// faults has the gravest first, and parties only those with a port that shares its cause.
	faults  []rdmafault.Fault
	parties []party
	waits   map[*trace.Host]rdmafault.Wait
}

// inspect looks at the ports of some parties. It returns nil if none has a fault.
func inspect(m *model.Model, parties []party, waitOf func(*trace.Host) rdmafault.Wait) *scene {
	waits := map[*trace.Host]rdmafault.Wait{}
	s := &scene{waits: waits}
	inUse := slices.ContainsFunc(m.Job.Hosts, func(h *trace.Host) bool { return h.Network != nil && h.Network.UsesRDMA })
	for _, port := range portsOf(parties) {
		if _, known := waits[port.Host]; !known {
			waits[port.Host] = waitOf(port.Host)
		}
		if fault, found := rdmafault.At(port, waits[port.Host]); found && (port.WasUp() || inUse) {
			s.faults = append(s.faults, fault)
		}
	}
	if len(s.faults) == 0 && inUse {
		s.faults = unheardPorts(parties, waits)
	}
	if len(s.faults) == 0 {
		s.faults = brokenPairs(m, parties, waits)
	}
	if len(s.faults) == 0 {
		return nil
	}
	slices.SortStableFunc(s.faults, func(a, b rdmafault.Fault) int {
		return cmp.Or(cmp.Compare(a.Cause, b.Cause), disabledFirst(a.Port, b.Port),
			cmp.Compare(rdmafault.Total(b.Port, trace.AckTimeout), rdmafault.Total(a.Port, trace.AckTimeout)))
	})
	struck := map[netmap.Port]bool{}
	for _, port := range s.struck() {
		struck[port] = true
	}
	s.parties = slices.DeleteFunc(slices.Clone(parties), func(p party) bool {
		return !slices.ContainsFunc(p.ports, func(port netmap.Port) bool { return struck[port] })
	})
	return s
}

// disabledFirst puts a port that was turned off before one that only lost its link, perhaps by that.
func disabledFirst(a, b netmap.Port) int {
	switch {
	case isDisabled(a) == isDisabled(b):
		return 0
	case isDisabled(a):
		return -1
	}
	return 1
}

func isDisabled(p netmap.Port) bool { return !p.Up && p.Physical == "Disabled" }

// unheardPorts finds lost datagrams, by which libraries also set up their connections.
func unheardPorts(parties []party, waits map[*trace.Host]rdmafault.Wait) (faults []rdmafault.Fault) {
	seen := map[netmap.Port]bool{}
	for _, p := range parties {
		if len(p.ports) < 2 || slices.ContainsFunc(p.ports, func(port netmap.Port) bool { return rdmafault.Ignores(port, waits[port.Host]) }) {
			continue
		}
		for _, port := range p.ports {
			if w := waits[port.Host]; !seen[port] && rdmafault.CallsInVain(port, w) {
				seen[port], faults = true, append(faults, rdmafault.Fault{Cause: rdmafault.Unheard, Port: port, Wait: w})
			}
		}
	}
	return faults
}

// brokenPairs finds queue pairs that failed during the wait. Libraries also close them that way, as
// in MPI_Finalize, and an adapter fails one for a bad request.
func brokenPairs(m *model.Model, parties []party, waits map[*trace.Host]rdmafault.Wait) (faults []rdmafault.Fault) {
	if m.Complaint() == rdmafault.BadRequest {
		return nil
	}
	for _, path := range pathsOf(m, parties) {
		q, port := path.From.Pair, path.From.Port
		failed := q.Failed != 0 && q.Failed >= waits[port.Host].Since && !finalizing(m, q.Rank) && !finalizing(m, path.To.Pair.Rank)
		if failed && !slices.ContainsFunc(faults, func(f rdmafault.Fault) bool { return f.Port == port }) {
			faults = append(faults, rdmafault.Fault{Cause: rdmafault.BrokenPair, Port: port, Wait: waits[port.Host]})
		}
	}
	return faults
}

// pathsOf returns the connections that are seen between ranks of one party.
func pathsOf(m *model.Model, parties []party) []netmap.Path {
	memberOf := map[int32][]party{}
	for _, p := range parties {
		for _, rank := range p.ranks {
			if len(p.ports) > 0 {
				memberOf[rank] = append(memberOf[rank], p)
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(m.Fabric.Paths), func(path netmap.Path) bool {
		return !slices.ContainsFunc(memberOf[path.From.Pair.Rank], func(p party) bool {
			_, found := slices.BinarySearch(p.ranks, path.To.Pair.Rank)
			return found
		})
	})
}

func (s *scene) cause() rdmafault.Cause { return s.faults[0].Cause }

// struck returns the ports with the gravest cause. Retries count alike, whether or not they have run out.
func (s *scene) struck() (ports []netmap.Port) {
	for _, f := range s.faults {
		if f.Cause == s.cause() || s.cause() == rdmafault.GaveUp && f.Cause == rdmafault.Unanswered {
			ports = append(ports, f.Port)
		}
	}
	return ports
}

// ranksAt returns the ranks of some parties that may use one of some ports.
func ranksAt(m *model.Model, parties []party, ports []netmap.Port) (ranks []int32) {
	for _, p := range parties {
		for _, rank := range p.ranks {
			if slices.ContainsFunc(m.Fabric.PortsOf(rank), func(port netmap.Port) bool { return slices.Contains(ports, port) }) {
				ranks = append(ranks, rank)
			}
		}
	}
	return report.RankSet(ranks)
}
