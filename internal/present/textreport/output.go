package textreport

import (
	"mpitrace/analyze/report"
	"mpitrace/internal/present/term"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// output shows the job's last lines, or says how to get them.
func (p *page) output(r *report.Report) {
	const most, title = 20, "The job's last output"
	switch {
	case len(r.Output) > 0:
		p.heading(title)
		earlier := max(len(r.Output)-most, 0)
		if earlier > 0 {
			p.labelled(term.Dim, "  ", "after "+words.Count(earlier, "more line")+", which --json lists:")
		}
		for _, line := range r.Output[earlier:] {
			p.labelled(term.Dim, "  | ", line)
		}
	case len(r.KeptOutput) > 0:
		p.heading(title)
		p.line("  withheld, as it may hold secrets and the trace may not be yours; --with-output shows it")
	case r.NoOutput == trace.OutputNotAFile && (r.Outcome == report.Failed || r.Outcome == report.Hung):
		p.heading(title)
		p.line("  not kept, as it went to no file that mpitrace could read; to keep it, end the command with: > job.log 2>&1")
	}
}
