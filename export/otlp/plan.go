package otlp

import (
	"slices"
	"time"

	"mpitrace/export/internal/digest"
	"mpitrace/trace"
)

// A lane is the span of one rank or, in a job with too many for that, of several neighbours.
type lane struct {
	ranks []*trace.Rank
	span  *span

	folded, open digest.Summary
	stuck        bool // some call in open is
	holes        digest.Sum
	calls        []*span // that a network event can hit
}

// plan shares out the span budget.
type plan struct {
	lanes   []*lane // as they are to be listed
	grouped bool    // some have several ranks
	laneOf  map[int32]*lane
	// foldOpen says that open calls are too many for a span each, even in the lanes of single ranks.
	foldOpen  bool
	summaries int // of folded calls, for each lane
	calls     int // returned ones with a span of their own
}

// mostLanes is for a job whose ranks can't all have one. More would only make a longer list.
const mostLanes = 48

// newPlan gives an eighth of the budget at most to lanes, and to each kind of span that stands for
// what a lane's other spans don't show. Summaries and open calls get up to a quarter each.
func newPlan(job *digest.Job, budget int) *plan {
	p := &plan{laneOf: map[int32]*lane{}}
	open := map[int32]int{}
	allOpen, absent := 0, 0
	for _, r := range job.Ranks {
		open[r.Rank] = len(job.OpenCalls(r))
		allOpen += open[r.Rank]
		if job.Absence(r) != nil {
			absent++
		}
	}
	fits := !job.Report.HistoryCut && !job.Report.Live && int64(1+len(job.Ranks)+allOpen+absent)+job.Events() <= int64(budget)
	if fits || len(job.Ranks) <= budget/8 {
		p.group(job, 1, nil)
	} else {
		// Each notable rank takes a lane, and may split another in two.
		lanes := min(budget/8, mostLanes)
		notable := job.Notable(lanes / 4)
		p.group(job, (len(job.Ranks)+lanes/2-1)/(lanes/2), notable)
		for _, rank := range slices.Backward(notable) {
			l := p.laneOf[rank]
			p.lanes = slices.Insert(slices.DeleteFunc(p.lanes, func(other *lane) bool { return other == l }), 0, l)
		}
		p.grouped = true
	}
	p.calls = budget - 1 - len(p.lanes) - min(absent, len(p.lanes))
	single, groups := 0, 0
	for _, l := range p.lanes {
		if len(l.ranks) == 1 {
			single += open[l.ranks[0].Rank]
		} else if allOpen > 0 {
			groups++
		}
	}
	if p.foldOpen = !fits && single > budget/4; p.foldOpen {
		single, groups = 0, len(p.lanes)
	}
	p.calls -= single + groups
	if job.Report.HistoryCut || job.Report.Live {
		p.calls -= len(p.lanes)
	}
	if job.Events() > int64(p.calls) {
		p.summaries = max(1, min(len(job.Report.Functions), budget/4/len(p.lanes)))
		p.calls -= p.summaries * len(p.lanes)
	}
	return p
}

// headStart is how long before the job a lane's span begins, in a grouped plan. Jaeger lists spans
// by their start in microseconds, which would shuffle the groups and bury the culprit among them.
func (p *plan) headStart(l *lane) time.Duration {
	if !p.grouped {
		return 0
	}
	return time.Duration(len(p.lanes)-slices.Index(p.lanes, l)) * time.Microsecond
}

// group makes lanes of up to size ranks, in which the ranks of apart are alone.
func (p *plan) group(job *digest.Job, size int, apart []int32) {
	var last *lane
	for i, r := range job.Ranks {
		alone := slices.Contains(apart, r.Rank)
		if last == nil || alone || i%size == 0 {
			last = new(lane)
			p.lanes = append(p.lanes, last)
		}
		last.ranks, p.laneOf[r.Rank] = append(last.ranks, r), last
		if alone {
			last = nil
		}
	}
}
