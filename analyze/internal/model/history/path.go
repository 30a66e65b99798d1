package history

import "slices"

// hop says that, up to a moment, the critical path to some rank ran on another. Paths share their tails.
type hop struct {
	rank   int32
	until  int64
	before *hop
}

// maxLegs bounds a path. A rank hops only once it has waited for that share of the run, so where
// waits are short and many, the path is a sample of the true one.
func maxLegs(ranks int) int64 { return int64(min(4096, max(16, 1<<20/max(ranks, 1)))) }

func (r *rank) hopTo(peer *rank, at int64) {
	before := peer.path
	for before != nil && before.until > at {
		before = before.before
	}
	r.path, r.unseen = &hop{peer.Rank, at, before}, 0
}

// criticalPath follows the hops back from the rank that ended last.
func (p *pass) criticalPath() []Leg {
	var last *rank
	for _, r := range p.present {
		if r.index > 0 && (last == nil || r.exit > last.exit) {
			last = r
		}
	}
	if last == nil {
		return nil
	}
	var legs []Leg
	for h := (&hop{last.Rank, last.exit, last.path}); h != nil; h = h.before {
		leg := Leg{h.rank, min(max(p.ranks[h.rank].ready, p.origin), h.until), h.until}
		if h.before != nil {
			leg.From = h.before.until
		}
		for _, held := range p.Held(Span{leg.From, leg.To}) {
			p.ranks[h.rank].Critical += held.To - held.From
		}
		if n := len(legs); n > 0 && legs[n-1].Rank == leg.Rank {
			legs[n-1].From = leg.From
		} else {
			legs = append(legs, leg)
		}
	}
	slices.Reverse(legs)
	return legs
}
