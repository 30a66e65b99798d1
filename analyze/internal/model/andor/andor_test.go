package andor_test

import (
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"

	"mpitrace/analyze/internal/model/andor"
)

// reference is a graph that answers by brute force.
type reference struct {
	needsAll []bool
	targets  [][]andor.Node
}

func randomGraph(random *rand.Rand) (*andor.Graph, reference) {
	size := 2 + random.Int32N(12)
	g, ref := &andor.Graph{}, reference{make([]bool, size), make([][]andor.Node, size)}
	for n := range size {
		for range random.IntN(4) {
			ref.targets[n] = append(ref.targets[n], (n+1+random.Int32N(size-1))%size)
		}
		if ref.needsAll[n] = random.IntN(3) > 0; ref.needsAll[n] {
			g.All(ref.targets[n]...)
		} else {
			g.Any(ref.targets[n]...)
		}
	}
	g.Solve()
	return g, ref
}

func (r reference) stuck() []bool {
	stuck := slices.Repeat([]bool{true}, len(r.targets))
	for range r.targets {
		for n, targets := range r.targets {
			if r.needsAll[n] {
				stuck[n] = slices.ContainsFunc(targets, func(to andor.Node) bool { return stuck[to] })
			} else {
				stuck[n] = !slices.ContainsFunc(targets, func(to andor.Node) bool { return !stuck[to] })
			}
		}
	}
	return stuck
}

const far = 1000

// distances returns the lengths of the shortest paths of one link or more, among some nodes.
func (r reference) distances(among []bool) [][]int {
	d := make([][]int, len(r.targets))
	for from, targets := range r.targets {
		d[from] = slices.Repeat([]int{far}, len(d))
		for _, to := range targets {
			if among[from] && among[to] {
				d[from][to] = 1
			}
		}
	}
	for via := range d {
		for from := range d {
			for to := range d {
				d[from][to] = min(d[from][to], d[from][via]+d[via][to])
			}
		}
	}
	return d
}

// knotsOf returns the sets of nodes on a cycle from which no other cycle can be reached.
func knotsOf(d [][]int) (knots [][]andor.Node) {
	for n := range d {
		var knot []andor.Node
		queued := false
		for other := range d {
			if d[n][other] < far && d[other][n] < far {
				knot = append(knot, andor.Node(other))
			} else if d[n][other] < far && d[other][other] < far {
				queued = true
			}
		}
		if !queued && knot != nil && int(knot[0]) == n {
			knots = append(knots, knot)
		}
	}
	return knots
}

func TestRandomGraphsAgreeWithBruteForce(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 1))
		g, ref := randomGraph(random)
		stuck, all := ref.stuck(), ref.distances(slices.Repeat([]bool{true}, g.Len()))
		ahead, behind := g.Ahead([]andor.Node{0}, nil), g.Behind([]andor.Node{0}, nil)
		for n := range andor.Node(g.Len()) {
			if g.Stuck(n) != stuck[n] || ahead[n] != (n == 0 || all[0][n] < far) || behind[n] != (n == 0 || all[n][0] < far) {
				t.Fatalf("seed %d: node %d of %v: stuck %t, ahead %t, behind %t", seed, n, ref, g.Stuck(n), ahead[n], behind[n])
			}
		}
		omitted := random.Int32N(int32(g.Len()))
		stuck[omitted] = false
		d, knots := ref.distances(stuck), g.Knots(func(n andor.Node) bool { return n != omitted })
		if slices.SortFunc(knots, slices.Compare); !reflect.DeepEqual(knots, knotsOf(d)) {
			t.Fatalf("seed %d: knots of %v without %d: %v, want %v", seed, ref, omitted, knots, knotsOf(d))
		}
		for _, knot := range knots {
			start := knot[random.IntN(len(knot))]
			cycle := g.Cycle(knot, start)
			for i, n := range cycle {
				if cycle[0] != start || len(cycle) != d[start][start] || d[n][cycle[(i+1)%len(cycle)]] != 1 {
					t.Fatalf("seed %d: %v is no shortest cycle through %d of %v", seed, cycle, start, ref)
				}
			}
		}
	}
}
