package memory

import (
	"path/filepath"
	"strings"
	"time"

	"mpitrace/trace"
)

// SwapIns counts the pages that the host has read from swap.
func (k Kernel) SwapIns() int64 { return sum(k.read("proc/vmstat"), "pswpin") }

// Quotas follows the cgroups that limit the CPU time of ranks.
type Quotas struct {
	Kernel Kernel

	groups map[Group]*quota
	ranks  map[int][]*quota // by pid
}

type quota struct {
	trace.CPUQuota
	since trace.Time
	first trace.CPUQuota
}

// Add finds the limits above a rank, the first time that it is given.
func (q *Quotas) Add(pid int, now trace.Time) {
	if q.ranks == nil {
		q.groups, q.ranks = map[Group]*quota{}, map[int][]*quota{}
	}
	if _, known := q.ranks[pid]; known {
		return
	}
	q.ranks[pid] = nil
	mount, below, v1 := q.Kernel.locate(pid, "cpu")
	for ; mount != ""; below = filepath.Dir(below) {
		g := Group{q.Kernel, filepath.Join(mount, below), v1}
		if first := g.cpuQuota(); first.Limit > 0 {
			if q.groups[g] == nil {
				q.groups[g] = &quota{since: now, first: first}
			}
			q.groups[g].Ranks++
			q.ranks[pid] = append(q.ranks[pid], q.groups[g])
		}
		if below == "." {
			break
		}
	}
}

// Read returns, by pid, the quota that has held each rank back the most, if any has.
func (q *Quotas) Read(now trace.Time) map[int]*trace.CPUQuota {
	for g, known := range q.groups {
		if read := g.cpuQuota(); read.Limit > 0 { // or else the cgroup has gone with its ranks
			read.Ranks, read.Span = known.Ranks, time.Duration(now-known.since)
			read.Exhausted, read.Throttled = read.Exhausted-known.first.Exhausted, read.Throttled-known.first.Throttled
			known.CPUQuota = read
		}
	}
	worst := map[int]*trace.CPUQuota{}
	for pid, quotas := range q.ranks {
		for _, known := range quotas {
			if read := known.CPUQuota; read.Throttled > 0 && (worst[pid] == nil || read.Throttled > worst[pid].Throttled) {
				worst[pid] = &read
			}
		}
	}
	return worst
}

// cpuQuota has no positive Limit if the group has none.
func (g Group) cpuQuota() trace.CPUQuota {
	limit, period, _ := strings.Cut(g.read("cpu.max", "cpu.cfs_quota_us"), " ")
	if number(limit) <= 0 {
		return trace.CPUQuota{}
	}
	if g.v1 {
		period = g.kernel.read(g.dir, "cpu.cfs_period_us")
	}
	stat := g.kernel.read(g.dir, "cpu.stat")
	return trace.CPUQuota{
		Limit: time.Duration(number(limit)) * time.Microsecond, Period: time.Duration(number(period)) * time.Microsecond,
		Exhausted: sum(stat, "nr_throttled"),
		Throttled: time.Duration(sum(stat, "throttled_time")) + time.Duration(sum(stat, "throttled_usec"))*time.Microsecond,
	}
}
