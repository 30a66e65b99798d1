package analyze

import (
	"errors"
	"fmt"
	"slices"

	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// Trace reports on the job with the given ID, or with an empty one on the job that fared worst. It
// analyses the other jobs just as far, and lists them with their findings.
func Trace(t *trace.Trace, id string, opts Options) (*Report, error) {
	if len(t.Jobs) == 0 {
		return nil, errors.New("the trace holds no MPI rank")
	}
	if id != "" && !slices.ContainsFunc(t.Jobs, func(job *trace.Job) bool { return job.ID == id }) {
		ids := make([]string, len(t.Jobs))
		for i, job := range t.Jobs {
			ids[i] = job.ID
		}
		return nil, fmt.Errorf("the trace has no job %q, only %s", id, words.List(ids))
	}
	var chosen *Report
	var jobs []JobOutcome
	for _, job := range t.Jobs {
		r, err := Job(job, opts)
		if err != nil {
			return nil, err
		}
		jobs = append(jobs, r.listing())
		if job.ID == id || id == "" && (chosen == nil || r.gravity() > chosen.gravity()) {
			chosen = r
		}
	}
	chosen.Jobs = jobs
	chosen.markPartial(t.Warnings...)
	return chosen, nil
}

func (r *Report) listing() JobOutcome {
	job := JobOutcome{Job: r.Job, Program: r.Program, Ranks: r.Ranks, Outcome: r.Outcome, Partial: r.Partial, Findings: []Brief{}}
	job.KilledOnStall = r.KilledOnStall
	for _, f := range r.Findings {
		job.Findings = append(job.Findings, Brief{f.Kind, f.Severity, f.Summary})
	}
	return job
}

// gravity is the higher the worse a job fared.
func (r *Report) gravity() int {
	var gravest Severity
	if len(r.Findings) > 0 {
		gravest = r.Findings[0].Severity
	}
	worstFirst := []bool{
		r.Outcome == Hung, r.Outcome == Failed, gravest == Error, gravest == Warning, r.Outcome == Running, r.Partial, gravest == Note,
	}
	gravity := 0
	for _, holds := range worstFirst {
		if gravity *= 2; holds {
			gravity++
		}
	}
	return gravity
}

// AnyJobHasError reports whether any job of the trace has a finding of severity Error.
func (r *Report) AnyJobHasError() bool {
	return slices.ContainsFunc(r.Jobs, func(job JobOutcome) bool { return len(job.Findings) > 0 && job.Findings[0].Severity == Error })
}
