package analyze

import (
	"errors"
	"fmt"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// Trace reports on the job with the given ID, or with an empty one on the job that fared worst. It
// analyses the other jobs just as far, and lists them with their findings.
func Trace(t *trace.Trace, id string, opts Options) (*report.Report, error) {
	return eachJob(t, id, opts, func(*report.Report) {})
}

func eachJob(t *trace.Trace, id string, opts Options, visit func(*report.Report)) (*report.Report, error) {
	if _, err := Select(t, id); err != nil {
		return nil, err
	}
	var chosen *report.Report
	var jobs []report.JobOutcome
	for _, job := range t.Jobs {
		r, err := jobAmong(job, Tied(job, t.Jobs), opts)
		if err != nil {
			return nil, err
		}
		visit(r)
		jobs = append(jobs, listing(r))
		if job.ID == id || id == "" && (chosen == nil || gravity(r) > gravity(chosen)) {
			chosen = r
		}
	}
	chosen.Jobs = jobs
	chosen.MarkPartial(t.Warnings...)
	return chosen, nil
}

// Select returns the job with the given ID, or with an empty one all jobs. There is at least one.
func Select(t *trace.Trace, id string) ([]*trace.Job, error) {
	if len(t.Jobs) == 0 {
		return nil, errors.New("the trace holds no MPI rank")
	}
	if id == "" {
		return t.Jobs, nil
	}
	ids := make([]string, len(t.Jobs))
	for i, job := range t.Jobs {
		if ids[i] = job.ID; job.ID == id {
			return []*trace.Job{job}, nil
		}
	}
	return nil, fmt.Errorf("the trace has no job %q, only %s", id, words.List(ids))
}

// JobOf reports on one job of a trace as Trace does, but neither analyses nor lists the others.
func JobOf(t *trace.Trace, job *trace.Job, opts Options) (*report.Report, error) {
	r, err := jobAmong(job, Tied(job, t.Jobs), opts)
	if err == nil {
		r.MarkPartial(t.Warnings...)
	}
	return r, err
}

// SetUpGrace is what a job gets to start up, however soon it counts as stalled.
const SetUpGrace = threshold.SetUpGrace

// Tied returns the unfinished jobs that a job has spawned or was spawned by, directly or not.
func Tied(job *trace.Job, all []*trace.Job) []*trace.Job { return model.Tied(job, all) }

// Spawns reports whether a job has called MPI_Comm_spawn.
func Spawns(job *trace.Job) bool { return model.Spawns(job) }

func listing(r *report.Report) report.JobOutcome {
	job := report.JobOutcome{Job: r.Job, Program: r.Program, Ranks: r.Ranks, Outcome: r.Outcome, Partial: r.Partial, Findings: []report.Brief{}}
	job.KilledOnStall = r.KilledOnStall
	for _, f := range r.Findings {
		job.Findings = append(job.Findings, report.Brief{Kind: f.Kind, Severity: f.Severity, Summary: f.Summary})
	}
	return job
}

// gravity is the higher the worse a job fared.
func gravity(r *report.Report) int {
	var gravest report.Severity
	if len(r.Findings) > 0 {
		gravest = r.Findings[0].Severity
	}
	worstFirst := []bool{
		r.Outcome == report.Hung, r.Outcome == report.Failed, gravest == report.Error,
		gravest == report.Error && r.Findings[0].Kind != report.UnexplainedStall, gravest == report.Warning, r.Outcome == report.Running, r.Partial, gravest == report.Note,
	}
	gravity := 0
	for _, holds := range worstFirst {
		if gravity *= 2; holds {
			gravity++
		}
	}
	return gravity
}
