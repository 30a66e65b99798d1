package textreport

import (
	"cmp"
	"fmt"
	"slices"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/term"
	"mpitrace/internal/present/words"
)

// OtherJobs has a line for each error and warning of the trace's other jobs, the errors first, and for
// each such job that did not complete or is partial and has neither.
func OtherJobs(r *report.Report) []string {
	const most = 10
	var errors, others []string
	for _, job := range r.Jobs {
		if job.Job == r.Job {
			continue
		}
		name, before := fmt.Sprintf("job %s (%s, %s)", job.Job, job.Program, outcomeOf(job)), len(errors)+len(others)
		for _, f := range job.Findings {
			switch line := fmt.Sprintf("%s, %s: %s [%s]", name, f.Severity, f.Summary, f.Kind); f.Severity {
			case report.Error:
				errors = append(errors, line)
			case report.Warning:
				others = append(others, line)
			}
		}
		if len(errors)+len(others) == before && (job.Outcome != report.Completed || job.Partial) {
			others = append(others, name)
		}
	}
	lines := slices.Concat(errors, others)
	if len(lines) > most {
		return append(lines[:most], fmt.Sprintf("%s of other jobs, which \"mpitrace analyze --json\" lists", words.Count(len(lines)-most, "more finding")))
	}
	return lines
}

func outcomeOf(job report.JobOutcome) string {
	outcome := string(job.Outcome)
	if job.KilledOnStall {
		outcome += ", ended by --kill-on-stall"
	}
	if job.Partial {
		outcome += ", partial trace"
	}
	return outcome
}

func (p *page) otherJobs(r *report.Report) {
	for i, line := range OtherJobs(r) {
		if i == 0 {
			p.blank()
		}
		p.labelled(term.Yellow, "Also: ", line)
	}
}

func (p *page) jobs(r *report.Report) {
	const most = 20
	if len(r.Jobs) < 2 {
		return
	}
	p.heading(fmt.Sprintf("This report is about job %s. Pick another with --job", r.Job))
	rows := [][]string{{"job", "program", "ranks", "outcome", "findings"}}
	for _, job := range r.Jobs[:min(len(r.Jobs), most)] {
		var kinds []string
		for _, f := range job.Findings {
			kinds = append(kinds, fmt.Sprintf("%s (%s)", f.Kind, f.Severity))
		}
		rows = append(rows, []string{job.Job, job.Program, words.Number(job.Ranks), outcomeOf(job), cmp.Or(words.List(slices.Compact(kinds)), "-")})
	}
	p.table("llrll", rows)
	p.andMore(len(r.Jobs)-most, "more job")
}
