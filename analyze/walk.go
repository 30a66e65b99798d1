package analyze

import (
	"sort"

	"mpitrace/analyze/internal/model/history"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// Align returns the clocks of a job. For several hosts it reads the history, so prefer Report.Clocks
// where there is a report.
func Align(job *trace.Job) *report.Clocks { return report.NewClocks(job, history.Align(job)) }

type (
	// Step is one call that returned, or one run of failed polls, with what the analysis knows of it.
	Step = history.Step
	// Charge is a share of a Step's waiting, and the rank and code that caused it.
	Charge = history.Charge
	// Message names the call that sent what a Step received.
	Message = history.Message
)

// Walk visits the history of all ranks in order of aligned exit, in bounded memory. It stops at the
// first error from visit, and returns that. The Step is overwritten by the next.
func Walk(job *trace.Job, clocks *report.Clocks, visit func(*Step) error) error {
	return history.Walk(job, clocks.Set(), visit)
}

// Critical reports whether the critical path runs through a call.
func Critical(t *report.Timeline, s *Step) bool {
	path, from, to := t.CriticalPath, (s.Enter + s.Waiting).Seconds(), s.Exit.Seconds()
	for i := sort.Search(len(path), func(i int) bool { return path[i].To >= from }); i < len(path) && path[i].From <= to; i++ {
		if path[i].Rank == s.Rank {
			return true
		}
	}
	return false
}
