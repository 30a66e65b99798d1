package clock

import "mpitrace/trace"

const (
	maxEdges   = 1 << 16
	cachedEnds = 64
)

// Moment is a time of one host, on the common axis.
type Moment struct {
	Host int32
	At   int64
}

// bound says that cause, on one host, came before effect, on another.
type bound struct {
	cause, effect trace.Time
	slack         int64 // effect minus cause on the common axis; Unknown where there is no bound
	allowance     int64 // if positive, the true slack should be no more than this
}

// edge has the tightest bounds from one host to another.
type edge struct {
	pair
	bounds []bound // one for each span of the second host's clock
}

// Survey collects bounds on the clocks of a Set, in memory that does not grow with their number.
type Survey struct {
	set    *Set
	edges  []*edge
	byPair map[pair]*edge
	cache  []*edge      // cachedEnds for each host
	ready  []trace.Time // when MPI_Init returned on each host, or zero
	// Worst is the longest time by which an effect preceded its cause since the last Fit.
	Worst int64
}

// NewSurvey returns an empty survey of the clocks.
func NewSurvey(set *Set) *Survey {
	return &Survey{set: set, byPair: map[pair]*edge{}, cache: make([]*edge, cachedEnds*len(set.Clocks)), ready: make([]trace.Time, len(set.Clocks))}
}

// Before records that cause happened before effect. A positive allowance adds that effect was being
// waited for, so that it should have followed within that time. This places a clock that causality
// bounds tightly from one side only, as when one host is always the last to arrive.
func (s *Survey) Before(cause, effect Moment, allowance int64) {
	e := s.cache[int(effect.Host)*cachedEnds+int(cause.Host)&(cachedEnds-1)]
	if e == nil || e.from != cause.Host {
		if e = s.edge(pair{cause.Host, effect.Host}); e == nil {
			return
		}
	}
	to := &s.set.Clocks[e.to]
	kept := &e.bounds[to.span(trace.Time(effect.At-to.prior-to.knots[0]))]
	if slack := effect.At - cause.At; slack < kept.slack {
		kept.cause, kept.effect, kept.slack = s.set.Clocks[e.from].local(cause.At), to.local(effect.At), slack
	}
	s.Worst = max(s.Worst, cause.At-effect.At)
	if allowance > 0 && (kept.allowance == 0 || allowance < kept.allowance) {
		kept.allowance = allowance
	}
}

// Ready records a return from MPI_Init. Ranks meet in that call, so those moments lie close together.
// That proves nothing and moves no clock, but it limits the error of one that nothing else ties.
func (s *Survey) Ready(m Moment) { s.ready[m.Host] = s.set.Clocks[m.Host].local(m.At) }

// startUpError returns how far a host's clock may be from the first, going by MPI_Init alone.
func (s *Survey) startUpError(host int32) int64 {
	const spread, perDrift = 20_000_000, 10_000 // of the returns, and 100 ppm
	first, c := &s.set.Clocks[0], &s.set.Clocks[host]
	if s.ready[0] == 0 || s.ready[host] == 0 {
		return Unknown
	}
	apart := c.At(s.ready[host]) - first.At(s.ready[0])
	return min(max(apart, -apart)+spread+int64(c.host.To-c.host.From)/perDrift, Unknown)
}

// edge returns the edge between two hosts, or nil if there is no room for it.
func (s *Survey) edge(p pair) *edge {
	e := s.byPair[p]
	if e == nil {
		if len(s.edges) >= maxEdges+4*len(s.set.Clocks) {
			return nil
		}
		e = &edge{pair: p, bounds: make([]bound, len(s.set.Clocks[p.to].knots)-1)}
		for i := range e.bounds {
			e.bounds[i].slack = Unknown
		}
		s.byPair[p] = e
		s.edges = append(s.edges, e)
	}
	s.cache[int(p.to)*cachedEnds+int(p.from)%cachedEnds] = e
	return e
}

// measure brings the slacks of an edge up to date with the clocks. It returns the least of them, and
// the least error that an allowance leaves. A nil edge has no bounds.
func (s *Survey) measure(e *edge) (least, allowed int64) {
	least, allowed = Unknown, Unknown
	if e == nil {
		return least, allowed
	}
	for i := range e.bounds {
		if b := &e.bounds[i]; b.slack != Unknown {
			b.slack = s.set.Clocks[e.to].At(b.effect) - s.set.Clocks[e.from].At(b.cause)
			if least = min(least, b.slack); b.allowance > 0 {
				allowed = min(allowed, max(b.allowance, b.slack))
			}
		}
	}
	return least, allowed
}

// broken returns the longest time by which an effect precedes its cause among the bounds that are kept.
func (s *Survey) broken() int64 {
	var worst int64
	for _, e := range s.edges {
		least, _ := s.measure(e)
		worst = max(worst, -least)
	}
	return worst
}
