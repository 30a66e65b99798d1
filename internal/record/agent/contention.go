package agent

import (
	"cmp"
	"slices"
	"time"

	"mpitrace/internal/record/memory"
	"mpitrace/internal/record/process"
	"mpitrace/trace"
)

const (
	// Readings are sums since the start, so one serves until it misses a part in staleParts, or longestStale.
	staleParts   = 16
	longestStale = 5 * time.Second
	// threadsPerPulse bounds the reading of /proc. The ranks that it leaves out come first next time.
	threadsPerPulse = 128
	threadsAtEnd    = 1024
)

// contention is the source of what keeps ranks from running: their own threads, other processes, CPU
// quotas, swap and a hypervisor.
type contention struct {
	load  *trace.Load
	usage map[int]trace.Usage // by pid
	quota map[int]*trace.CPUQuota

	// These belong to gather.
	now    func() trace.Time
	ranks  map[int]*meteredRank
	due    []*meteredRank
	meters []*process.Meter
	ending bool
	host   process.HostMeter
	quotas memory.Quotas
	rivals process.Rivals

	nextLoad  *trace.Load
	nextQuota map[int]*trace.CPUQuota
}

type meteredRank struct {
	pid   int
	meter *process.Meter
	usage trace.Usage
}

func (c *contention) newRunner() *runner {
	c.usage, c.ranks, c.host.Kernel, c.quotas.Kernel = map[int]trace.Usage{}, map[int]*meteredRank{}, "/", "/"
	return &runner{source: c, subject: "the load of the host"}
}

func (c *contention) prepare(a *agent, why occasion) bool {
	c.now, c.due, c.ending = a.clock.Now, c.due[:0], why&onEnd != 0
	for _, r := range a.ranks {
		pid := r.hello.PID
		if c.ranks[pid] == nil {
			c.ranks[pid] = &meteredRank{pid: pid, meter: process.NewMeter(pid)}
			c.meters = append(c.meters, c.ranks[pid].meter)
		}
		if m := c.ranks[pid]; !r.gone && time.Duration(c.now()-m.usage.At) >= min(m.usage.Age/staleParts, longestStale) {
			c.due = append(c.due, m)
		}
	}
	return len(c.due) > 0 || c.nextLoad == nil
}

func (c *contention) gather() {
	budget := threadsPerPulse
	if c.ending {
		budget = threadsAtEnd
	}
	slices.SortFunc(c.due, func(x, y *meteredRank) int { return cmp.Compare(x.usage.At, y.usage.At) })
	for _, m := range c.due {
		if budget <= 0 {
			break
		}
		if usage, threads := m.meter.Read(); threads > 0 {
			usage.At = c.now()
			m.usage, budget = usage, budget-threads
			c.quotas.Add(m.pid, usage.At)
		}
	}
	c.nextLoad, c.nextQuota = c.host.Read(c.now()), c.quotas.Read(c.now())
	if !c.ending { // ranks that end wait for this source
		c.rivals.Search(c.meters)
	}
	if c.nextLoad != nil {
		c.rivals.AddTo(c.nextLoad)
	}
}

func (c *contention) report(*agent) {
	c.load, c.quota = c.nextLoad, c.nextQuota
	for _, m := range c.due {
		c.usage[m.pid] = m.usage
	}
}

// addTo completes a snapshot.
func (c *contention) addTo(host *trace.Host) {
	host.Load = c.load
	for _, r := range host.Ranks {
		if usage := c.usage[r.PID]; usage.Age > 0 {
			usage.Quota = c.quota[r.PID]
			r.Usage = &usage
		}
	}
}
