package history

import (
	"slices"
	"time"

	"mpitrace/trace"
)

// A wait shows only where the history has both partners, and else would pass for transfer. So no
// figure counts a call that returned while any rank's calls are missing, or can't be matched.
// Nor does one count time in which a rank was suspended, which is no one's fault.

// Span is a stretch of time.
type Span struct{ From, To int64 }

// unheld reports whether a moment is in such a stretch. A walk passes over no call.
func (p *pass) unheld(at int64) bool {
	for i := len(p.Gaps) - 1; i >= 0 && p.Gaps[i].To > at; i-- {
		if p.Gaps[i].From < at {
			return p.visit == nil
		}
	}
	return p.drifting > 0 && p.visit == nil
}

// clipToHeld leaves out the part of the head, and of the work before it, that precedes the end of a gap.
// A walk leaves out only suspensions.
func (p *pass) clipToHeld(r *rank, w *wait) {
	gaps := p.Gaps
	if p.visit != nil {
		gaps = p.suspensions
	}
	for _, gap := range slices.Backward(gaps) {
		if gap.To <= r.exit {
			r.left, r.enter = max(r.left, gap.To), max(r.enter, gap.To)
			w.from, w.until = max(w.from, gap.To), max(w.until, gap.To)
			return
		}
	}
}

// heldSince returns the end of the last gap before a moment.
func (p *pass) heldSince(at int64) int64 {
	for _, gap := range slices.Backward(p.Gaps) {
		if gap.To <= at {
			return gap.To
		}
	}
	return longAgo
}

// addSuspensions is called before there is any other gap.
func (p *pass) addSuspensions() {
	for i, h := range p.job.Hosts {
		for _, s := range h.Suspensions {
			p.addGap(Span{p.Clocks.Clocks[i].At(s.From), p.Clocks.Clocks[i].At(s.To)})
		}
	}
	for _, gap := range p.Gaps {
		p.Suspended += gap.To - gap.From
	}
	p.suspensions, p.SuspendedIn = slices.Clone(p.Gaps), map[RankCall]time.Duration{}
}

// noteSuspended sums the parts of the head that lie in suspensions, and reports whether it ends in one.
func (p *pass) noteSuspended(r *rank) (endsInOne bool) {
	p.step.Suspensions = p.step.Suspensions[:0]
	for _, s := range p.suspensions {
		from, to := max(s.From, r.enter), min(s.To, r.exit)
		if call := r.head.Call; from < to && !call.Folded {
			p.SuspendedIn[RankCall{r.Rank, call.Func, call.Site}] += time.Duration(to - from)
			p.step.Suspensions = append(p.step.Suspensions, Span{from - p.origin, to - p.origin})
		}
		endsInOne = endsInOne || s.From < r.exit && r.exit < s.To
	}
	return endsInOne
}

// addLoss notes a stretch of which calls are missing.
func (p *pass) addLoss(gap Span) {
	p.Cut = p.Cut || gap.To > gap.From
	p.addGap(gap)
}

// noteGap is called before crossGap.
func (p *pass) noteGap(r *rank, gap *trace.Gap) {
	from, to := r.clock.At(gap.From), r.clock.At(gap.To)
	p.endDrift(r, from)
	p.addLoss(Span{from, to})
	if !gap.Synchronised {
		p.drifting++
		r.adriftSince = to
	}
}

// endDrift closes the stretch, if any, in which a rank's calls could not be matched.
func (p *pass) endDrift(r *rank, at int64) {
	if r.adrift {
		p.drifting--
		p.addLoss(Span{r.adriftSince, at})
	}
}

func (p *pass) addGap(gap Span) {
	if gap.To <= gap.From {
		return
	}
	end := len(p.Gaps)
	for end > 0 && p.Gaps[end-1].From > gap.To {
		end--
	}
	first := end
	for ; first > 0 && p.Gaps[first-1].To >= gap.From; first-- {
		gap = Span{min(gap.From, p.Gaps[first-1].From), max(gap.To, p.Gaps[first-1].To)}
	}
	p.Gaps = slices.Replace(p.Gaps, first, end, gap)
}

// Held returns the parts of a span that lie in no gap.
func (r *Result) Held(whole Span) []Span {
	var held []Span
	first, _ := slices.BinarySearchFunc(r.Gaps, whole.From, func(gap Span, at int64) int { return int(max(min(gap.To-at, 1), -1)) })
	for _, gap := range r.Gaps[first:] {
		if gap.From >= whole.To {
			break
		}
		if gap.From > whole.From {
			held = append(held, Span{whole.From, gap.From})
		}
		whole.From = gap.To
	}
	if whole.To > whole.From {
		held = append(held, whole)
	}
	return held
}
