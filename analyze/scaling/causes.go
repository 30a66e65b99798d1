package scaling

import (
	"slices"
	"strings"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
)

// describe names a part that does not scale, and narrows its cause down.
func (s *series) describe(key part, seconds []float64, lost float64) Limit {
	l := Limit{Cause: key.cause, Call: key.call, Site: key.site, Function: key.function, Seconds: seconds, Lost: lost}
	precise := true
	switch {
	case key.cause == Imbalance:
		s.describeWaiting(&l)
	case key.call != "":
		l.Name = report.Cause{Call: key.call, Site: key.site, Inside: true}.Code()
	case key.function != "":
		precise = s.describeFunction(&l, key.library)
	case key == polling:
		l.Name = "polling for messages"
	case s.sampled():
		l.Name = "other code outside MPI"
	default:
		l.Name = "the code outside MPI"
	}
	if precise && l.Cause == MoreWork && s.mode == Strong && s.isUndivided(seconds[0], seconds[len(seconds)-1]) {
		l.Cause = Replicated
	}
	return l
}

// isUndivided reports whether a time stays about the same. One that grows is more work.
func (s *series) isUndivided(first, last float64) bool {
	return last >= first*max(threshold.Undivided, (1+s.shrink(s.top))/2) && last*threshold.Undivided <= first
}

// describeFunction reports whether the function has samples enough to tell that its time stays the same.
func (s *series) describeFunction(l *Limit, library string) bool {
	w := &s.top.median.Whole
	f := w.Profile[slices.IndexFunc(w.Profile, func(f report.FunctionTime) bool { return f.Function == l.Function && f.Library == library })]
	l.Name, l.Site = nameOf(f), f.Site
	if min(f.OffCPU, w.Time.IO) >= f.Seconds/2 {
		l.Cause = IO
	}
	return f.Samples >= threshold.LeastSamples
}

// nameOf reads "smooth (grid.c:40)" or "dgemm_ in OpenBLAS, from solve (app.c:7)".
func nameOf(f report.FunctionTime) string {
	switch {
	case strings.HasPrefix(f.Site, f.Function+" ("):
		return f.Site
	case strings.Contains(f.Site, "+0x"): // an address, which tells no more than the name
		return f.Name()
	}
	return f.Name() + ", from " + f.Site
}

// causeOf returns the waiting that a limit's code caused at a point, and how long its worst rank held up each other one.
func causeOf(p *Point, l *Limit) (code report.CodeTime, held float64) {
	codes := p.median.Whole.Codes
	if i := slices.IndexFunc(codes, func(c report.CodeTime) bool { return !c.Inside && c.Call == l.Call && c.Site == l.Site }); i >= 0 && p.Ranks > 1 {
		return codes[i], codes[i].Seconds / float64(p.Ranks-1)
	}
	return code, 0
}

// describeWaiting tells a serial part from uneven work. It is one rank's, and either its function
// runs nowhere else, or it holds the others up as long with few ranks as with many.
func (s *series) describeWaiting(l *Limit) {
	code, held := causeOf(s.top, l)
	first := s.points[slices.IndexFunc(s.points, func(p *Point) bool { return p.Ranks > 1 })]
	_, heldAtFirst := causeOf(first, l)
	alone := held > 0 && first != s.top && s.mode == Strong && s.isUndivided(heldAtFirst, held)
	l.Name = report.Cause{Call: l.Call, Site: l.Site}.Code()
	if e := code.Excess; e != nil {
		l.Function, l.Name = e.Function, e.Name+" before "+report.Cause{Call: l.Call, Site: l.Site, Inside: true}.Code()
		alone = e.Seconds >= threshold.OneRankShare*(e.Seconds+e.Peers)
	}
	if alone && code.Seconds >= threshold.OneRankShare*code.Total {
		l.Cause, l.rank = Serial, code.Rank
	}
}
