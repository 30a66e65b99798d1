package waitfor

import "mpitrace/analyze/internal/model/andor"

// Knot is threads that wait for each other, and for no other such set.
type Knot struct {
	Waits []*Wait // by rank
	nodes []andor.Node
}

// Knots returns the knots among the ranks that pass a test.
func (g *Graph) Knots(keep func(rank int32) bool) []Knot {
	var knots []Knot
	for _, nodes := range g.graph.Knots(func(n andor.Node) bool { return !g.isRank(n) || keep(n) }) {
		knots = append(knots, Knot{Waits: g.waitsAmong(nodes), nodes: nodes})
	}
	return knots
}

// Cycle returns a shortest cycle through one of a knot's threads, beginning with that one.
func (g *Graph) Cycle(k Knot, start *Wait) []*Wait {
	return g.waitsAmong(g.graph.Cycle(k.nodes, start.node))
}

func (g *Graph) waitsAmong(nodes []andor.Node) []*Wait {
	var waits []*Wait
	for _, n := range nodes {
		if w := g.wait(n); w != nil {
			waits = append(waits, w)
		}
	}
	return waits
}

// Unmet yields the needs that other ranks have yet to meet.
func (w *Wait) Unmet(yield func(*Need) bool) {
	for i := range w.Needs {
		if !w.Needs[i].Met() && !yield(&w.Needs[i]) {
			return
		}
	}
}

// Has reports whether the thread has a need for that reason.
func (w *Wait) Has(reason Reason) bool { return w.reasons&(1<<reason) != 0 }
