// Package clock puts the hosts of a job on one time axis.
//
// Each host's clock starts out placed by its wall clock. A Survey then collects what causality
// proves (a message arrives after it was sent; nobody leaves a barrier before all have entered), and
// Fit moves the clocks that break it. A host's own clock never steps, so a step of its wall clock
// does no harm, and a correction is continuous: linear between evenly spaced knots.
package clock

import (
	"math"

	"mpitrace/trace"
)

// Unknown is the error of a clock that nothing ties to the others.
const Unknown = math.MaxInt64 / 4

// Host is what is known of a host's clock before any call is read.
type Host struct {
	From, To trace.Time // of the job on this host
	Wall     int64      // its wall clock at From
	Boot     string     // equal for hosts that share a kernel, and so a wall clock
}

// Clock maps one host's times to nanoseconds on the common axis.
type Clock struct {
	host    Host
	prior   int64   // the offset that the wall clock gives
	shift   uint    // knots are 1<<shift apart, from host.From on
	perKnot float64 // the inverse of that
	knots   []int64 // corrections to prior
	moved   bool    // some knot is not zero
	err     int64   // bound on the distance from the first host's clock
}

// Set is the clocks of a job's hosts.
type Set struct {
	Clocks []Clock
	wall   int64 // the wall time of zero on the common axis
	pairs  map[pair]int64
}

// pair is two hosts.
type pair struct{ from, to int32 }

// New places each host by its wall clock. The first host is the reference.
func New(hosts []Host) *Set {
	s := &Set{Clocks: make([]Clock, len(hosts))}
	spans := spansFor(len(hosts))
	for i, h := range hosts {
		c := Clock{host: h, prior: h.Wall - hosts[0].Wall - int64(h.From), shift: 20, err: Unknown}
		for c.shift < 56 && int64(h.To-h.From)>>c.shift >= spans {
			c.shift++
		}
		c.perKnot = 1 / float64(int64(1)<<c.shift)
		c.knots = make([]int64, min(max(int64(h.To-h.From), 0)>>c.shift, spans)+2)
		s.Clocks[i] = c
	}
	if len(hosts) > 0 {
		s.wall, s.Clocks[0].err = hosts[0].Wall, 0
	}
	return s
}

// spansFor trades the detail of each correction against the memory of a survey.
func spansFor(hosts int) int64 { return int64(min(64, max(4, 4096/max(hosts, 1)))) }

// At returns a time of the host on the common axis.
func (c *Clock) At(t trace.Time) int64 {
	if !c.moved {
		return int64(t) + c.prior
	}
	return int64(t) + c.prior + c.correction(t)
}

// local is the inverse of At. A correction changes so slowly that a few rounds find it.
func (c *Clock) local(at int64) trace.Time {
	t := trace.Time(at - c.prior - c.knots[0])
	for range 8 {
		miss := c.At(t) - at
		if miss == 0 {
			break
		}
		t -= trace.Time(miss)
	}
	return t
}

// Piece is a Clock between two knots, where it is a plain line.
type Piece struct {
	From, To trace.Time
	offset   int64
	slope    float64
}

// Piece returns the piece of the clock that is nearest to a time.
func (c *Clock) Piece(t trace.Time) Piece {
	if !c.moved {
		return Piece{To: math.MaxInt64, offset: c.prior}
	}
	i := c.span(t)
	from := c.host.From + trace.Time(i)<<c.shift
	return Piece{from, from + 1<<c.shift, c.prior + c.knots[i], float64(c.knots[i+1]-c.knots[i]) * c.perKnot}
}

// At is that of the Clock, for a time within the piece.
func (p *Piece) At(t trace.Time) int64 { return int64(t) + p.offset + int64(float64(t-p.From)*p.slope) }

func (c *Clock) correction(t trace.Time) int64 {
	i, late := c.between(t)
	return c.knots[i] + int64(float64(c.knots[i+1]-c.knots[i])*late)
}

// between returns the knot before t, and how far t is on the way to the next, from 0 to 1.
func (c *Clock) between(t trace.Time) (int, float64) {
	i := c.span(t)
	return i, float64(min(max(int64(t-c.host.From)-int64(i)<<c.shift, 0), 1<<c.shift)) * c.perKnot
}

// span returns the index of the knot before t.
func (c *Clock) span(t trace.Time) int {
	return int(min(max(int64(t-c.host.From)>>c.shift, 0), int64(len(c.knots)-2)))
}

// Origin returns the moment at which the job began, on the common axis and by the wall clock.
func (s *Set) Origin() (axis, wall int64) {
	for i := range s.Clocks {
		c := &s.Clocks[i]
		axis = min(axis, c.At(c.host.From))
	}
	return axis, s.wall + axis
}

// Error bounds how far apart the clocks of two hosts may be where their messages tie them most tightly.
// At other times, a drift too small to break a bound can add about the latency of a message.
func (s *Set) Error(a, b int32) int64 {
	if a == b {
		return 0
	}
	through := min(s.Clocks[a].err+s.Clocks[b].err, Unknown)
	if direct, ok := s.pairs[pair{min(a, b), max(a, b)}]; ok {
		return min(direct, through)
	}
	return through
}

// Exceeds reports whether a time between two hosts is longer than their clocks' error.
func (s *Set) Exceeds(d int64, a, b int32) bool {
	return a == b || d > s.Clocks[a].err+s.Clocks[b].err || len(s.Clocks) > 2 && d > s.Error(a, b)
}

// WorstError bounds Error for all pairs of hosts.
func (s *Set) WorstError() int64 {
	var first, second int64
	for i := range s.Clocks {
		e := s.Clocks[i].err
		first, second = max(first, e), max(second, min(first, e))
	}
	return min(first+second, Unknown)
}
