package clock

import (
	"container/heap"
	"slices"
)

const (
	// sharedWallError is how well two samples of one wall clock agree.
	sharedWallError = 20_000
	repairRounds    = 200
)

// Fit corrects the clocks so that they break no bound of the survey, and works out their errors.
//
//  1. A tree of the most tightly bound pairs of hosts is grown from the first host.
//  2. Each host is fitted to its parent. A wall clock that breaks no bound is left as it is.
//  3. Bounds outside the tree that are still broken push their effect's clock forward.
func (s *Survey) Fit() {
	clocks := s.set.Clocks
	if len(clocks) < 2 {
		return
	}
	for _, branch := range s.tree(s.width) {
		if branch.from != branch.to {
			s.fitToParent(branch.pair)
		}
	}
	s.repair()
	s.set.pairs = map[pair]int64{}
	for _, e := range s.edges {
		s.set.pairs[pair{min(e.from, e.to), max(e.from, e.to)}] = s.pairError(e.pair)
	}
	for _, branch := range s.tree(s.pairError) {
		clocks[branch.to].err = branch.distance
	}
	s.Worst = 0
}

// width is the room that the bounds leave between two hosts, wherever their clocks are now.
func (s *Survey) width(p pair) int64 {
	forth, back := s.byPair[p], s.byPair[pair{p.to, p.from}]
	room := min(s.measure(forth)+s.measure(back), Unknown)
	for _, e := range []*edge{forth, back} {
		if e != nil && e.allowance > 0 {
			room = min(room, e.allowance)
		}
	}
	// Drift makes the room negative. It says as much about how ill the pair is known.
	return max(room, -room)
}

// pairError is how far the two hosts' clocks could be from where they are now.
func (s *Survey) pairError(p pair) int64 {
	forth, back := s.byPair[p], s.byPair[pair{p.to, p.from}]
	ahead, behind := s.measure(forth), s.measure(back)
	err := max(ahead, behind, -ahead, -behind)
	for _, e := range []*edge{forth, back} {
		if e != nil && e.allowance > 0 {
			err = min(err, max(e.prompt.slack, e.allowance))
		}
	}
	a, b := &s.set.Clocks[p.from], &s.set.Clocks[p.to]
	if a.host.Boot != "" && a.host.Boot == b.host.Boot && !a.moved && !b.moved {
		err = min(err, sharedWallError)
	}
	return err
}

// branch joins a host to its parent. A root is its own parent.
type branch struct {
	pair
	distance int64 // from the first host
}

// tree returns the shortest paths from the first host, parents before their children. Hosts that
// no path reaches get roots of their own, at an Unknown distance.
func (s *Survey) tree(length func(pair) int64) []branch {
	neighbours := make([][]int32, len(s.set.Clocks))
	for _, e := range s.edges {
		neighbours[e.from] = append(neighbours[e.from], e.to)
		if s.byPair[pair{e.to, e.from}] == nil {
			neighbours[e.to] = append(neighbours[e.to], e.from)
		}
	}
	var tree []branch
	reached := make([]bool, len(neighbours))
	for root := range int32(len(neighbours)) {
		next := &frontier{{pair{root, root}, min(int64(root), 1) * Unknown}}
		for next.Len() > 0 {
			b, _ := heap.Pop(next).(branch)
			if reached[b.to] {
				continue
			}
			reached[b.to] = true
			tree = append(tree, b)
			for _, n := range neighbours[b.to] {
				if p := (pair{b.to, n}); !reached[n] {
					heap.Push(next, branch{p, min(b.distance+length(p), Unknown)})
				}
			}
		}
	}
	return tree
}

type frontier []branch

func (f *frontier) Len() int           { return len(*f) }
func (f *frontier) Less(i, j int) bool { return (*f)[i].distance < (*f)[j].distance }
func (f *frontier) Swap(i, j int)      { (*f)[i], (*f)[j] = (*f)[j], (*f)[i] }
func (f *frontier) Push(b any)         { *f = append(*f, b.(branch)) }
func (f *frontier) Pop() any {
	last := (*f)[len(*f)-1]
	*f = (*f)[:len(*f)-1]
	return last
}

// fitToParent sets the knots of host p.to from its bounds with host p.from.
func (s *Survey) fitToParent(p pair) {
	parent, child := &s.set.Clocks[p.from], &s.set.Clocks[p.to]
	// A bound on the child's correction, at a time of the child that is counted in knots.
	limitOf := func(b bound, inbound bool, allowance int64) limit {
		theirs, own := b.effect, b.cause
		if inbound {
			theirs, own = own, theirs
		}
		at := float64(own-child.host.From) / float64(int64(1)<<child.shift)
		return limit{at, float64(parent.At(theirs) - int64(own) - child.prior), inbound, float64(allowance)}
	}
	var limits []limit
	for _, e := range []*edge{s.byPair[p], s.byPair[pair{p.to, p.from}]} {
		if e == nil {
			continue
		}
		for _, b := range e.bounds {
			if b.slack != Unknown {
				limits = append(limits, limitOf(b, e.to == p.to, 0))
			}
		}
		if e.allowance > 0 {
			limits = append(limits, limitOf(e.prompt, e.to == p.to, e.allowance))
		}
	}
	clear(child.knots)
	if floor, ceiling := room(limits, 0); floor > 0 || ceiling < 0 {
		fitKnots(child.knots, limits, maxDrift*float64(int64(1)<<child.shift))
	}
	child.moved = slices.ContainsFunc(child.knots, func(k int64) bool { return k != 0 })
}

// repair pushes clocks forward until no bound is broken, or until it is plain that none would do.
func (s *Survey) repair() {
	for range repairRounds {
		broken := false
		for _, e := range s.edges {
			if s.measure(e) >= 0 {
				continue
			}
			broken = true
			from, to := &s.set.Clocks[e.from], &s.set.Clocks[e.to]
			for _, b := range e.bounds {
				if lack := from.At(b.cause) - to.At(b.effect); b.slack != Unknown && lack > 0 {
					i := to.span(b.effect)
					to.knots[i] += lack
					to.knots[i+1] += lack
					to.moved = true
				}
			}
		}
		if !broken {
			return
		}
	}
}
