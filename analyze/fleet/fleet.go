// Package fleet sums up the jobs of a site from their summaries: where core-hours were lost, which
// jobs to look at first, which hosts are suspect, and what got worse.
package fleet

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// Job is the summary of a job, with what its file tells.
type Job struct {
	trace.Summary
	Path string
	// Owner is who answers for the job. The summary's User is only what the file claims.
	Owner string
	UID   int // of the file's owner
	// NoTrace says that only the summary is left, and Private that the reader may not open the trace.
	NoTrace, Private bool
	// OneOfMany says that its trace has other jobs too.
	OneOfMany bool
}

// Options says which jobs to judge.
type Options struct {
	Filter
	// WorseSince, or else Since, divides the jobs that are set against each other.
	WorseSince time.Time
	// Zone is that of dates and days. The default is UTC.
	Zone *time.Location
}

// Analyze judges the jobs. skipped tells of the files that gave none.
func Analyze(all []*Job, skipped Skipped, opts Options) *Result {
	opts.Zone = cmp.Or(opts.Zone, time.UTC)
	jobs := Distinct(all)
	r := &Result{Schema: report.Schema, Skipped: skipped, Copies: len(all) - len(jobs), Notes: []string{}, zone: opts.Zone}
	// A host is judged against the others, and a time against that before it, so each of those
	// filters waits until its comparison has been given the jobs.
	anyTime := those(jobs, opts.hasUserAndProgram)
	onAnyHost := those(anyTime, opts.hasTime)
	anyTime = those(anyTime, opts.hasHost())
	chosen := those(anyTime, opts.hasTime)
	r.FilteredOut = len(jobs) - len(chosen)

	r.sumUp(chosen)
	findings := r.findSuspects(onAnyHost, opts.Hosts)
	r.Worse = []Change{}
	if !opts.WorseSince.IsZero() {
		findings = append(findings, r.findWorse(chosen, opts.WorseSince)...)
	} else if !opts.Since.IsZero() {
		findings = append(findings, r.findWorse(those(anyTime, Filter{Until: opts.Until}.hasTime), opts.Since)...)
	}
	r.Findings = report.Arrange(findings)
	r.Summary = r.headline()
	return r
}

func (r *Result) headline() string {
	t := r.Total
	if t.Jobs == 0 && r.FilteredOut == 0 {
		return "no job has ended yet"
	}
	if t.Jobs == 0 {
		return "no job passes the filters, of " + words.Number(r.FilteredOut)
	}
	return fmt.Sprintf("%s of %s hung and %s failed; %s of %s core-hours were lost (%s)",
		words.Number(t.Hung), words.Count(t.Jobs, "job"), words.Number(t.Failed),
		Hours(t.Lost.Total), Hours(t.CoreHours), words.Percent(t.Lost.Total, t.CoreHours))
}

func those(jobs []*Job, keep func(*Job) bool) []*Job {
	return slices.DeleteFunc(slices.Clone(jobs), func(j *Job) bool { return !keep(j) })
}

// name tells programs apart, which for an interpreter takes its script.
func (j *Job) name() string { return cmp.Or(j.Command, j.Program, "unknown") }

func (j *Job) is(outcome report.Outcome) bool { return j.Outcome == string(outcome) }

// broke counts a job whose recording just stopped too, since that is what the death of a host leaves.
func (j *Job) broke() bool { return !j.is(report.Completed) }

// cause is the kind of the leading finding, with the way of a death.
func (j *Job) cause() string {
	switch {
	case j.Death != "":
		return j.Kind + ": " + j.Death
	case j.Kind != "" && j.Severity != string(report.Note):
		return j.Kind
	case j.broke():
		return "unknown"
	}
	return "no finding"
}

// command returns what to run to learn more, or nothing if the trace is gone.
func (j *Job) command() report.Command {
	if j.NoTrace {
		return ""
	}
	path := j.Path
	if strings.HasPrefix(path, "-") {
		path = "./" + path
	}
	command := "mpitrace analyze "
	if j.OneOfMany {
		command += "--job " + words.Shell(j.Job) + " "
	}
	if command += words.Shell(path); j.Private {
		command += "  # as " + words.Shell(j.Owner)
	}
	return report.Command(command)
}

func (r *Result) time(j *Job) time.Time { return time.Unix(0, j.Started).In(r.zone) }
