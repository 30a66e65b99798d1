// Package analyze explains a trace: events in, findings out. It does no I/O of its own and reads
// no clock, so a running job and a dead one are diagnosed by the same code.
//
// Each diagnosis is a detector in a file of its own, listed in detectors.go. Detectors read the
// model of model.go.
package analyze

import (
	"fmt"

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
	if job.Merged {
		m.report.Problems = append(m.report.Problems, "this trace was merged while the job ran, and shows it as of that moment")
	}
	if skipped {
		m.report.Problems = append(m.report.Problems, "the history of so large a job was not read, as the verdict needs none; --history on reads it")
	}
	m.addTimeline()
	m.report.Findings = m.detect()
	m.report.Outcome = m.outcome()
	m.addPlaces()
	m.addScope()
	m.report.Jobs = []JobOutcome{m.report.listing()}
	return m.report, nil
}
