package report

import (
	"slices"

	"mpitrace/trace"
)

// Summary returns what is stored of the report. It leaves Written and Expires to whoever stores it.
func (r *Report) Summary() trace.Summary {
	s := trace.Summary{
		Run: r.Run, Job: r.Job, Version: r.RecordedBy, BatchJob: r.BatchJob, User: r.User, Program: r.Program, Command: r.Command,
		Seconds: r.Seconds, Ranks: r.Ranks, Cores: r.Cores, Hosts: r.Hosts, HostNames: trace.MakeHostList(r.HostNames),
		Outcome: string(r.Outcome), Live: r.Live, Stalled: r.Stalled, KilledOnStall: r.KilledOnStall, Partial: r.Partial,
		StateOnly: r.Timeline == nil, ExitStatus: r.ExitStatus, Lost: r.LostCoreSeconds,
	}
	if !r.Started.IsZero() {
		s.Started = r.Started.UnixNano()
	}
	if e := r.Efficiency; e != nil {
		s.Efficiency = &trace.Efficiency{Parallel: e.Parallel, LoadBalance: e.LoadBalance, Communication: e.Communication}
	}
	for i, f := range r.Findings {
		if i == 0 {
			s.Kind, s.Death, s.Severity, s.Verdict = string(f.Kind), string(f.Death), string(f.Severity), f.Summary.String()
		}
		if !slices.ContainsFunc(s.Findings, func(known trace.SummaryFinding) bool { return known.Kind == string(f.Kind) }) {
			s.Findings = append(s.Findings, trace.SummaryFinding{
				Kind: string(f.Kind), Severity: string(f.Severity), Hosts: f.Hosts, Links: f.Links, SecondsSaved: f.SecondsSaved,
			})
		}
	}
	return s.Bounded()
}
