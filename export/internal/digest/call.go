package digest

import (
	"slices"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// ID names a call by its place in its rank's history. Open calls come after all of that.
type ID struct {
	Rank  int32
	Index uint64
}

// SenderOf returns the call that began to send a message.
func SenderOf(m analyze.Message) ID { return ID{m.From, m.Index} }

// Call is one call, or one run of failed polls.
type Call struct {
	*trace.Call
	ID
	Enter, Exit time.Duration
	Count       uint64
	// Open says that it had not returned by Exit, and Stuck that the job hung or died meanwhile.
	Open, Stuck bool
	// Notes is nil for a call that is folded.
	*Notes
}

// Notes is what matching a call with those of other ranks has shown.
type Notes struct {
	Waiting time.Duration
	// Cause is the rank that most of Waiting is charged to, or trace.NoPeer.
	Cause    int32
	Critical bool
	Received []analyze.Message
	// Messages is how many it received, of which Received has the first.
	Messages int
}

// Time returns the selected part of a call's time in MPI, of which a run of failed polls has none.
func (j *Job) Time(c *Call) time.Duration {
	if c.Folded {
		return 0
	}
	from, to := j.Clip(c.Enter, c.Exit)
	return to - from
}

// OpenCalls returns the calls and runs of polls that a rank had not finished, if their time is selected.
func (j *Job) OpenCalls(r *trace.Rank) []Call {
	var open []Call
	analysis, now := j.Report, j.Job.StateTime(r)
	doomed := analysis.Outcome == report.Hung || analysis.Outcome == report.Failed
	add := func(t *trace.Thread, s *trace.Signature, until trace.Time, polls uint64) {
		c := Call{
			Call:  &trace.Call{Signature: s, Thread: t.ID, Ops: append(awaited(r, t), j.Job.OpenCall(r, s).Ops...), Folded: polls > 0},
			ID:    ID{r.Rank, uint64(j.Job.EventCount(r.Rank)) + uint64(len(open))},
			Enter: j.Since(r.Rank, t.Since), Exit: j.Since(r.Rank, max(until, t.Since)), Count: max(polls, 1),
			Open: true, Stuck: doomed && (polls == 0 || j.polling[r.Rank]), Notes: &Notes{Cause: trace.NoPeer},
		}
		if j.Overlaps(c.Enter, c.Exit) {
			open = append(open, c)
		}
	}
	for i := range r.Threads {
		t := &r.Threads[i]
		for _, poll := range t.Polling {
			if poll.Count > 0 {
				add(t, poll.Call, min(poll.Seen, now), poll.Count)
			}
		}
		if t.Open != nil {
			add(t, t.Open, now, 0)
		}
	}
	return open
}

// awaited returns the operations that a thread waits for or tests.
func awaited(r *trace.Rank, t *trace.Thread) []trace.Op {
	var ops []trace.Op
	numbers := slices.Sorted(slices.Values(t.Awaits))
	for _, request := range r.Requests {
		if _, found := slices.BinarySearch(numbers, request.Request); found {
			ops = append(ops, request.Op)
		}
	}
	return ops
}
