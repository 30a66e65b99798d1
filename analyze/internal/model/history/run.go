package history

import (
	"math"
	"slices"

	"mpitrace/analyze/internal/model/clock"
	"mpitrace/trace"
)

const (
	// openingEvents is how many events, over all ranks, place the clocks before the first full pass.
	openingEvents = 1 << 17
	maxPasses     = 6
	// Past largeHistory events, clocks that are off by less than tolerable nanoseconds are corrected
	// without another pass: that changes no figure that is shown.
	largeHistory = 1 << 21
	tolerable    = 20_000
)

// Run analyses the history of a job. It reads it again while that shows the hosts' clocks to be off.
// Progress, unless nil, is told now and then how many events of the present pass are done.
func Run(job *trace.Job, progress func(done, total int64)) *Result {
	clocks := wallClocks(job)
	var total int64
	for r := range job.Ranks {
		total += job.EventCount(r.Rank)
	}
	var survey *clock.Survey
	if len(job.Hosts) > 1 {
		survey = clock.NewSurvey(clocks)
		opening := newPass(job, clocks, survey)
		opening.run(uint64(max(8, openingEvents/max(job.Size, 1))))
		for _, r := range opening.present {
			if r.StartUp > 0 {
				survey.Ready(r.moment(r.ready))
			}
		}
		survey.Fit()
	}
	for passes := 1; ; passes++ {
		p := newPass(job, clocks, survey)
		if progress != nil {
			p.progress = func(done int64) { progress(done, total) }
		}
		p.run(math.MaxUint64)
		if result := p.finish(); survey == nil || settled(survey, result, total) || passes == maxPasses {
			return result
		}
	}
}

// settled corrects the clocks by what a pass saw, and reports whether its result still stands.
func settled(survey *clock.Survey, result *Result, events int64) bool {
	violation, errorBefore := survey.Worst, result.Clocks.WorstError()
	survey.Fit()
	waiting := result.Waiting[LateSender] + result.Waiting[LateReceiver] + result.Waiting[AtCollective]
	if result.doubtful > waiting/20 && result.Clocks.WorstError() < errorBefore/4 {
		return false
	}
	return violation == 0 || events > largeHistory && violation < tolerable
}

// Align returns the clocks of a job's hosts, in their order.
func Align(job *trace.Job) *clock.Set {
	if len(job.Hosts) < 2 {
		return wallClocks(job)
	}
	return Run(job, nil).Clocks
}

// Walk visits the calls of all ranks in order of their exits, until visit returns an error.
func Walk(job *trace.Job, clocks *clock.Set, visit func(*Step) error) error {
	p := newPass(job, clocks, nil)
	p.visit = visit
	p.run(math.MaxUint64)
	return p.stopped
}

func wallClocks(job *trace.Job) *clock.Set {
	hosts := make([]clock.Host, len(job.Hosts))
	for i, h := range job.Hosts {
		from, to := h.At, h.At
		for _, r := range h.Ranks {
			from = min(from, r.Start)
			if spans, _ := job.Spans(r.Rank); len(spans) > 0 {
				to = max(to, spans[len(spans)-1].To)
			}
		}
		hosts[i] = clock.Host{From: from, To: to, Wall: h.WallClock().Nanos(from), Boot: h.Machine.Boot}
	}
	return clock.New(hosts)
}

// finish closes a pass that has read all of the history.
func (p *pass) finish() *Result {
	p.replay.Finish()
	p.Cycles = p.replay.Cycles
	for _, c := range p.comms {
		p.checkUnfinished(c)
	}
	p.finishClashes()
	p.Path = p.criticalPath()
	for _, r := range p.present {
		r.Unsafe = p.replay.Unsafe(r.Rank)
		p.Ranks = append(p.Ranks, r.RankTime)
		if err := r.cursor.Err(); err != nil {
			p.Faults = append(p.Faults, err)
		}
	}
	p.Cells = slices.DeleteFunc(p.Cells, func(c *Cell) bool { return c.Calls == 0 })
	return p.Result
}
