package analyze

import (
	"sort"
	"time"

	"mpitrace/analyze/internal/model/clock"
	"mpitrace/analyze/internal/model/history"
	"mpitrace/trace"
)

// Clocks puts the times of a job's hosts on one axis, on which no message arrives before it was sent.
type Clocks struct {
	set    *clock.Set
	hosts  map[*trace.Host]*clock.Clock
	origin int64
	start  time.Time
}

// Align returns the clocks of a job. For several hosts it reads the history, so prefer Report.Clocks
// where there is a report.
func Align(job *trace.Job) *Clocks { return newClocks(job, history.Align(job)) }

func newClocks(job *trace.Job, set *clock.Set) *Clocks {
	origin, wall := set.Origin()
	c := &Clocks{set: set, hosts: map[*trace.Host]*clock.Clock{}, origin: origin, start: time.Unix(0, wall)}
	for i, h := range job.Hosts {
		c.hosts[h] = &set.Clocks[i]
	}
	return c
}

// Clocks returns the clocks that the report's times are on, or nil where history was not read.
func (r *Report) Clocks() *Clocks {
	if r.Timeline == nil {
		return nil
	}
	return r.Timeline.clocks
}

// Start returns when the job made its first MPI call, by the wall clock of its first host.
func (c *Clocks) Start() time.Time { return c.start }

// Since returns how long after Start a host of the job had a time.
func (c *Clocks) Since(host *trace.Host, t trace.Time) time.Duration {
	return time.Duration(c.hosts[host].At(t) - c.origin)
}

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
func Walk(job *trace.Job, clocks *Clocks, visit func(*Step) error) error {
	return history.Walk(job, clocks.set, visit)
}

// Critical reports whether the critical path runs through a call.
func (t *Timeline) Critical(s *Step) bool {
	path, from, to := t.CriticalPath, (s.Enter + s.Waiting).Seconds(), s.Exit.Seconds()
	for i := sort.Search(len(path), func(i int) bool { return path[i].To >= from }); i < len(path) && path[i].From <= to; i++ {
		if path[i].Rank == s.Rank {
			return true
		}
	}
	return false
}
