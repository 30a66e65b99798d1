package html

import (
	"cmp"
	"fmt"
	"slices"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
)

// The measures of the wait-for graph, in pixels.
const (
	nodeWidth, nodeHeight = 340, 96
	columnGap, rowGap     = 84, 44
	graphMargin           = 40
	mostNodes             = 16
	mostColumns           = 4
)

// graph is the wait-for graph, laid out so that ranks wait for those to their right.
type graph struct {
	Width, Height int
	Nodes         []*node
	Edges         []string // SVG paths
	Omitted       int      // places
}

type node struct {
	X, Y, Width, Height int
	Ranks, Doing        string
	Detail, Site, Path  string
	Culprit             bool

	depth int // waits between it and a cause
}

func newGraph(analysis *report.Report) *graph {
	if len(analysis.Places) == 0 {
		return nil
	}
	shown := notablePlaces(analysis.Places)
	g := &graph{Omitted: len(analysis.Places) - len(shown)}
	nodes := map[int]*node{}
	for _, place := range shown {
		nodes[place] = newNode(analysis.Places[place])
		g.Nodes = append(g.Nodes, nodes[place])
	}
	var edges [][2]*node
	for _, wait := range analysis.Waits {
		if from, to := nodes[wait.From], nodes[wait.To]; from != nil && to != nil {
			edges = append(edges, [2]*node{from, to})
		}
	}
	g.arrange(edges)
	for _, edge := range edges {
		g.Edges = append(g.Edges, edgePath(edge[0], edge[1]))
	}
	return g
}

// notablePlaces picks the places to draw: those of culprits, then those with the most ranks.
func notablePlaces(places []report.Place) []int {
	order := make([]int, len(places))
	for i := range order {
		order[i] = i
	}
	weight := func(i int) int {
		if places[i].Culprit {
			return 1 << 30
		}
		return len(places[i].Ranks)
	}
	slices.SortStableFunc(order, func(a, b int) int { return weight(b) - weight(a) })
	return order[:min(len(order), mostNodes)]
}

func newNode(place report.Place) *node {
	doing := map[report.Activity]string{
		report.InCall: "in " + place.Call, report.Polling: "polling with " + place.Call, report.Outside: "outside MPI",
	}[place.Activity]
	if doing != "" {
		doing += " for " + words.Seconds(place.Seconds)
	}
	ranks := words.Ranks(place.Ranks)
	if len(ranks) > 24 { // the node may cut it short
		ranks = words.Count(len(place.Ranks), "rank") + ": " + words.Ranges(place.Ranks)
	}
	return &node{
		Width: nodeWidth, Height: nodeHeight, depth: -1, Culprit: place.Culprit,
		Ranks: ranks, Doing: cmp.Or(doing, "ended"), Detail: place.Detail, Site: place.Line(), Path: cmp.Or(place.Path, place.Line()),
	}
}

// arrange gives each node a column by walking the waits backwards, from the causes.
func (g *graph) arrange(edges [][2]*node) {
	waits := func(n *node) bool {
		return slices.ContainsFunc(edges, func(edge [2]*node) bool { return edge[0] == n && edge[1] != n })
	}
	sinks := slices.DeleteFunc(slices.Clone(g.Nodes), waits)
	var columns [][]*node
	var queue []*node
	put := func(n *node, depth int) {
		if n.depth >= 0 {
			return
		}
		n.depth = min(depth, mostColumns-1)
		if n.depth == len(columns) {
			columns = append(columns, nil)
		}
		columns[n.depth], queue = append(columns[n.depth], n), append(queue, n)
	}
	for _, root := range append(sinks, g.Nodes...) {
		for put(root, 0); len(queue) > 0; queue = queue[1:] {
			for _, edge := range edges {
				if edge[1] == queue[0] {
					put(edge[0], queue[0].depth+1)
				}
			}
		}
	}
	g.position(columns)
}

func (g *graph) position(columns [][]*node) {
	rows := len(slices.MaxFunc(columns, func(a, b []*node) int { return len(a) - len(b) }))
	g.Width = len(columns)*(nodeWidth+columnGap) - columnGap + 2*graphMargin
	g.Height = rows*(nodeHeight+rowGap) - rowGap + 2*graphMargin
	for depth, column := range columns {
		for row, n := range column {
			n.X = graphMargin + (len(columns)-1-depth)*(nodeWidth+columnGap)
			n.Y = graphMargin + (2*row+rows-len(column))*(nodeHeight+rowGap)/2
		}
	}
}

// edgePath returns a curve from one node to another that keeps clear of both.
func edgePath(from, to *node) string {
	curve := func(x1, y1, dx1, dy1, x2, y2, dx2, dy2 int) string {
		return fmt.Sprintf("M%d %dC%d %d %d %d %d %d", x1, y1, x1+dx1, y1+dy1, x2+dx2, y2+dy2, x2, y2)
	}
	const middle, centre, pull = nodeHeight / 2, nodeWidth / 2, columnGap / 2
	switch {
	case from == to:
		return curve(from.X+centre-24, from.Y, -8, -pull, to.X+centre+24, to.Y, 8, -pull)
	case from.X < to.X:
		return curve(from.X+nodeWidth, from.Y+middle, pull, 0, to.X, to.Y+middle, -pull, 0)
	case from.X == to.X && from.Y < to.Y:
		return curve(from.X, from.Y+middle+20, -pull/2, 0, to.X, to.Y+middle-20, -pull/2, 0)
	case from.X == to.X:
		return curve(from.X, from.Y+middle, -pull, 0, to.X, to.Y+middle, -pull, 0)
	}
	return curve(from.X+centre, from.Y+nodeHeight, 0, pull, to.X+centre, to.Y+nodeHeight, 0, pull)
}
