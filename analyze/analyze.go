// Package analyze explains a trace: events in, findings out. It does no I/O of its own and reads
// no clock, so a running job and a dead one are diagnosed by the same code.
//
// Each diagnosis is a detector in a file of its own, listed in detectors.go. Detectors read the
// model of model.go.
package analyze

import (
	"errors"
	"fmt"
	"slices"

	"mpitrace/internal/words"
	"mpitrace/trace"
)

// Options selects how much is analysed.
type Options struct {
	// StateOnly skips history. Totals and the diagnosis of a hang do not need it.
	StateOnly bool
	// Prompt skips the history of a very large job that hung or died, whose verdict it would delay.
	Prompt bool
	// Progress, if set, is called now and then while history is read.
	Progress func(done, total int64)
}

// manyRanks is the size of job from which reading the history takes more than a few seconds.
const manyRanks = 16384

// Job analyses one job.
func Job(job *trace.Job, opts Options) (*Report, error) {
	if len(job.Hosts) == 0 {
		return nil, fmt.Errorf("job %s has no host", job.ID)
	}
	m := newModel(job, opts)
	skipped := opts.Prompt && !opts.StateOnly && job.Size > manyRanks && (m.report.Stalled || !m.report.Live && !m.completed)
	m.opts.StateOnly = opts.StateOnly || skipped
	m.addTotals()
	m.addCoverage()
	if skipped {
		m.report.Problems = append(m.report.Problems, "the history of so large a job was not read, as the verdict needs none; --history on reads it")
	}
	m.addTimeline()
	m.report.Findings = m.detect()
	m.report.Outcome = m.outcome()
	m.addPlaces()
	m.report.Jobs = []JobOutcome{m.report.listing()}
	return m.report, nil
}

// Trace analyses the job with the given ID, or with an empty one the job that fared worst. The
// report lists the other jobs too.
func Trace(t *trace.Trace, id string, opts Options) (*Report, error) {
	if len(t.Jobs) == 0 {
		return nil, errors.New("the trace holds no MPI rank")
	}
	chosen := slices.IndexFunc(t.Jobs, func(job *trace.Job) bool { return job.ID == id })
	if chosen < 0 && id != "" {
		ids := make([]string, len(t.Jobs))
		for i, job := range t.Jobs {
			ids[i] = job.ID
		}
		return nil, fmt.Errorf("the trace has no job %q, only %s", id, words.List(ids))
	}
	var jobs []JobOutcome
	if len(t.Jobs) > 1 {
		worst, highest := 0, 0
		for i, job := range t.Jobs {
			r, err := Job(job, Options{StateOnly: true})
			if err != nil {
				return nil, err
			}
			if jobs = append(jobs, r.listing()); r.gravity() > highest {
				worst, highest = i, r.gravity()
			}
		}
		if chosen < 0 {
			chosen = worst
		}
	}
	r, err := Job(t.Jobs[max(chosen, 0)], opts)
	if err != nil {
		return nil, err
	}
	if jobs != nil {
		r.Jobs = jobs
	}
	r.Problems = listed(slices.Concat(t.Warnings, r.Problems))
	return r, nil
}

func (r *Report) listing() JobOutcome {
	return JobOutcome{Job: r.Job, Program: r.Program, Ranks: r.Ranks, Outcome: r.Outcome}
}

// gravity is the higher the worse a job fared.
func (r *Report) gravity() int {
	gravity := 3 * slices.Index([]Outcome{Completed, Running, Failed, Hung}, r.Outcome)
	switch {
	case r.HasError() && r.Outcome == Completed:
		return gravity + 5 // worse than a job that runs well
	case len(r.Findings) > 0:
		return gravity + len(severities) - 1 - slices.Index(severities, r.Findings[0].Severity)
	}
	return gravity
}
