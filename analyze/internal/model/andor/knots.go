package andor

import "slices"

// Knots returns the strongly connected sets of stuck nodes that hold a cycle and wait for no other
// such set. Only nodes that pass keep are looked at.
func (g *Graph) Knots(keep func(Node) bool) [][]Node {
	t := tarjan{
		graph: g,
		keep:  func(n Node) bool { return g.Stuck(n) && keep(n) },
		order: make([]int32, g.Len()), low: make([]int32, g.Len()),
		done: make([]bool, g.Len()), knotted: make([]bool, g.Len()),
	}
	for n := range Node(g.Len()) {
		if t.order[n] == 0 && t.keep(n) {
			t.search(n)
		}
	}
	return t.knots
}

// tarjan finds components without recursion, since a chain of waits can be a million ranks long.
type tarjan struct {
	graph      *Graph
	keep       func(Node) bool
	order, low []int32
	visited    int32
	stack      []Node
	done       []bool
	knotted    []bool // the node is in a knot or waits for one
	knots      [][]Node
}

type frame struct {
	node       Node
	next, base int32 // its next target, and its place on the stack
}

func (t *tarjan) enter(n Node) frame {
	t.visited++
	t.order[n], t.low[n] = t.visited, t.visited
	t.stack = append(t.stack, n)
	return frame{node: n, base: int32(len(t.stack) - 1)}
}

func (t *tarjan) search(root Node) {
	path := []frame{t.enter(root)}
	for len(path) > 0 {
		f := &path[len(path)-1]
		targets := t.graph.Targets(f.node)
		if int(f.next) == len(targets) {
			if t.low[f.node] == t.order[f.node] {
				t.close(t.stack[f.base:])
				t.stack = t.stack[:f.base]
			}
			path = path[:len(path)-1]
			continue
		}
		to := targets[f.next]
		if t.order[to] == 0 && t.keep(to) {
			path = append(path, t.enter(to))
			continue
		}
		if t.order[to] != 0 && !t.done[to] {
			t.low[f.node] = min(t.low[f.node], t.low[to])
		}
		f.next++
	}
}

func (t *tarjan) close(component []Node) {
	queued := slices.ContainsFunc(component, func(n Node) bool {
		return slices.ContainsFunc(t.graph.Targets(n), func(to Node) bool { return t.knotted[to] })
	})
	for _, n := range component {
		t.done[n], t.knotted[n] = true, queued || len(component) > 1
	}
	if len(component) > 1 && !queued {
		t.knots = append(t.knots, slices.Sorted(slices.Values(component)))
	}
}

// Cycle returns a shortest cycle through start that stays within a knot, beginning with start.
func (g *Graph) Cycle(knot []Node, start Node) []Node {
	cameFrom := map[Node]Node{}
	for queue := []Node{start}; len(queue) > 0; queue = queue[1:] {
		for _, to := range g.Targets(queue[0]) {
			_, seen := cameFrom[to]
			if _, inside := slices.BinarySearch(knot, to); seen || !inside {
				continue
			}
			cameFrom[to] = queue[0]
			queue = append(queue, to)
		}
		if _, closed := cameFrom[start]; closed {
			break
		}
	}
	var cycle []Node
	for n, ok := cameFrom[start]; ok && n != start; n = cameFrom[n] {
		cycle = append(cycle, n)
	}
	cycle = append(cycle, start)
	slices.Reverse(cycle)
	return cycle
}
