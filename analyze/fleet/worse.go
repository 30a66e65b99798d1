package fleet

import (
	"cmp"
	"slices"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
)

// Date spells a moment, and leaves out the time of midnight.
func Date(t time.Time) string {
	if t.Hour() == 0 && t.Minute() == 0 {
		return t.Format(time.DateOnly)
	}
	return t.Format("2006-01-02 15:04")
}

// trend is a candidate for what got worse.
type trend struct {
	Change
	troubled []*Job // since the date
	surprise float64
}

// findWorse tests whether more jobs show a sign since a date than before: for each program, and for
// each cause and all causes together.
func (r *Result) findWorse(jobs []*Job, since time.Time) (findings []report.Finding) {
	since = since.In(r.zone)
	isNew := Filter{Since: since}.hasTime
	if after := len(those(jobs, isNew)); after == 0 || after == len(jobs) {
		r.Notes = append(r.Notes, "nothing shows what got worse: no job started "+map[bool]string{true: "since ", false: "before "}[after == 0]+Date(since))
		return nil
	}
	r.WorseSince = since
	trends := slices.Concat(siteTrends(jobs, isNew), programTrends(jobs, isNew))
	slices.SortStableFunc(trends, func(a, b trend) int { return cmp.Compare(lostBy(b.troubled), lostBy(a.troubled)) })
	var told []trend
	for _, t := range trends {
		// A program that takes longer since it waits more got worse once.
		sameProgram := func(other trend) bool { return t.Sign != Broke && other.Sign != Broke && t.Program == other.Program }
		if t.surprise >= needed(len(trends)) && !slices.ContainsFunc(told, sameProgram) {
			t.Chance = corrected(t.surprise, len(trends))
			told, r.Worse, findings = append(told, t), append(r.Worse, t.Change), append(findings, r.worseFinding(t))
		}
	}
	return findings
}

// siteTrends counts a user's program once a day, so that a run of failures from one bug is no trend of the site.
func siteTrends(jobs []*Job, isNew func(*Job) bool) []trend {
	type workDay struct {
		work
		day   int64
		isNew bool
	}
	days := divide(jobs, func(j *Job) workDay { return workDay{j.work(), j.Started / int64(24*time.Hour), isNew(j)} })
	var firsts []*Job
	for _, day := range days {
		firsts = append(firsts, day[0])
	}
	trendOf := func(cause string) trend {
		shows := func(j *Job) bool { return j.broke() && (cause == "" || j.cause() == cause) }
		t := newTrend(Change{Cause: cause, Sign: Broke}, jobs, isNew, shows)
		if len(divide(t.troubled, (*Job).work)) > 1 {
			t.surprise = surpriseOf([][]*Job{firsts}, isNew, shows)
		}
		return t
	}
	trends := []trend{trendOf("")}
	for _, part := range commonest(divide(those(jobs, (*Job).broke), (*Job).cause)) {
		trends = append(trends, trendOf(part[0].cause()))
	}
	return trends
}

// commonest bounds the work that files with made-up causes can bring about.
func commonest(parts [][]*Job) [][]*Job {
	const most = 100
	slices.SortStableFunc(parts, func(a, b []*Job) int { return len(b) - len(a) })
	return parts[:min(len(parts), most)]
}

// programTrends sets each job against those of its user and size, so that a new user or larger runs are no trend.
func programTrends(jobs []*Job, isNew func(*Job) bool) (trends []trend) {
	type class struct {
		user string
		size int
	}
	for _, program := range divide(jobs, (*Job).name) {
		for _, sign := range []Sign{Broke, Slow, Inefficient} {
			shown := troubleBy(sign, program)
			counted := those(program, func(j *Job) bool { _, counts := shown[j]; return counts })
			shows := func(j *Job) bool { return shown[j] }
			t := newTrend(Change{Program: program[0].name(), Sign: sign}, counted, isNew, shows)
			if t.Before.Jobs > 0 && t.After.Jobs > 0 && t.Before.Troubled+t.After.Troubled > 0 {
				t.surprise = surpriseOf(divide(withoutPastReruns(counted, shows), func(j *Job) class { return class{j.Owner, j.sizeClass()} }), isNew, shows)
				trends = append(trends, t)
			}
		}
	}
	return trends
}

// withoutPastReruns counts once the troubled jobs of a user that follow each other on the same hosts,
// if a later job went well. Trouble that lasts counts in full.
func withoutPastReruns(jobs []*Job, shows func(*Job) bool) (kept []*Job) {
	for _, own := range divide(jobs, func(j *Job) string { return j.Owner }) {
		over := false
		for i, j := range slices.Backward(own) {
			over = over || !shows(j)
			if rerun := i > 0 && shows(j) && shows(own[i-1]) && own[i-1].HostNames == j.HostNames; !rerun || !over {
				kept = append(kept, j)
			}
		}
	}
	return kept
}

func newTrend(change Change, jobs []*Job, isNew, shows func(*Job) bool) trend {
	t := trend{Change: change}
	for _, j := range jobs {
		rate := &t.Before
		if isNew(j) {
			rate = &t.After
		}
		if rate.Jobs++; shows(j) {
			rate.Troubled++
			if isNew(j) {
				t.troubled = append(t.troubled, j)
			}
		}
	}
	return t
}

func surpriseOf(classes [][]*Job, isNew, shows func(*Job) bool) float64 {
	var sum tally
	for _, class := range classes {
		t := newTrend(Change{}, class, isNew, shows)
		sum.addDraw(draw{len(class), t.Before.Troubled + t.After.Troubled, t.After.Jobs, t.After.Troubled})
	}
	return sum.surprise()
}

// Name returns "jobs of vasp that ran slowly".
func (c Change) Name() string {
	switch {
	case c.Program != "":
		return "jobs of " + c.Program + " that " + c.Sign.Words()
	case c.Cause != "":
		return "jobs that ended in " + c.Cause
	}
	return "jobs that " + c.Sign.Words()
}

func (r *Result) worseFinding(t trend) report.Finding {
	share := func(r Rate) report.Share { return report.Share{Part: float64(r.Troubled), Whole: float64(r.Jobs)} }
	var users []string
	for _, part := range commonest(divide(t.troubled, func(j *Job) string { return j.Owner })) {
		users = append(users, part[0].Owner)
	}
	f := report.Finding{
		Kind: report.Regression, Severity: report.Warning,
		Summary: report.Say("%s rose from %s to %s since %s.", t.Name(), share(t.Before), share(t.After), Date(r.WorseSince)),
		Evidence: []report.Statement{
			report.Say("%s before, and %s since; the chance of any such rise by accident is at most %s", t.Before, t.After, report.Chance(t.Chance)),
			report.Say("they belong to %s, and lost %s core-hours: %s", words.List(users), Hours(lostBy(t.troubled)), causesOf(t.troubled)),
		},
		Advice: []report.Statement{report.Text(`look for what changed then: the program, its input, a module or a host. "mpitrace compare" sets an old run against a new one`)},
	}
	if j := costliest(t.troubled); !j.NoTrace {
		f.Advice = slices.Insert(f.Advice, 0, j.command().With(report.Text("shows the costliest of them")))
	}
	return f
}
