package netmap

import (
	"fmt"
	"slices"
	"strings"

	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// Port is an RDMA port of a host.
type Port struct {
	Host *trace.Host
	*trace.RDMAPort
}

// Interface returns the port's host and name.
func (p Port) Interface() report.Interface { return report.Interface{Host: p.Host.Name, Name: p.Name} }

// PathEnd is one side of an RDMA connection.
type PathEnd struct {
	Port Port
	Pair *trace.QueuePair
}

// Path is one direction of an RDMA connection between two ranks.
type Path struct{ From, To PathEnd }

// Connection returns the ranks at the path's ends.
func (p Path) Connection() report.Connection {
	return report.Connection{
		From: report.Endpoint{Rank: p.From.Pair.Rank, Host: p.From.Port.Host.Name},
		To:   report.Endpoint{Rank: p.To.Pair.Rank, Host: p.To.Port.Host.Name},
	}
}

// Events returns when the path's queue pair was first seen and when it failed, as events of its host.
func (p Path) Events() []trace.NetworkEvent {
	q := p.From.Pair
	events := []trace.NetworkEvent{{At: q.First, Kind: trace.NetConnect, Device: q.Port, Rank: q.Rank}}
	if q.Failed != 0 {
		events = append(events, trace.NetworkEvent{At: q.Failed, Kind: trace.NetState, Device: q.Port, Rank: q.Rank, Detail: "ERR"})
	}
	return events
}

// Describe returns one line about one of the path's Events.
func (p Path) Describe(event trace.NetworkEvent) string {
	what := "is first seen"
	if event.Kind == trace.NetState {
		what = "is in error, or being closed"
	}
	return fmt.Sprintf("%s: %s, %s", p.Connection(), p.QueuePairs(), what)
}

// QueuePairs returns "queue pair 17 on mlx5_0:1, to 40 on mlx5_0:1".
func (p Path) QueuePairs() string {
	return fmt.Sprintf("queue pair %d on %s, to %d on %s", p.From.Pair.Number, p.From.Pair.Port, p.To.Pair.Number, p.To.Pair.Port)
}

// Fabric holds the RDMA ports of a job's ranks, and the connections between them that can be seen.
type Fabric struct {
	// Paths has both directions of each connection whose ends are certain.
	Paths []Path

	ports map[int32][]Port
	pairs map[int32][]PathEnd
}

// NewFabric maps the hosts of one job.
func NewFabric(hosts []*trace.Host) *Fabric {
	f := &Fabric{ports: map[int32][]Port{}, pairs: map[int32][]PathEnd{}}
	var ends []PathEnd
	for _, h := range hosts {
		if h.Network == nil || len(h.Network.Ports) == 0 {
			continue
		}
		for _, end := range connectedEnds(h) {
			f.pairs[end.Pair.Rank], ends = append(f.pairs[end.Pair.Rank], end), append(ends, end)
		}
		for _, r := range h.Ranks {
			f.ports[r.Rank] = f.findPorts(h, r)
		}
	}
	f.Paths = pair(ends)
	return f
}

func connectedEnds(h *trace.Host) (ends []PathEnd) {
	n := h.Network
	for i := range n.QueuePairs {
		q := &n.QueuePairs[i]
		port := slices.IndexFunc(n.Ports, func(p trace.RDMAPort) bool { return p.Name == q.Port })
		if q.Rank >= 0 && q.Connected() && q.Remote != 0 && port >= 0 {
			ends = append(ends, PathEnd{Port{h, &n.Ports[port]}, q})
		}
	}
	return ends
}

// pair joins the queue pairs that name each other. The kernel gives no peer address, and every
// adapter counts from the same number, so two must be the only ones that fit.
func pair(ends []PathEnd) (paths []Path) {
	type numbers struct{ own, remote uint32 }
	having := map[numbers][]PathEnd{}
	for _, end := range ends {
		key := numbers{end.Pair.Number, end.Pair.Remote}
		having[key] = append(having[key], end)
	}
	for _, from := range ends {
		q := from.Pair
		alike, fitting := having[numbers{q.Number, q.Remote}], having[numbers{q.Remote, q.Number}]
		var to PathEnd
		switch {
		case q.Number == q.Remote && len(alike) == 2 && (!MayBeLoop(alike[0].Pair) || !MayBeLoop(alike[1].Pair)):
			to = alike[1-slices.Index(alike, from)]
		case q.Number != q.Remote && len(alike) == 1 && len(fitting) == 1:
			to = fitting[0]
		default:
			continue
		}
		if to.Pair.Rank != q.Rank {
			paths = append(paths, Path{from, to})
		}
	}
	return paths
}

// MayBeLoop reports whether a queue pair looks connected to itself, as UCX has one in each rank.
// Two such on different adapters often have one number, and would pass for a connection.
func MayBeLoop(q *trace.QueuePair) bool {
	return q.Number == q.Remote && q.SendPSN == q.ReceivePSN && q.Sent+q.Received == 0
}

// findPorts goes by the best evidence that there is, since UCX opens adapters that it does not use.
func (f *Fabric) findPorts(h *trace.Host, r *trace.Rank) []Port {
	var all []Port
	for i := range h.Network.Ports {
		all = append(all, Port{h, &h.Network.Ports[i]})
	}
	var chosen []string
	if r.Setup >= 0 && r.Setup < len(h.Setups) {
		chosen = chosenPorts(h.Setups[r.Setup].Settings)
	}
	those := func(uses func(Port) bool) []Port {
		return slices.DeleteFunc(slices.Clone(all), func(p Port) bool { return !uses(p) })
	}
	if ports := those(func(p Port) bool {
		return slices.ContainsFunc(f.pairs[r.Rank], func(end PathEnd) bool { return end.Port == p })
	}); len(ports) > 0 {
		return ports
	}
	if ports := those(func(p Port) bool { return slices.Contains(chosen, p.Name) || slices.Contains(chosen, p.Adapter()) }); len(ports) > 0 {
		return without(ports, Port.isSpareOf)
	}
	for _, uses := range []func(Port) bool{func(p Port) bool { return slices.Contains(p.Ranks, r.Rank) && p.WasUp() }, Port.WasUp} {
		if ports := those(uses); len(ports) > 0 {
			return without(without(ports, Port.isSpareOf), Port.isSidePortOf)
		}
	}
	return all
}

// without drops the ports that give way to another.
func without(ports []Port, givesWay func(p, to Port) bool) []Port {
	return slices.DeleteFunc(slices.Clone(ports), func(p Port) bool {
		return slices.ContainsFunc(ports, func(to Port) bool { return givesWay(p, to) })
	})
}

// isSpareOf reports whether a port whose link is or was down was never needed, while another carried data.
func (p Port) isSpareOf(other Port) bool {
	retried := slices.ContainsFunc(p.Errors, func(c trace.Counter) bool { return trace.MeaningOf(c.Name) == trace.AckTimeout })
	return (!p.Up || p.Changed != 0) && p.Moved == 0 && !retried && other.Moved != 0
}

// isSidePortOf reports whether a port is a slower one of another kind, as for storage. Libraries take the fastest.
func (p Port) isSidePortOf(other Port) bool {
	return p.Up && other.Moved != 0 && p.Mbps > 0 &&
		(p.LinkLayer != other.LinkLayer && p.Mbps < other.Mbps || p.Firmware != other.Firmware && 2*p.Mbps < other.Mbps)
}

// Adapter returns "mlx5_0" for the port "mlx5_0:1".
func (p Port) Adapter() string {
	adapter, _, _ := strings.Cut(p.Name, ":")
	return adapter
}

// WasUp reports whether the port was active at some time of the job.
func (p Port) WasUp() bool { return p.Up || p.Changed != 0 }

// ShowsRetries is false for Omni-Path, whose MPI libraries retry within the rank, and for a port with no such counter.
func (p Port) ShowsRetries() bool { return p.Counts(trace.AckTimeout) && p.Driver != "hfi1" }

var portSettings = []string{"UCX_NET_DEVICES", "OMPI_MCA_btl_openib_if_include", "MV2_IBA_HCA", "FI_CXI_DEVICE_NAME"}

// chosenPorts returns the ports and adapters to which settings confine a library.
func chosenPorts(settings map[string]string) (names []string) {
	for _, name := range portSettings {
		if list := settings[name]; !strings.HasPrefix(list, "^") {
			names = append(names, strings.Split(list, ",")...)
		}
	}
	return names
}

// PortsOf returns the ports that a rank may send through.
func (f *Fabric) PortsOf(rank int32) []Port { return f.ports[rank] }
