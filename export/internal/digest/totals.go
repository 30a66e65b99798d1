package digest

import (
	"time"

	"mpitrace/analyze"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// Key says whose calls a Total sums.
type Key struct {
	Site trace.SiteID
	Comm trace.CommID
	Rank int32
	Func calls.Func
	Part Part
}

// Part tells the calls of one place apart from the code that leads up to them.
type Part uint16

// The parts.
const (
	Returned Part = iota
	Open
	Before // it has nothing but Caused
)

// Total is where some of a job's time went.
type Total struct {
	Calls, Bytes  uint64
	Time, Waiting time.Duration
	// Caused is the waiting of other ranks, selected or not, that is charged here.
	Caused time.Duration
}

// Totals sums the selected calls. Calls, Bytes and Time come from the ledgers, and so hold where
// history was dropped, unless a span of time is selected. Time suspended is left out.
type Totals struct {
	Sums map[Key]*Total

	job    *Job
	merged bool
}

// Totals returns sums that are complete once Add has seen a Walk. With merged, Rank and Comm are
// zero in every Key.
func (j *Job) Totals(merged bool) *Totals {
	t := &Totals{Sums: map[Key]*Total{}, job: j, merged: merged}
	for _, r := range j.Ranks {
		if j.Timed() {
			t.addOpen(r)
			continue
		}
		for sum, returned := range j.Job.Totals(r) {
			key := Key{sum.Site, sum.Comm, r.Rank, sum.Func, Open}
			if returned {
				key.Part = Returned
			}
			t.of(key).add(sum.Calls, sum.Bytes, sum.Time)
		}
	}
	return t
}

// addOpen adds the selected part of a rank's open calls.
func (t *Totals) addOpen(r *trace.Rank) {
	for _, c := range t.job.OpenCalls(r) {
		bytes := uint64(t.job.Job.OpenCall(r, c.Signature).Moved())
		t.of(Key{c.Site, c.Comm, r.Rank, c.Func, Open}).add(c.Count, bytes, t.job.Time(&c))
	}
}

func (t *Totals) of(key Key) *Total {
	if t.merged {
		key.Rank, key.Comm = 0, 0
	}
	total := t.Sums[key]
	if total == nil {
		total = new(Total)
		t.Sums[key] = total
	}
	return total
}

func (t *Total) add(calls, bytes uint64, spent time.Duration) {
	t.Calls, t.Bytes, t.Time = t.Calls+calls, t.Bytes+bytes, t.Time+spent
}

// Add adds what only the history knows of a call.
func (t *Totals) Add(step *analyze.Step) {
	j, e := t.job, step.Event
	key, selected := Key{e.Call.Site, e.Call.Comm, step.Rank, e.Call.Func, Returned}, j.Source.Ranks.Has(step.Rank)
	if selected && j.Timed() {
		t.of(key).add(e.Count, 0, j.Time(&Call{Call: e.Call, Enter: step.Enter, Exit: step.Exit}))
		for origin, bytes := range e.Call.Totals {
			t.of(Key{origin.Site, origin.Comm, step.Rank, origin.Func, Returned}).Bytes += bytes * e.Count
		}
	}
	resumed := step.Enter
	for _, s := range step.Suspensions {
		if resumed = time.Duration(s.To); selected {
			from, to := j.Clip(time.Duration(s.From), resumed)
			t.of(key).Time -= min(to-from, t.of(key).Time)
		}
	}
	if step.Waiting == 0 {
		return
	}
	// A call waits first, and then transfers.
	from, to := j.Clip(resumed, resumed+step.Waiting)
	if selected {
		t.of(key).Waiting += to - from
	}
	share := float64(to-from) / float64(step.Waiting)
	for _, charge := range step.Charges {
		if j.Source.Ranks.Has(charge.Rank) {
			cause := Key{Site: charge.Site, Rank: charge.Rank, Func: charge.Func, Part: Before}
			if charge.Inside {
				cause.Part = Returned
			}
			t.of(cause).Caused += time.Duration(share * float64(charge.Time))
		}
	}
}
