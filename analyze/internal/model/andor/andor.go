// Package andor is a wait-for graph in which a node needs all of its targets, or any one of them.
// Every operation takes time linear in the size of the graph.
package andor

// Node is a number that a Graph has handed out.
type Node = int32

// Graph is built with Add and Link, and queried after Solve.
type Graph struct {
	needsAll []bool
	links    []link
	out, in  adjacency
	released []bool
}

type link struct{ from, to Node }

// adjacency holds the neighbours of node n in nodes[start[n]:start[n+1]].
type adjacency struct {
	start []int32
	nodes []Node
}

func (a *adjacency) of(n Node) []Node { return a.nodes[a.start[n]:a.start[n+1]] }

// All adds a node that needs all of its targets. Without any, it is free to go on.
func (g *Graph) All(targets ...Node) Node { return g.add(true, targets) }

// Any adds a node that needs one of its targets. Without any, it never goes on.
func (g *Graph) Any(targets ...Node) Node { return g.add(false, targets) }

func (g *Graph) add(needsAll bool, targets []Node) Node {
	n := Node(len(g.needsAll))
	g.needsAll = append(g.needsAll, needsAll)
	g.Link(n, targets...)
	return n
}

// Link gives a node more targets.
func (g *Graph) Link(from Node, targets ...Node) {
	for _, to := range targets {
		g.links = append(g.links, link{from, to})
	}
}

// Len returns the number of nodes.
func (g *Graph) Len() int { return len(g.needsAll) }

// Solve releases the free nodes, then those that they satisfy, and so on.
func (g *Graph) Solve() {
	g.out = g.index(func(l link) link { return l })
	g.in = g.index(func(l link) link { return link{l.to, l.from} })
	g.links = nil
	g.released = make([]bool, g.Len())
	missing := make([]int32, g.Len())
	var ready []Node
	for n := range Node(g.Len()) {
		missing[n] = 1
		if g.needsAll[n] {
			missing[n] = int32(len(g.Targets(n)))
		}
		if missing[n] == 0 {
			ready = append(ready, n)
		}
	}
	for i := 0; i < len(ready); i++ {
		g.released[ready[i]] = true
		for _, waiter := range g.in.of(ready[i]) {
			if missing[waiter]--; missing[waiter] == 0 {
				ready = append(ready, waiter)
			}
		}
	}
}

func (g *Graph) index(orient func(link) link) adjacency {
	a := adjacency{start: make([]int32, g.Len()+2), nodes: make([]Node, len(g.links))}
	for _, l := range g.links {
		a.start[orient(l).from+2]++
	}
	for n := 2; n < len(a.start); n++ {
		a.start[n] += a.start[n-1]
	}
	for _, l := range g.links {
		l = orient(l)
		a.nodes[a.start[l.from+1]] = l.to
		a.start[l.from+1]++
	}
	return a
}

// Stuck reports whether a node can never go on.
func (g *Graph) Stuck(n Node) bool { return !g.released[n] }

// Targets returns the nodes that n waits for.
func (g *Graph) Targets(n Node) []Node { return g.out.of(n) }

// Ahead marks the given nodes and all that they wait for, directly or by way of nodes that pass
// through. A nil through passes all.
func (g *Graph) Ahead(nodes []Node, through func(Node) bool) []bool {
	return g.reach(&g.out, nodes, through)
}

// Behind is like Ahead, for the nodes that wait for the given ones.
func (g *Graph) Behind(nodes []Node, through func(Node) bool) []bool {
	return g.reach(&g.in, nodes, through)
}

func (g *Graph) reach(a *adjacency, from []Node, through func(Node) bool) []bool {
	seen := make([]bool, g.Len())
	for _, n := range from {
		seen[n] = true
	}
	for queue := append([]Node(nil), from...); len(queue) > 0; queue = queue[1:] {
		for _, n := range a.of(queue[0]) {
			if !seen[n] && (through == nil || through(n)) {
				queue = append(queue, n)
			}
			seen[n] = true
		}
	}
	return seen
}
