// Package digest is what the formats share: the selected part of a job on one time axis, and the
// choice of which calls to show singly when they don't all fit.
package digest

import (
	"fmt"
	"slices"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/frames"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/export"
	"mpitrace/internal/present/textreport"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// Job is the selected part of a job. All of its times count from the job's first MPI call.
type Job struct {
	export.Source
	Clocks *report.Clocks
	Frames *frames.Index
	// Ranks has the selected ranks that the trace holds, in order, and Hosts has their hosts.
	Ranks []*trace.Rank
	Hosts []*trace.Host
	// Start and End bound the lives of Ranks, cut to the selection.
	Start, End time.Duration

	connections *netmap.Map
	polling     map[int32]bool // ranks that the analysis takes to wait in a polling loop
	outside     map[int32]*report.Place
}

// New applies a source's selection, and refuses one that holds nothing.
func New(source export.Source) (*Job, error) {
	if !source.Job.HasRanks() {
		return nil, fmt.Errorf("job %s holds no MPI rank, so it has no calls to show", source.Job.ID)
	}
	j := &Job{Source: source, Clocks: source.Report.Clocks(), connections: netmap.New(source.Job.Hosts)}
	j.Frames = frames.New(source.Job, source.Report.Code)
	j.polling, j.outside = map[int32]bool{}, map[int32]*report.Place{}
	if j.Clocks == nil {
		j.Clocks = analyze.Align(source.Job)
	}
	for r := range source.Job.Ranks {
		if source.Ranks.Has(r.Rank) {
			j.Ranks = append(j.Ranks, r)
		}
	}
	if len(j.Ranks) == 0 {
		return nil, fmt.Errorf("the trace has no rank among %s; the job has %s", source.Ranks, words.Count(source.Job.Size, "rank"))
	}
	j.Hosts = slices.DeleteFunc(slices.Clone(source.Job.Hosts), func(h *trace.Host) bool {
		return !slices.ContainsFunc(h.Ranks, func(r *trace.Rank) bool { return source.Ranks.Has(r.Rank) })
	})
	first, last := j.life(j.Ranks[0])
	for _, r := range j.Ranks {
		start, end := j.life(r)
		first, last = min(first, start), max(last, end)
	}
	if !j.Overlaps(first, last) {
		return nil, fmt.Errorf("nothing is selected: the ranks ran from %s to %s", words.Duration(first), words.Duration(last))
	}
	j.Start, j.End = j.Clip(first, last)
	for _, place := range source.Report.Places {
		for _, rank := range place.Ranks {
			switch place.Activity {
			case report.Polling:
				j.polling[rank] = true
			case report.Outside:
				j.outside[rank] = &place
			}
		}
	}
	return j, nil
}

// Since aligns a time of a rank's host.
func (j *Job) Since(rank int32, t trace.Time) time.Duration {
	return j.Clocks.Since(j.Job.Host(rank), t)
}

// Wall returns the time of day at a moment of the job.
func (j *Job) Wall(moment time.Duration) time.Time { return j.Clocks.Start().Add(moment) }

// Life returns the selected part of the time from a rank's first call to its end or its last news.
func (j *Job) Life(r *trace.Rank) (start, end time.Duration) {
	start, end = j.Clip(j.life(r))
	return min(start, j.End), min(end, j.End)
}

func (j *Job) life(r *trace.Rank) (start, end time.Duration) {
	return j.Since(r.Rank, r.Start), j.Since(r.Rank, max(r.Start, j.Job.StateTime(r)))
}

// Absence is the time from a rank's last call on, in a job that did not complete.
type Absence struct {
	From, To time.Duration
	Doing    string // as in "sleeping, at main (app.c:12)"
}

// Absence returns nil unless the rank was left outside MPI, in the selected time.
func (j *Job) Absence(r *trace.Rank) *Absence {
	_, end := j.life(r)
	place, since := j.outside[r.Rank], min(j.Since(r.Rank, r.Progress), end)
	if place == nil || !j.Overlaps(since, end) {
		return nil
	}
	return &Absence{since, end, Text(textreport.Details(place))}
}

// Events returns how many events the history holds of the selected ranks, at any time.
func (j *Job) Events() int64 {
	var n int64
	for _, r := range j.Ranks {
		n += j.Job.EventCount(r.Rank)
	}
	return n
}

// Walk visits the returned calls of all ranks, selected or not, that overlap the selected time.
func (j *Job) Walk(visit func(*analyze.Step) error) error {
	progress := meter{report: j.Progress}
	for r := range j.Job.Ranks {
		progress.total += j.Job.EventCount(r.Rank)
	}
	return analyze.Walk(j.Job, j.Clocks, func(step *analyze.Step) error {
		if progress.add(1); !j.Overlaps(step.Enter, step.Exit) {
			return nil
		}
		return visit(step)
	})
}

// meter passes on progress, seldom enough to cost nothing.
type meter struct {
	report            func(done, total int64)
	done, next, total int64
}

func (m *meter) add(n int) {
	if m.done += int64(n); m.done >= m.next && m.report != nil {
		m.next = m.done + 1<<16
		m.report(m.done, m.total)
	}
}
