package waitfor

import (
	"maps"
	"slices"

	"mpitrace/analyze/internal/model/andor"
)

// wait returns the thread that a node stands for, or nil.
func (g *Graph) wait(n andor.Node) *Wait {
	if i := int(n) - len(g.in.Processes); i >= 0 && i < len(g.Waits) {
		return &g.Waits[i]
	}
	return nil
}

func (g *Graph) isRank(n andor.Node) bool { return int(n) < len(g.in.Processes) }

// isJoint reports whether a node only joins others, and is neither a rank nor a thread.
func (g *Graph) isJoint(n andor.Node) bool { return int(n) >= len(g.in.Processes)+len(g.Waits) }

func nodesOf(waits []*Wait) []andor.Node {
	nodes := make([]andor.Node, len(waits))
	for i, w := range waits {
		nodes[i] = w.node
	}
	return nodes
}

// Select returns the threads that pass a test.
func (g *Graph) Select(pick func(*Wait) bool) []*Wait {
	var waits []*Wait
	for i := range g.Waits {
		if pick(&g.Waits[i]) {
			waits = append(waits, &g.Waits[i])
		}
	}
	return waits
}

// Stuck reports whether a thread can never go on.
func (g *Graph) Stuck(w *Wait) bool { return g.graph.Stuck(w.node) }

func (g *Graph) inCalls(marked []bool) []*Wait {
	return g.Select(func(w *Wait) bool { return marked[w.node] && w.Call != nil })
}

// Behind returns the threads in MPI that are among the given ones or queue behind them.
func (g *Graph) Behind(waits []*Wait) []*Wait { return g.inCalls(g.graph.Behind(nodesOf(waits), nil)) }

// BehindRanks returns the threads that wait for the ranks, directly or through others.
func (g *Graph) BehindRanks(ranks []int32) []*Wait { return g.inCalls(g.graph.Behind(ranks, nil)) }

// Awaiting returns the threads that wait for the ranks directly.
func (g *Graph) Awaiting(ranks []int32) []*Wait { return g.inCalls(g.graph.Behind(ranks, g.isJoint)) }

// Ahead returns the threads that the given ones are or wait for, directly or through others, and
// the ranks of unknown state that they wait for.
func (g *Graph) Ahead(waits []*Wait) (ahead []*Wait, unknown []int32) {
	marked := g.graph.Ahead(nodesOf(waits), nil)
	for rank := range int32(len(g.in.Processes)) {
		if marked[rank] && g.in.Job.Rank(rank) == nil {
			unknown = append(unknown, rank)
		}
	}
	return g.Select(func(w *Wait) bool { return marked[w.node] }), unknown
}

// Awaited returns the ranks that the threads wait for directly.
func (g *Graph) Awaited(waits []*Wait) []int32 {
	marked := g.graph.Ahead(nodesOf(waits), g.isJoint)
	var ranks []int32
	for rank := range int32(len(g.in.Processes)) {
		if marked[rank] {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}

// Condense returns the pairs of groups in which one waits for the other. ofWait gives each thread's
// group and ofRank that of a rank without threads, or -1. Only the first groups get their pairs, so
// that the work stays linear.
func (g *Graph) Condense(ofWait, ofRank []int) [][2]int {
	const mostGroups = 32
	members := map[int][]*Wait{}
	for i, group := range ofWait {
		if w := &g.Waits[i]; group >= 0 && w.Call != nil && (members[group] != nil || len(members) < mostGroups) {
			members[group] = append(members[group], w)
		}
	}
	var pairs [][2]int
	for from, waits := range members {
		marked, targets := g.graph.Ahead(nodesOf(waits), g.isJoint), map[int]bool{}
		for rank, group := range ofRank {
			if marked[rank] && group >= 0 {
				targets[group] = true
			}
		}
		for i, group := range ofWait {
			if marked[g.Waits[i].Rank] && group >= 0 {
				targets[group] = true
			}
		}
		for _, to := range slices.Sorted(maps.Keys(targets)) {
			pairs = append(pairs, [2]int{from, to})
		}
	}
	return pairs
}
