// Package analyze explains a trace: events in, a report out. It does no I/O of its own and reads
// no clock, so a running job and a dead one are diagnosed by the same code.
//
// It builds the model of a job, runs the detectors on it, and ranks what they find (ranking.go).
package analyze

import (
	"fmt"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/trace"

	// The detectors register themselves.
	_ "mpitrace/analyze/internal/detect/death"
	_ "mpitrace/analyze/internal/detect/hang"
	_ "mpitrace/analyze/internal/detect/misuse"
	_ "mpitrace/analyze/internal/detect/network"
	_ "mpitrace/analyze/internal/detect/slow"
)

// Options selects how much is analysed.
type Options struct {
	// StateOnly skips history. Totals and the diagnosis of a hang do not need it.
	StateOnly bool
	// SkipLargeHistory skips the history of a very large job that hung or died, whose verdict it would delay.
	SkipLargeHistory bool
	// NameExcess fills in the Excess of the greatest causes of waiting.
	NameExcess bool
	// Progress, if set, is called now and then while history is read.
	Progress func(done, total int64)
	// Code overrides which code is taken for the user's.
	Code report.CodeRules
}

// manyRanks is the size of job from which reading the history takes more than a few seconds.
const manyRanks = 16384

// Job analyses one job.
func Job(job *trace.Job, opts Options) (*report.Report, error) { return jobAmong(job, nil, opts) }

func jobAmong(job *trace.Job, tied []*trace.Job, opts Options) (*report.Report, error) {
	if len(job.Hosts) == 0 {
		return nil, fmt.Errorf("job %s has no host", job.ID)
	}
	m := model.Build(job, model.Options{Progress: opts.Progress, ReadHistory: opts.readsHistory, Code: opts.Code, Tied: tied})
	r := newReport(m, rank(detect.Run(m, detect.All())))
	r.Code = opts.Code
	if opts.NameExcess && m.Timeline != nil {
		r.Timeline = withExcess(m)
	}
	if m.History == nil && !opts.StateOnly && m.Sampled == nil && m.Preflight == nil {
		r.Problems = append(r.Problems, "the history of so large a job was not read, as the verdict needs none; --history on reads it")
	}
	return r, nil
}

func (o Options) readsHistory(m *model.Model) bool {
	stopped := m.Stalled || !m.Live && !m.Completed
	return !o.StateOnly && (!o.SkipLargeHistory || m.Job.Size <= manyRanks || !stopped)
}

func newReport(m *model.Model, findings []report.Finding) *report.Report {
	r := &report.Report{
		Schema: report.Schema, Job: m.Job.ID, Program: m.Program, Ranks: m.Job.Size, Hosts: m.Hosts,
		Live: m.Live, Merged: m.Job.Merged, Stalled: m.Stalled, KilledOnStall: m.KilledOnStall,
		Seconds: m.Seconds, Calls: m.Calls, Lost: m.Lost, Sources: m.Sources, Functions: m.Functions,
		Timeline: m.Timeline, HistoryCut: m.HistoryCut, Held: m.Held, MissingRanks: m.MissingRanks, Problems: slices.Clone(m.Problems),
		Findings: findings, Deadlocked: slices.ContainsFunc(findings, report.Finding.ProvesDeadlock),
	}
	for rank := range m.Job.Ranks {
		r.FullCheck = r.FullCheck || rank.Checked
	}
	if r.Merged {
		r.Problems = append(r.Problems, "this trace was merged while the job ran, and shows it as of that moment")
	}
	if !m.Job.HasRanks() && m.Launch == nil && m.Preflight == nil {
		r.Problems = append(r.Problems, "no MPI rank was recorded, only the state of the hosts")
	}
	r.MarkPartial(m.Lacks...)
	addOutput(m, r)
	r.Outcome = outcome(m, r.HasError())
	if r.Outcome == report.Completed && r.HasError() && r.Findings[0].Kind == report.LaunchFailed {
		r.Outcome = report.Failed // each rank completed, but not the job that was asked for
	}
	r.Profile, r.Sampling = m.Profile()
	r.LibraryCalls = m.LibraryCalls()
	switch {
	case m.Preflight != nil:
		describePreflight(m, r)
	case m.Sampled != nil:
		describeSampled(m, r)
	default:
		r.Time, r.Efficiency = m.Time()
		r.Suspended, r.PeakMemory = m.Suspended().Seconds(), m.PeakMemory()
		addUserFrames(m, r)
		addPlaces(m, r)
		addScope(m, r)
	}
	addOrigin(m.Job, r)
	addLinks(r)
	r.LostCoreSeconds = lostCoreSeconds(m, r)
	r.Jobs = []report.JobOutcome{listing(r)}
	return r
}

func outcome(m *model.Model, hasError bool) report.Outcome {
	switch {
	case m.Stalled && (!m.Live || hasError):
		return report.Hung
	case m.Live:
		return report.Running
	case !m.Job.HasRanks() && !hasError, m.Sampled != nil:
		return report.Unknown
	case m.Succeeded():
		return report.Completed
	case m.EndUnknown():
		return report.Unknown
	}
	return report.Failed
}
