package analyze

import (
	"iter"

	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// Reports yields the report on each job of a trace, in order.
func Reports(t *trace.Trace, opts Options) iter.Seq2[*report.Report, error] {
	return func(yield func(*report.Report, error) bool) {
		for _, job := range t.Jobs {
			if !yield(jobAmong(job, Tied(job, t.Jobs), opts)) {
				return
			}
		}
	}
}
