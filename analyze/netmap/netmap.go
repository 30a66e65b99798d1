// Package netmap joins what each host saw of the network: sockets to ranks, and the two ends of a
// connection to a pair of ranks and their interfaces.
package netmap

import (
	"net/netip"

	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// End is one side of a connection. What the trace lacks of it is nil, or trace.UnknownOwner.
type End struct {
	Address netip.AddrPort
	Rank    int32
	Host    *trace.Host
	NIC     *trace.NIC
	Flow    *trace.Flow
}

// Route is one direction of a connection, as its sender saw it. From is whole but for its NIC.
type Route struct{ From, To End }

// Map holds the connections of a job.
type Map struct {
	// Routes lead from one host to another, or never opened. Local ones join two ranks of a host.
	Routes, Local []*Route

	byHost    map[*trace.Host][]*Route
	flows     map[flowKey]End
	listeners map[listenerKey]int32
	owners    map[netip.Addr][]*trace.Host // each host once, even if its agent was restarted
}

// flowKey has a host only for a connection within one, whose addresses other hosts have too.
type flowKey struct {
	local, remote netip.AddrPort
	host          *trace.Host
}

type listenerKey struct {
	host string
	port uint16
}

func keyOf(h *trace.Host, local, remote netip.AddrPort) flowKey {
	if remote.Addr() != local.Addr() && !remote.Addr().IsLoopback() {
		h = nil
	}
	return flowKey{local, remote, h}
}

// New maps the hosts of one job.
func New(hosts []*trace.Host) *Map {
	m := &Map{
		byHost: map[*trace.Host][]*Route{}, flows: map[flowKey]End{},
		listeners: map[listenerKey]int32{}, owners: map[netip.Addr][]*trace.Host{},
	}
	var ends []End
	for _, h := range hosts {
		if h.Network == nil {
			continue
		}
		m.addAddresses(h)
		for i := range h.Network.Flows {
			f := &h.Network.Flows[i]
			end := End{Address: f.Local, Rank: f.Rank, Host: h, NIC: h.NICWith(f.Local.Addr()), Flow: f}
			m.flows[keyOf(h, f.Local, f.Remote)], ends = end, append(ends, end)
		}
	}
	for _, from := range ends {
		route := &Route{from, m.peer(from.Host, from.Flow.Local, from.Flow.Remote)}
		switch {
		case from.Rank == trace.UnknownOwner && route.To.Rank < 0: // not the job's
		case route.WithinHost() && !from.Flow.Connecting:
			m.Local = append(m.Local, route)
		default:
			m.Routes = append(m.Routes, route)
			m.byHost[from.Host] = append(m.byHost[from.Host], route)
		}
	}
	return m
}

func (m *Map) addAddresses(h *trace.Host) {
	for _, listener := range h.Network.Listeners {
		m.listeners[listenerKey{h.Name, listener.Address.Port()}] = listener.Rank
	}
	for i := range h.Network.NICs {
		for _, prefix := range h.Network.NICs[i].Addresses {
			owners := m.owners[prefix.Addr()]
			if len(owners) == 0 || owners[len(owners)-1].Name != h.Name {
				m.owners[prefix.Addr()] = append(owners, h)
			}
		}
	}
}

// peer finds the other end by its own record of the connection, or else by address and port.
func (m *Map) peer(h *trace.Host, local, remote netip.AddrPort) End {
	if end, ok := m.flows[keyOf(h, remote, local)]; ok {
		return end
	}
	end := End{Address: remote, Rank: trace.UnknownOwner}
	if owners := m.owners[remote.Addr()]; len(owners) == 1 {
		end.Host, end.NIC = owners[0], owners[0].NICWith(remote.Addr())
		if rank, ok := m.listeners[listenerKey{end.Host.Name, remote.Port()}]; ok {
			end.Rank = rank
		}
	}
	return end
}

// Misdirected returns an ended attempt of a host to reach a port on which a rank of another host
// listens, at an address that both hosts have. It is nil if there was none.
func (m *Map) Misdirected(h *trace.Host) *Route {
	for i := range h.Network.Flows {
		f := &h.Network.Flows[i]
		own := h.NICWith(f.Remote.Addr())
		if own == nil || !f.Closed || f.Rank == trace.Launcher || f.Acked+f.Received > trace.Greeting || !f.Knows(trace.ByteCounts) {
			continue
		}
		for _, other := range m.owners[f.Remote.Addr()] {
			if rank, ok := m.listeners[listenerKey{other.Name, f.Remote.Port()}]; ok && other.Name != h.Name {
				return &Route{End{Address: f.Local, Rank: f.Rank, Host: h, NIC: own, Flow: f}, End{Address: f.Remote, Rank: rank, Host: other}}
			}
		}
	}
	return nil
}

// RoutesFrom returns the Routes that a host sends on.
func (m *Map) RoutesFrom(h *trace.Host) []*Route { return m.byHost[h] }

// Owners returns the hosts that have an address. Several have that of a bridge such as docker0.
func (m *Map) Owners(address netip.Addr) []*trace.Host { return m.owners[address] }

// HostName returns the end's host, or its address where the trace has no such host.
func (e End) HostName() string {
	if e.Host == nil {
		return e.Address.Addr().String()
	}
	return e.Host.Name
}

// Interface returns the end's host and NIC, or as much of that as is known.
func (e End) Interface() report.Interface {
	if e.NIC == nil {
		return report.Interface{Host: e.HostName()}
	}
	return report.Interface{Host: e.HostName(), Name: e.NIC.Name}
}

// Endpoint returns the end's process and host.
func (e End) Endpoint() report.Endpoint { return report.Endpoint{Rank: e.Rank, Host: e.HostName()} }

// Connection returns the processes at the route's ends.
func (r *Route) Connection() report.Connection {
	return report.Connection{From: r.From.Endpoint(), To: r.To.Endpoint()}
}

func (r *Route) String() string { return r.Connection().String() }

// WithinHost reports whether both ends have one address.
func (r *Route) WithinHost() bool {
	return keyOf(r.From.Host, r.From.Address, r.To.Address).host != nil
}

// OfRanks reports whether a rank sends on it to another host of the job.
func (r *Route) OfRanks() bool { return r.From.Rank >= 0 && r.To.Host != nil && !r.WithinHost() }
