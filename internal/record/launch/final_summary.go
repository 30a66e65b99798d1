package launch

import (
	"math"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

const (
	// The history is read for a job's summary if that takes no noticeable time: a moment, and this
	// share of the job's own time, up to what rank 0 of "mpitrace exec" can wait.
	leastAllowance, mostAllowance = 30 * time.Millisecond, 2 * time.Second
	allowanceShare                = 0.002
	// mergeAllowance is that of "mpitrace merge", which holds up no job.
	mergeAllowance = 30 * time.Second
)

// stamped dates summaries, in place.
func stamped(all []trace.Summary, now time.Time) []trace.Summary {
	for i := range all {
		s := &all[i]
		if s.Written, s.Expires = now.UnixNano(), 0; s.Live {
			s.Expires = now.Add(summaryLife).UnixNano()
		}
	}
	return all
}

// summariesWithin sums up a trace, with its history if reading that fits the allowance. A trace
// that can't be summed up is still worth sealing.
func summariesWithin(allowance time.Duration, t *trace.Trace, code report.CodeRules) []trace.Summary {
	defer func() { _ = recover() }() // the closing summary tells of a defect
	all, _ := analyze.Summaries(t, analyze.Options{StateOnly: readingTime(t) > allowance, Code: code})
	return stamped(all, time.Now())
}

// readingTime estimates what the history adds to an analysis, by the rates in docs/performance.md.
func readingTime(t *trace.Trace) (sum time.Duration) {
	const perEvent, perRank, fewRanks = 100 * time.Nanosecond, 100 * time.Microsecond, 64
	for _, job := range t.Jobs {
		slowness := math.Sqrt(max(float64(job.Size)/fewRanks, 1))
		for r := range job.Ranks {
			sum += perRank + time.Duration(slowness*float64(job.EventCount(r.Rank)))*perEvent
		}
	}
	return sum
}

// sumUpSealed publishes the summaries of the trace that is being sealed.
func (s *session) sumUpSealed(t *trace.Trace) []trace.Summary {
	ran := time.Since(time.Unix(0, s.run.Start))
	allowance := min(leastAllowance+time.Duration(allowanceShare*float64(ran)), mostAllowance)
	all := summariesWithin(allowance, t, s.recording.Code)
	s.keeper.replace(all)
	return all
}

// sumUpUnsealed publishes the summaries of a trace that stays in parts, and was opened for its state.
func (s *session) sumUpUnsealed(t *trace.Trace) {
	s.keeper.replace(summariesWithin(0, t, s.recording.Code))
}
