package fleet

import (
	"cmp"
	"slices"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
)

const secondsAnHour = 3600

func (s *Sum) add(j *Job) {
	s.Jobs++
	switch {
	case j.is(report.Hung):
		s.Hung++
	case j.is(report.Failed):
		s.Failed++
	case j.broke():
		s.Unknown++
	}
	s.CoreHours += j.CoreSeconds() / secondsAnHour
	s.Lost.Hang += j.Lost.Hang / secondsAnHour
	s.Lost.Death += j.Lost.Death / secondsAnHour
	s.Lost.Waiting += j.Lost.Waiting / secondsAnHour
	s.Lost.Total += j.lostHours()
}

func (j *Job) lostHours() float64 { return j.Lost.Total() / secondsAnHour }

// sumUp takes the jobs in the order of their starts.
func (r *Result) sumUp(jobs []*Job) {
	for _, j := range jobs {
		r.Total.add(j)
	}
	r.ByCause = groups(jobs, (*Job).cause)
	r.ByProgram = groups(jobs, (*Job).name)
	r.ByUser = groups(jobs, func(j *Job) string { return j.Owner })
	r.LookFirst = r.lookFirst(jobs)
	r.Periods = []Period{}
	if dated := those(jobs, func(j *Job) bool { return j.Started > 0 }); len(dated) > 0 {
		r.From, r.To = r.time(dated[0]).Truncate(time.Second), r.time(dated[len(dated)-1]).Truncate(time.Second)
		r.divideTime(dated)
	}
	if n := r.Total.Unknown; n > 0 {
		r.Notes = append(r.Notes, "the recording of "+words.Count(n, "job")+" just stopped, as it does after SIGKILL or the loss of a host; the time since the last summary is not counted")
	}
	// The cause of a hang or a death needs no history, but that of waiting does.
	if n := len(those(jobs, func(j *Job) bool { return j.StateOnly && !j.broke() })); n > 0 {
		r.Notes = append(r.Notes, "the history of "+words.Count(n, "completed job")+" was not analysed, so 'mpitrace analyze' may find other causes of waiting")
	}
}

// divide returns the jobs of each key, in the order in which the keys first come.
func divide[K comparable](jobs []*Job, key func(*Job) K) (parts [][]*Job) {
	var index numbering[K]
	for _, j := range jobs {
		i := index.of(key(j))
		if int(i) == len(parts) {
			parts = append(parts, nil)
		}
		parts[i] = append(parts[i], j)
	}
	return parts
}

// numbering gives keys the numbers from 0.
type numbering[K comparable] struct{ known map[K]int32 }

func (n *numbering[K]) of(key K) int32 {
	number, known := n.known[key]
	if !known {
		if n.known == nil {
			n.known = map[K]int32{}
		}
		number = int32(len(n.known))
		n.known[key] = number
	}
	return number
}

func groups(jobs []*Job, name func(*Job) string) []Group {
	all := []Group{}
	for _, part := range divide(jobs, name) {
		g := Group{Name: name(part[0])}
		for _, j := range part {
			g.add(j)
		}
		all = append(all, g)
	}
	slices.SortFunc(all, func(a, b Group) int {
		return cmp.Or(cmp.Compare(b.Lost.Total, a.Lost.Total), b.Jobs-a.Jobs, cmp.Compare(a.Name, b.Name))
	})
	return all
}

// lookFirst puts jobs that still hang before all others, since their cores can yet be saved.
func (r *Result) lookFirst(jobs []*Job) []Listed {
	const most = 50
	type problem struct {
		user, program, cause string
		live                 *Job
	}
	troubled := those(jobs, func(j *Job) bool { return j.broke() || j.Kind != "" && j.Severity != string(report.Note) })
	listed := []Listed{}
	for _, alike := range divide(troubled, func(j *Job) problem {
		p := problem{user: j.Owner, program: j.name(), cause: j.cause()}
		if j.Live {
			p.live = j
		}
		return p
	}) {
		j := costliest(alike)
		listed = append(listed, Listed{
			Trace: j.Path, Job: j.Job, BatchJob: j.BatchJob, User: j.Owner, Program: j.name(), Started: r.time(j).Truncate(time.Second),
			Outcome: j.Outcome, Live: j.Live, Cause: j.cause(), Verdict: cmp.Or(j.Verdict, "the recording shows no cause."),
			Command: j.command(), Jobs: len(alike), Lost: lostBy(alike),
		})
	}
	slices.SortStableFunc(listed, func(a, b Listed) int { return cmp.Or(trueFirst(a.Live, b.Live), cmp.Compare(b.Lost, a.Lost)) })
	return listed[:min(len(listed), most)]
}

// costliest prefers a job whose trace is left.
func costliest(jobs []*Job) *Job {
	return slices.MinFunc(jobs, func(a, b *Job) int {
		return cmp.Or(trueFirst(!a.NoTrace, !b.NoTrace), cmp.Compare(b.lostHours(), a.lostHours()))
	})
}

func lostBy(jobs []*Job) (hours float64) {
	for _, j := range jobs {
		hours += j.lostHours()
	}
	return hours
}

// divideTime takes the shortest period of which the jobs span few enough for a plot.
func (r *Result) divideTime(jobs []*Job) {
	const most, day = 72, 24 * time.Hour
	year, month, date := r.From.Date()
	var start func(n int) time.Time
	switch span := r.To.Sub(r.From); {
	case span < most*time.Hour:
		first := time.Date(year, month, date, r.From.Hour(), 0, 0, 0, r.zone)
		r.Period, start = "hour", func(n int) time.Time { return first.Add(time.Duration(n) * time.Hour) }
	case span < most*day:
		r.Period, start = "day", func(n int) time.Time { return time.Date(year, month, date+n, 0, 0, 0, 0, r.zone) }
	case span < most*7*day:
		monday := date - (int(r.From.Weekday())+6)%7
		r.Period, start = "week", func(n int) time.Time { return time.Date(year, month, monday+7*n, 0, 0, 0, 0, r.zone) }
	case span < most*30*day:
		r.Period, start = "month", func(n int) time.Time { return time.Date(year, month+time.Month(n), 1, 0, 0, 0, 0, r.zone) }
	default:
		r.Period, start = "year", func(n int) time.Time { return time.Date(year+n, 1, 1, 0, 0, 0, 0, r.zone) }
	}
	for _, j := range jobs {
		for len(r.Periods) == 0 || !r.time(j).Before(start(len(r.Periods))) {
			r.Periods = append(r.Periods, Period{From: start(len(r.Periods))})
		}
		r.Periods[len(r.Periods)-1].add(j)
	}
}

// Top returns the first groups, and one that sums up the rest.
func Top(groups []Group, most int) []Group {
	if len(groups) <= most+1 {
		return groups
	}
	rest := Group{Name: "(" + words.Number(len(groups)-most) + " more)"}
	for _, g := range groups[most:] {
		rest.Sum = Sum{
			rest.Jobs + g.Jobs, rest.Hung + g.Hung, rest.Failed + g.Failed, rest.Unknown + g.Unknown, rest.CoreHours + g.CoreHours,
			Lost{rest.Lost.Hang + g.Lost.Hang, rest.Lost.Death + g.Lost.Death, rest.Lost.Waiting + g.Lost.Waiting, rest.Lost.Total + g.Lost.Total},
		}
	}
	return append(groups[:most:most], rest)
}
