package compare

import (
	"maps"
	"slices"

	"mpitrace/analyze/internal/model/facts"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// Whole is what a Run keeps of its job's report. Nothing in it grows with the ranks or the calls.
type Whole struct {
	// Program is the same at any number of ranks, also for a job of several programs.
	Program string
	Hosts   int
	Traced  int // ranks that the trace has
	// Seconds is that of Efficiency, or else that of the mean rank.
	Seconds float64
	// Starved is the share of their lives in which the ranks lacked a core, if that cost real time.
	Starved    float64
	Error      *report.Finding // the first
	Efficiency *report.Efficiency
	Time       *report.Time
	Profile    []report.FunctionTime
	// SampledSeconds is the time of which Profile has the most, and zero if its samples are too few.
	SampledSeconds float64
	Waiting        report.Waiting
	Sites          []report.SiteTime
	Codes          []report.CodeTime
}

func (r *Run) wholeOf(job *trace.Job, analysis *report.Report) Whole {
	programs := map[string]bool{}
	for rank := range job.Ranks {
		programs[rank.Name()] = true
	}
	w := Whole{
		Program: facts.Join(slices.Collect(maps.Keys(programs))), Hosts: analysis.Hosts, Traced: max(r.traced, 1), Seconds: r.Seconds,
		Efficiency: analysis.Efficiency, Time: analysis.Time, Profile: analysis.Profile,
	}
	if w.Efficiency != nil {
		w.Seconds = w.Efficiency.Seconds
	}
	if s := analysis.Sampling; s != nil && !s.Few {
		w.SampledSeconds = s.Seconds
	}
	if t := analysis.Timeline; t != nil {
		w.Waiting, w.Sites, w.Codes = t.Waiting, t.Sites, t.Codes
	}
	if analysis.HasError() {
		first := analysis.Findings[0]
		w.Error = &first
	}
	if r.delayShare >= threshold.StarvedRun || slices.ContainsFunc(analysis.Findings, func(f report.Finding) bool {
		return f.Kind == report.CPUOversubscribed && f.Severity == report.Warning
	}) {
		w.Starved = r.delayShare
	}
	return w
}

// IsSeries reports whether runs are of one program, which completed at several numbers of ranks.
func IsSeries(runs []*Run) bool {
	counts := map[int]bool{}
	for _, run := range runs {
		if run.Whole.Program != runs[0].Whole.Program {
			return false
		}
		if run.Outcome == report.Completed {
			counts[run.Ranks] = true
		}
	}
	return len(counts) > 1
}

// OtherChanges names the facts in which runs differ, but for those that follow from their numbers of ranks.
func OtherChanges(runs []*Run) (names []string) {
	for _, change := range changesOf(runs) {
		if slices.Contains([]string{facts.Library, facts.CPU}, change.Fact) || facts.IsSetting(change.Fact) {
			names = append(names, change.Fact)
		}
	}
	return names
}
