// Package dump writes all that a trace holds, one record a line, as text or as JSON Lines.
package dump

import (
	"bufio"
	"cmp"
	"io"
	"slices"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/export"
	"mpitrace/export/internal/digest"
	"mpitrace/trace"
)

// Options says what to dump, and how.
type Options struct {
	export.Selection
	JSON bool
	// WithOutput adds the kept output, which may hold secrets.
	WithOutput bool
	Progress   func(done, total int64)
	Code       report.CodeRules
	// Warn, unless nil, hears of each part of the history that can't be read.
	Warn func(string)
}

// Write dumps some jobs of a trace: the state of each, its network history, its samples, and its calls
// in order of their ends. A job that has nothing selected is left out, unless all are.
func Write(w io.Writer, t *trace.Trace, jobs []*trace.Job, options Options) error {
	var selected []*digest.Job
	var probed []*trace.Host
	var refusal error
	for _, job := range jobs {
		if job.Preflight() != nil {
			probed = append(probed, job.Hosts...)
			continue
		}
		analysis, err := analyze.Job(job, analyze.Options{StateOnly: true, Code: options.Code})
		if err != nil {
			return err
		}
		part, err := digest.New(export.Source{Job: job, Report: analysis, Selection: options.Selection, Progress: options.Progress})
		if refusal = cmp.Or(refusal, err); err == nil {
			selected = append(selected, part)
		}
	}
	if len(selected) == 0 && refusal != nil {
		return refusal
	}
	p := &printer{out: bufio.NewWriterSize(w, 1<<16), json: options.JSON}
	if t.Run != nil {
		p.record("run", t.Run)
		for _, output := range t.Run.Outputs {
			if options.WithOutput && slices.ContainsFunc(jobs, func(job *trace.Job) bool { return job.ID == output.Job }) {
				p.record("output", field("job", output.Job).with("lines", t.Run.OutputOf(output.Job)))
			}
		}
	}
	for _, warning := range t.Warnings {
		p.record("warning", fields{{Name: "text", Value: warning}})
	}
	for _, h := range probed {
		p.probedHost(h)
	}
	for _, job := range selected {
		p.state(job)
		for _, warning := range slices.Concat(p.networkHistory(job), p.samples(job), unreadable(job)) {
			if p.record("warning", field("text", warning)); options.Warn != nil {
				options.Warn(warning)
			}
		}
		if err := p.calls(job); err != nil {
			return err
		}
	}
	return cmp.Or(p.err, p.out.Flush())
}
