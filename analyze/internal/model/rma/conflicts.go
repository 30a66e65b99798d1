package rma

import (
	"cmp"
	"slices"

	"mpitrace/trace"
)

// These bound the work. What lies beyond them is not looked at.
const (
	mostPieces      = 1 << 17 // of one window on one target
	mostRepeats     = 1 << 12
	mostSteps       = 1 << 26 // pieces and comparisons, in all
	mostStepsAtOnce = 1 << 22
	mostConflicts   = 1 << 10
)

// Reason says why two accesses to the same bytes don't go together.
type Reason uint8

// The reasons.
const (
	NotAtomic      Reason = iota + 1 // one writes, and one is a put or a get
	OtherType                        // both are atomic, on different predefined datatypes
	Misaligned                       // both are atomic, on elements that overlap in part
	OtherOperation                   // both are atomic, with different operations
)

// Side is an access with its origin.
type Side struct {
	*trace.Access
	Origin int32
	// exposure counts the target's posts up to the one that the access came under, or is zero.
	exposure int
}

// Conflict is two accesses that nothing orders, and some bytes of the target that both touch.
type Conflict struct {
	A, B   Side
	Bytes  trace.Region
	Reason Reason
}

type piece struct {
	start, end int64
	side       *Side
}

type search struct {
	*Job
	found []Conflict
	seen  map[[2]place]bool
	steps int
	// exclusive has the windows that some rank has locked exclusively.
	exclusive map[trace.CommID]bool
	// signals has the passive writes to a rank's memory, by the target and the collective that they follow.
	signals map[signal][]*trace.Access
}

type place struct {
	site   trace.SiteID
	origin int32
}

type signal struct {
	target int32
	after  trace.Passage
}

// Conflicts has one for each pair of sites and origins.
func (j *Job) Conflicts() []Conflict {
	s := search{Job: j, seen: map[[2]place]bool{}, exclusive: map[trace.CommID]bool{}, signals: map[signal][]*trace.Access{}}
	var targets []exposed
	sides := map[exposed][]Side{}
	for _, r := range j.ranks {
		for _, use := range r.Windows {
			for i := range use.Accesses {
				a := &use.Accesses[i]
				target := exposed{a.Call.Comm, a.Call.Peer}
				if sides[target] == nil {
					targets = append(targets, target)
				}
				sides[target] = append(sides[target], Side{Access: a, Origin: r.Rank})
				if key := (signal{a.Call.Peer, a.Outlasts}); passive(a) && Writes(a) && a.Call.Peer != r.Rank && len(s.signals[key]) < 2 {
					s.signals[key] = append(s.signals[key], a)
				}
			}
		}
	}
	if len(targets) > 0 {
		s.findExclusiveLocks()
	}
	for _, target := range targets {
		if w, known := j.targetOf(sides[target][0].Call); known && s.steps < mostSteps {
			s.sweep(piecesOf(w, sides[target]))
		}
	}
	return s.found
}

func (s *search) findExclusiveLocks() {
	for _, r := range s.ranks {
		for _, use := range r.Ledger.Comms {
			if slices.ContainsFunc(use.Calls, func(c trace.CallCount) bool { return c.Last != nil && c.Last.Op == "exclusive" }) {
				s.exclusive[use.ID] = true
			}
		}
	}
}

// piecesOf returns the runs of bytes of accesses to a window, by their start.
func piecesOf(w window, sides []Side) (pieces []piece) {
	if !slices.ContainsFunc(sides, func(s Side) bool { return Writes(s.Access) }) {
		return nil
	}
	for i := range sides {
		side := &sides[i]
		side.exposure = exposureOf(w, side)
		repeats := min(side.Repeats, mostRepeats, int64(mostPieces/len(sides)/max(len(side.Runs), 1)+2))
		if side.Stride == 0 {
			repeats = min(repeats, 2)
		}
		for n := int64(0); n < repeats && len(pieces) < mostPieces; n++ {
			at := (side.Disp + n*side.Stride) * w.Unit
			for _, run := range side.Runs {
				pieces = append(pieces, piece{at + run.Start, at + run.Start + run.Size, side})
			}
		}
	}
	slices.SortStableFunc(pieces, func(a, b piece) int { return cmp.Compare(a.start, b.start) })
	return pieces
}

// exposureOf pairs an origin's nth start toward a target with that target's nth post toward it.
func exposureOf(w window, side *Side) int {
	var posts uint64
	for i := 0; side.Mode == trace.UnderStart && i < len(w.Posts); i++ {
		if w.Posts[i].Index(side.Origin) >= 0 {
			if posts++; posts == side.Epoch {
				return i + 1
			}
		}
	}
	return 0
}

func (s *search) sweep(pieces []piece) {
	s.steps += len(pieces)
	limit := s.steps + mostStepsAtOnce
	for i, a := range pieces {
		for _, b := range pieces[i+1:] {
			if s.steps++; b.start >= a.end || s.steps > limit || len(s.found) == mostConflicts {
				break
			}
			if s.concurrent(a.side, b.side) {
				s.judge(a, b)
			}
		}
	}
}

func (s *search) judge(a, b piece) {
	reason := clash(a, b)
	if reason == 0 {
		return
	}
	c := Conflict{*a.side, *b.side, trace.Region{Start: b.start, Size: min(a.end, b.end) - b.start}, reason}
	if cmp.Or(cmp.Compare(c.A.Origin, c.B.Origin), cmp.Compare(c.A.Issued, c.B.Issued)) > 0 {
		c.A, c.B = c.B, c.A
	}
	if key := [2]place{{c.A.Call.Site, c.A.Origin}, {c.B.Call.Site, c.B.Origin}}; !s.seen[key] {
		s.seen[key], s.found = true, append(s.found, c)
	}
}
