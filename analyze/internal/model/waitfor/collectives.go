package waitfor

import (
	"fmt"
	"slices"

	"mpitrace/analyze/internal/model/andor"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// chain has nodes for the members that are absent from each collective of an order. Whoever is
// absent from one is absent from all later ones, so each node builds on the one before.
type chain struct {
	all, one map[int]andor.Node // by the number of absent members
	begun    map[int32]uint64   // by rank
	idle     andor.Node         // members with a collective under way that they do not drive
}

func (g *Graph) chainOf(order *ledger.Order) *chain {
	if c := g.chains[order.Comm.ID]; c != nil {
		return c
	}
	c := &chain{all: map[int]andor.Node{}, one: map[int]andor.Node{}, begun: make(map[int32]uint64, len(order.Members))}
	g.chains[order.Comm.ID] = c
	var idle []int32
	all, one := g.graph.All(), g.graph.Any()
	for i, m := range order.Members {
		c.begun[m.Rank] = m.Begun
		g.graph.Link(all, m.Rank)
		g.graph.Link(one, m.Rank)
		if i+1 < len(order.Members) && order.Members[i+1].Begun > m.Begun {
			c.all[i+1], c.one[i+1] = g.markBroad(all, Arrival), g.markBroad(one, Arrival)
			all, one = g.graph.All(all), g.graph.Any(one)
		}
		if (m.Open != nil || len(m.Pending) > 0) && g.idle(m.Rank) {
			idle = append(idle, m.Rank)
		}
	}
	c.idle = g.anyOf(idle)
	return c
}

func (g *Graph) collectiveNeed(rank int32, call *trace.Signature, place uint64) Need {
	order := g.in.Orders[call.Comm]
	if order == nil {
		return Need{Reason: Unnamed, Origin: call}
	}
	place = order.PlaceOf(rank, place)
	c, absent := g.chainOf(order), len(order.Absent(place))
	need := Need{Reason: Arrival, Origin: call, Comm: order.Comm, Peer: trace.NoPeer}
	if absent == len(order.Members) { // only a damaged trace has a rank absent from its own call
		return Need{Reason: Unnamed, Origin: call}
	}
	if m := order.Mismatch; m != nil && (m.Place == place || m.Place < place && absent == 0) {
		need.Reason, need.Certain, need.node = Disagreement, true, g.never
		return need
	}
	if absent > 0 && len(order.Comm.Remote) == 0 {
		if need.node, need.Certain = g.required(c, rank, call, place, absent); need.Certain {
			return need
		}
	}
	switch {
	case len(order.Unknown) > 0:
		type unknown struct {
			*ledger.Order
			absent int
		}
		need.Reason, need.node = Unverified, g.share(unknown{order, absent}, func() andor.Node {
			node := g.share(order, func() andor.Node { return g.anyOf(order.Unknown) })
			if absent > 0 {
				node = g.graph.Any(node, c.one[absent])
			}
			return node
		})
	case absent > 0 && (call.Func.Info().Flow != calls.Neighbors || len(g.absentNeighbours(c, rank, call, place, true)) > 0):
		need.node = c.one[absent]
	case call.Func.Info().Has(calls.Bridges):
		need.Reason = Unnamed
	case c.idle != g.never:
		need.Reason, need.node = Progress, c.idle
	default:
		need.Reason = UnderWay
	}
	return need
}

// required returns the node of the absent members without whose data a collective can't end.
func (g *Graph) required(c *chain, rank int32, call *trace.Signature, place uint64, absent int) (andor.Node, bool) {
	info := call.Func.Info()
	if call.Bytes <= 0 && slices.Contains(info.Params, "type") || call.RecvSizes != nil {
		return 0, false
	}
	switch info.Flow {
	case calls.AllToAll:
		return c.all[absent], true
	case calls.AllToOne:
		return c.all[absent], call.Peer == rank && info.Has(calls.SameSize)
	case calls.OneToAll:
		if begun, known := c.begun[call.Peer]; known && begun <= place {
			return g.markBroad(g.graph.All(call.Peer), Arrival), true
		}
	case calls.Neighbors:
		if sources := g.absentNeighbours(c, rank, call, place, false); len(sources) > 0 && !slices.Contains(info.Params, "rcounts") {
			return g.markBroad(g.graph.All(sources...), Arrival), true
		}
	default:
	}
	return 0, false
}

// absentNeighbours lists a rank's absent sources, and with both its destinations too.
func (g *Graph) absentNeighbours(c *chain, rank int32, call *trace.Signature, place uint64, both bool) []int32 {
	use := g.in.Job.Use(rank, call.Comm)
	if use == nil || len(use.Sources)+len(use.Destinations) == 0 {
		if both {
			return []int32{trace.NoPeer} // the topology is unknown, so any member may be a neighbour
		}
		return nil
	}
	neighbours := slices.Clone(use.Sources)
	if both {
		neighbours = append(neighbours, use.Destinations...)
	}
	return slices.DeleteFunc(neighbours, func(peer int32) bool {
		begun, known := c.begun[peer]
		return !known || begun > place
	})
}

// worldNeed is the need of MPI_Init and MPI_Finalize, which most libraries make collective. A rank
// that is in the trace has entered MPI_Init.
func (g *Graph) worldNeed(call *trace.Signature) Need {
	ending := call.Func.Info().Class == calls.Finalize
	if ending && call.Func != finalize {
		return Need{Reason: Unnamed, Origin: call}
	}
	world := trace.Members{{Step: 1, Count: int32(len(g.in.Processes))}}
	return g.gathering(call, ending, world, func(r *trace.Rank) bool {
		return !ending && !g.in.Processes[r.Rank].Gone || r.Finalized || finalizes(r)
	})
}

// groupNeed is the need of a call such as MPI_Comm_create_group. Its members agree on the new
// communicator, so none leaves before all have entered.
func (g *Graph) groupNeed(call *trace.Signature) Need {
	if len(call.Group) == 0 || call.Group.Len() > len(g.in.Processes) {
		return Need{Reason: Unnamed, Origin: call}
	}
	need := g.gathering(call, fmt.Sprint(call.Func, call.Comm, call.Tag, call.Group), call.Group, func(r *trace.Rank) bool {
		return slices.ContainsFunc(r.Threads, func(t trace.Thread) bool {
			return t.Open != nil && t.Open.Func == call.Func && t.Open.Comm == call.Comm && t.Open.Tag == call.Tag &&
				slices.Equal(t.Open.Group, call.Group)
		})
	})
	if need.Reason == UnderWay && call.Func.Info().Has(calls.Bridges) {
		need.Reason = Unnamed
	}
	return need
}

// gathering is the need of a collective that has no place in an order. Calls with one key share it.
func (g *Graph) gathering(call *trace.Signature, key any, members trace.Members, arrived func(*trace.Rank) bool) Need {
	need, ok := g.gatherings[key]
	if !ok {
		var absent, unknown, stopped []int32
		for rank := range members.All {
			switch r := g.in.Job.Rank(rank); {
			case r == nil:
				unknown = append(unknown, rank)
			case !arrived(r):
				absent = append(absent, rank)
			case r.Process.Stopped:
				stopped = append(stopped, rank)
			}
		}
		need = Need{Reason: UnderWay, Comm: &trace.Comm{ID: trace.World, Members: members}, Peer: trace.NoPeer}
		switch {
		case len(unknown) > 0:
			need.Reason, need.node = Unverified, g.anyOf(append(unknown, absent...))
		case len(absent) > 0:
			need.Reason, need.node = Arrival, g.markBroad(g.anyOf(absent), Arrival)
		case len(stopped) > 0:
			need.Reason, need.node = Progress, g.anyOf(stopped)
		}
		g.gatherings[key] = need
	}
	need.Origin = call
	return need
}
