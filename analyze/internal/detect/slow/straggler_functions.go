package slow

import (
	"cmp"
	"slices"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
)

// lateFunctions is where samples show a late rank to spend more than its peers. It is empty where
// they are too few to tell.
type lateFunctions struct {
	rank   int32
	excess []model.Excess
	// beforeCall says that the first was seen in the code that caused most waiting.
	beforeCall bool
	whenLast   bool // only the steps in which the rank was late are compared
}

func (im *imbalance) mostDelaying() workload {
	return slices.MaxFunc(im.slow, func(a, b workload) int { return cmp.Compare(a.delayed, b.delayed) })
}

// slowerFunctions looks first in the code that caused most waiting, and then in the whole run.
func (im *imbalance) slowerFunctions(codes []slowCode, others []int32) lateFunctions {
	l, code := lateFunctions{rank: codes[0].worst}, im.m.History.Codes[codes[0].index]
	if code.Inside || len(im.m.Job.Rank(l.rank).Samples) == 0 {
		return l
	}
	if !im.m.HistoryCut {
		l.excess = im.m.ExcessBefore(l.rank, others, code.Func, code.Site)
	}
	if l.beforeCall = len(l.excess) > 0; !l.beforeCall || len(codes) > 1 {
		for _, e := range im.m.Excess(l.rank, others) {
			if !slices.ContainsFunc(l.excess, func(known model.Excess) bool { return known.Function == e.Function }) {
				l.excess = append(l.excess, e)
			}
		}
	}
	return l
}

// unevenFunctions holds the rank that a code made late most against the one that waited most.
func (im *imbalance) unevenFunctions(c slowCode) lateFunctions {
	l, code := lateFunctions{rank: c.worst, beforeCall: true, whenLast: true}, im.m.History.Codes[c.index]
	others := slices.DeleteFunc(im.workloads(), func(w workload) bool { return w.Rank == l.rank })
	if !code.Inside && len(others) > 0 && len(im.m.Job.Rank(l.rank).Samples) > 0 {
		peer := slices.MaxFunc(others, func(a, b workload) int { return cmp.Compare(a.waiting, b.waiting) })
		l.excess = im.m.ExcessWhenLonger(l.rank, peer.Rank, code.Func, code.Site)
	}
	return l
}

// within reads "smooth (grid.c:40), in the code before MPI_Barrier at main (app.c:9)".
func (l lateFunctions) within(c slowCode) report.Statement {
	if len(l.excess) == 0 || !l.beforeCall {
		return report.Say("%s", report.Code(c.Cause))
	}
	f := &l.excess[0].FunctionTime
	name := f.Statement()
	if user := f.Frames.User(); user != nil && user.Line > 0 && f.Frames[0].Owner == frames.Runtime {
		name = report.Say("%s", user.Value()) // what the C library does for that line is left to the evidence
	}
	return report.Say("%s, in %s", withCallers(name, f.Frames, 1), report.Code(c.Cause))
}

// withCallers adds the user's callers of a function, since a small helper says little by itself.
func withCallers(s report.Statement, stack frames.Stack, most int) report.Statement {
	user := stack.User()
	if user == nil {
		return s
	}
	for outer := stack[slices.Index(stack, user)+1:]; most > 0; most-- {
		caller := outer.User()
		if caller == nil || caller.Function == "" {
			break
		}
		s, outer = report.Say("%s under %s", s, caller.Value()), outer[slices.Index(outer, caller)+1:]
	}
	return s
}

// addTo puts the functions first among a finding's evidence, and gives it the user's line.
func (l lateFunctions) addTo(f *report.Finding) {
	const mostFunctions, mostCallers = 3, 2
	var lines []report.Statement
	for _, e := range l.excess[:min(len(l.excess), mostFunctions)] {
		theirs, usual := report.ContrastSeconds(e.Time.Seconds(), e.Peers.Seconds())
		line := report.Say("%s spent %s in %s, and its peers %s (%s)", report.Ranks{l.rank}, theirs,
			withCallers(e.Statement(), e.Frames, mostCallers), usual, report.Count(e.Count, "sample"))
		if l.whenLast {
			line = report.Say("in the steps in which it was late, %s", line)
		}
		lines = append(lines, line)
	}
	if f.Evidence = append(lines, f.Evidence...); len(lines) > 0 {
		detect.SetUserSite(f, l.excess[0].Frames)
	}
	var all, computing float64
	for _, e := range l.excess {
		all, computing = all+e.Over().Seconds(), computing+max(e.Over()-e.Held, 0).Seconds()
	}
	f.Computes = computing > all/2
}
