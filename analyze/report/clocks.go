package report

import (
	"time"

	"mpitrace/analyze/internal/model/clock"
	"mpitrace/trace"
)

// Clocks puts the times of a job's hosts on one axis, on which no message arrives before it was sent.
type Clocks struct {
	set    *clock.Set
	hosts  map[*trace.Host]*clock.Clock
	origin int64
	start  time.Time
}

// NewClocks is for package analyze, from which others get their Clocks.
func NewClocks(job *trace.Job, set *clock.Set) *Clocks {
	origin, wall := set.Origin()
	c := &Clocks{set: set, hosts: map[*trace.Host]*clock.Clock{}, origin: origin, start: time.Unix(0, wall)}
	for i, h := range job.Hosts {
		c.hosts[h] = &set.Clocks[i]
	}
	return c
}

// Start returns when the job made its first MPI call, by the wall clock of its first host.
func (c *Clocks) Start() time.Time { return c.start }

// Since returns how long after Start a host of the job had a time.
func (c *Clocks) Since(host *trace.Host, t trace.Time) time.Duration {
	return time.Duration(c.hosts[host].At(t) - c.origin)
}

// Set returns the alignment itself, for package analyze.
func (c *Clocks) Set() *clock.Set { return c.set }
