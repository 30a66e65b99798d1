package scaling

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"mpitrace/analyze/compare"
	"mpitrace/analyze/internal/model/facts"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
)

// Runs judges a series. It fails unless some program among the runs has two numbers of ranks or more.
func Runs(all []*compare.Run, mode Mode) (*Result, error) {
	r := &Result{Schema: report.Schema, Verdict: Unclear, Limits: []Limit{}, Notes: []string{}}
	runs, err := r.pickProgram(all)
	if err != nil {
		return nil, err
	}
	counts := byRanks(runs)
	for _, ranks := range slices.Sorted(maps.Keys(counts)) {
		r.addPoint(counts[ranks])
	}
	sound := slices.DeleteFunc(slices.Clone(r.Points), func(p *Point) bool { return p.LeftOut != "" })
	if len(sound) < 2 {
		r.Summary = fmt.Sprintf("how %s scales can't be told, which takes sound runs at two numbers of ranks: %s", r.Program, r.flaws())
	} else {
		r.judge(sound, mode)
	}
	if changes := compare.OtherChanges(runs); len(changes) > 0 {
		r.notef("the runs differ in more than their number of ranks: %s", words.List(changes))
	}
	for _, run := range runs {
		r.Notes = append(r.Notes, run.Notes...)
	}
	r.Findings, r.Notes = report.Arrange(append(errorsOf(runs), r.Findings...)), facts.Distinct(r.Notes)
	return r, nil
}

func (r *Result) notef(format string, args ...any) {
	r.Notes = append(r.Notes, fmt.Sprintf(format, args...))
}

func (r *Result) flaws() string {
	var flaws []string
	for _, p := range r.Points {
		if p.LeftOut != "" {
			flaws = append(flaws, fmt.Sprintf("%s (%s)", words.Count(p.Ranks, "rank"), p.LeftOut))
		}
	}
	return "left out " + words.List(flaws)
}

// errorsOf passes on what ended a run, since a program that hangs at 64 ranks does not scale to them.
func errorsOf(runs []*run) (findings []report.Finding) {
	for _, run := range runs {
		if run.Whole.Error != nil {
			f := *run.Whole.Error
			f.Summary = report.Say("in %s (%s): %s", run.Name, report.Count(run.Ranks, "rank"), f.Summary)
			f.Advice = append([]report.Statement{run.AnalyzeCommand().With(report.Text("has the whole report"))}, f.Advice...)
			findings = append(findings, f)
		}
	}
	return findings
}

// series is the points that are judged, of which there are two or more.
type series struct {
	points    []*Point
	base, top *Point
	mode      Mode
}

// shrink is the share of the base's time that a point would take with perfect scaling.
func (s *series) shrink(p *Point) float64 {
	if s.mode == Weak {
		return 1
	}
	return float64(s.base.Ranks) / float64(p.Ranks)
}

func (s *series) lost(p *Point) float64 { return p.Seconds - s.shrink(p)*s.base.Seconds }

func (r *Result) judge(points []*Point, mode Mode) {
	s := &series{points: points, base: points[0], top: points[len(points)-1]}
	s.mode, r.ModeReason = s.pickMode(mode)
	worth := s.base
	for _, p := range points {
		p.Figures = s.figures(p)
		if p.Efficiency >= WorthPaying && (s.mode == Weak || p.Seconds < worth.Seconds) {
			worth = p
		}
	}
	r.Mode, r.Limits = s.mode, s.limits()
	r.Rule = fmt.Sprintf("worth paying for is the largest count with %s or more of the efficiency of %s", words.Percent(WorthPaying, 1), words.Count(s.base.Ranks, "rank"))
	if s.mode == Strong {
		r.Rule += ", if it is faster than the smaller ones"
	}
	switch {
	case worth == s.top:
		r.Verdict, r.Worth = Scales, worth.Ranks
		r.Summary = fmt.Sprintf("%s is worth running on %s, the most that could be judged: %s", r.Program, words.Count(worth.Ranks, "rank"), s.gain(worth))
	case !threshold.WorthWarning(s.lost(s.top), s.top.Seconds, threshold.IdenticalRuns):
		r.Summary = fmt.Sprintf("the runs of %s are too short to judge: %s lose %s, which one disturbance can cost",
			r.Program, words.Count(s.top.Ranks, "rank"), words.Seconds(s.lost(s.top)))
	default:
		r.Verdict, r.Worth = Limited, worth.Ranks
		r.Summary = fmt.Sprintf("%s is worth running on no more than %s. On %s: %s", r.Program, words.Count(worth.Ranks, "rank"), words.Number(s.top.Ranks), s.gain(s.top))
		r.Findings = s.findings(r.Limits, worth)
	}
	if s.base.Ranks > 1 && s.base.Parallel < WorthPaying {
		r.notef("%s already spend %s of the time in MPI, so fewer may be better value: add a run with fewer",
			words.Count(s.base.Ranks, "rank"), words.Percent(1-s.base.Parallel, 1))
	}
	if !s.sampled() {
		r.notef("not all runs have enough samples of stacks, so the time outside MPI is not split by function")
	}
}

func (s *series) figures(p *Point) *Figures {
	e, efficiency := p.median.Whole.Efficiency, s.shrink(p)*s.base.Seconds/p.Seconds
	computation := s.shrink(p) * s.base.useful() / p.useful()
	return &Figures{
		Speedup: efficiency * float64(p.Ranks) / float64(s.base.Ranks), Efficiency: efficiency, Global: e.Parallel * computation,
		Parallel: e.Parallel, LoadBalance: e.LoadBalance, Communication: e.Communication, Computation: computation,
	}
}

func (s *series) gain(p *Point) string {
	how := "as fast as"
	if s.mode == Weak {
		how = "as much work a second as"
	}
	return fmt.Sprintf("%s %s %s, an efficiency of %s", report.Factor(p.Speedup), how, words.Count(s.base.Ranks, "rank"), Percent(p.Efficiency))
}

// Percent spells an efficiency, which may pass 100% where more ranks bring more cache. One that
// just misses WorthPaying is not rounded up to it.
func Percent(efficiency float64) string {
	if efficiency < WorthPaying {
		efficiency = min(efficiency, WorthPaying-0.01)
	}
	return fmt.Sprintf("%.0f%%", 100*efficiency)
}

// pickMode takes any fall in a rank's work for a divided problem, since that of weak scaling never
// falls. A trace has no problem size, so a program that divides nothing looks weak.
func (s *series) pickMode(given Mode) (Mode, string) {
	switch given {
	case Strong:
		return Strong, "strong scaling, as asked: the same problem at each count"
	case Weak:
		return Weak, "weak scaling, as asked: the problem grows with the ranks"
	default:
	}
	least := slices.MinFunc(s.points[1:], func(a, b *Point) int { return cmp.Compare(a.useful(), b.useful()) })
	change := fmt.Sprintf("a rank computes for %s at %s and %s at %s", words.Seconds(s.base.useful()), words.Count(s.base.Ranks, "rank"),
		words.Seconds(least.useful()), words.Number(least.Ranks))
	// Between close counts, such as 96 and 112, half of the ideal fall has to do.
	divided := max(threshold.DividedWork, (1+float64(s.base.Ranks)/float64(least.Ranks))/2)
	if least.useful() <= divided*s.base.useful() {
		return Strong, "strong scaling is assumed, since " + change + ". If the problem grew with the ranks, give --assume weak"
	}
	return Weak, "weak scaling is assumed, since " + change + ". If the problem was the same, the ranks don't divide it: give --assume strong"
}
