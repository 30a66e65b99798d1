package clock

import (
	"container/heap"
	"slices"

	"mpitrace/trace"
)

const (
	// sharedWallError is how well two samples of one wall clock agree.
	sharedWallError = 20_000
	// allowanceWidth ranks a pair that only an allowance ties together.
	allowanceWidth = 1_000_000
	repairRounds   = 200
)

// Fit corrects the clocks if they break a bound of the survey, and works out their errors.
//
//  1. The hosts are put in order, from the first on, along the most tightly bound pairs.
//  2. Each is fitted to its bounds with all those before it.
//  3. Bounds that are still broken push the knots around them apart.
func (s *Survey) Fit() {
	clocks := s.set.Clocks
	if s.broken() > 0 {
		edges := make([][]*edge, len(clocks))
		for _, e := range s.edges {
			edges[e.from], edges[e.to] = append(edges[e.from], e), append(edges[e.to], e)
		}
		placed := make([]bool, len(clocks))
		for _, branch := range s.tree(s.width) {
			s.place(branch.to, edges[branch.to], placed)
			placed[branch.to] = true
		}
		s.repair()
	}
	s.set.pairs = map[pair]int64{}
	for _, e := range s.edges {
		s.set.pairs[pair{min(e.from, e.to), max(e.from, e.to)}] = s.pairError(e.pair)
	}
	for _, branch := range s.tree(s.pairError) {
		if clocks[branch.to].err = branch.distance; branch.distance >= Unknown {
			clocks[branch.to].err = s.startUpError(branch.to)
		}
	}
	s.Worst = 0
}

// width is the room that the bounds leave between two hosts, wherever their clocks are now.
func (s *Survey) width(p pair) int64 {
	forth, back := s.byPair[p], s.byPair[pair{p.to, p.from}]
	ahead, _ := s.measure(forth)
	behind, _ := s.measure(back)
	// Drift makes the room negative. Its size then says as much about how well the pair is known.
	room := min(max(ahead+behind, -ahead-behind), Unknown)
	for _, e := range []*edge{forth, back} {
		if e != nil && slices.ContainsFunc(e.bounds, func(b bound) bool { return b.allowance > 0 }) {
			room = min(room, allowanceWidth)
		}
	}
	return room
}

// pairError is how far the two hosts' clocks could be from where they are now.
func (s *Survey) pairError(p pair) int64 {
	ahead, allowedAhead := s.measure(s.byPair[p])
	behind, allowedBehind := s.measure(s.byPair[pair{p.to, p.from}])
	err := max(min(max(ahead, behind), allowedAhead, allowedBehind), -ahead, -behind)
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

// place sets the knots of a host from its bounds with the hosts that are placed.
func (s *Survey) place(host int32, edges []*edge, placed []bool) {
	c := &s.set.Clocks[host]
	var limits []limit
	for _, e := range edges {
		inbound, other := e.to == host, e.from+e.to-host
		for _, b := range e.bounds {
			if b.slack == Unknown || !placed[other] {
				continue
			}
			theirs, own := b.effect, b.cause
			if inbound {
				theirs, own = own, theirs
			}
			limits = append(limits, limit{
				at:    float64(own-c.host.From) / float64(int64(1)<<c.shift),
				value: float64(s.set.Clocks[other].At(theirs) - int64(own) - c.prior),
				floor: inbound, near: b.allowance > 0,
			})
		}
	}
	clear(c.knots)
	floor, ceiling := room(limits, 0)
	if floor > 0 || ceiling < 0 || slices.ContainsFunc(limits, func(l limit) bool { return l.near }) {
		fitKnots(c.knots, limits, maxDrift*float64(int64(1)<<c.shift))
	}
	c.moved = slices.ContainsFunc(c.knots, func(k int64) bool { return k != 0 })
}

// repair meets each broken bound by the least move of the four knots around it, again and again.
// That comes to rest if any clocks meet all bounds, and otherwise stays near a compromise.
func (s *Survey) repair() {
	for round := 0; round < repairRounds && s.broken() > 0; round++ {
		for _, e := range s.edges {
			from, to := &s.set.Clocks[e.from], &s.set.Clocks[e.to]
			for _, b := range e.bounds {
				if b.slack >= 0 {
					continue
				}
				if lack := from.At(b.cause) - to.At(b.effect); lack > 0 {
					push := float64(lack)*0.75 + 16 // each side takes more than half, so that it ends
					to.push(b.effect, push)
					from.push(b.cause, -push)
				}
			}
		}
	}
}

// push changes the correction at a time.
func (c *Clock) push(t trace.Time, by float64) {
	i, late := c.between(t)
	by /= late*late + (1-late)*(1-late)
	c.knots[i] += int64(by * (1 - late))
	c.knots[i+1] += int64(by * late)
	c.moved = true
}
