package memory

import (
	"slices"

	"mpitrace/trace"
)

// Watcher follows the memory of a job's ranks on one host. It is for one goroutine at a time.
type Watcher struct {
	kernel    Kernel
	log       *Log
	hostKills counter
	cgroups   map[Group]*counter // of kills
	limits    []*limit
	ranks     map[int]*rank // by pid
}

// A counter tells when one of the kernel's counts last rose, leaving out what it began with.
type counter struct {
	count int64
	rose  trace.Time
}

func (c *counter) note(count int64, now trace.Time) {
	if count > c.count {
		c.count, c.rose = count, now
	}
}

type limit struct {
	trace.MemoryLimit
	group    Group
	refusals counter
}

type rank struct {
	trace.Memory
	series series
	kills  *counter
	closed bool // it has been looked at since its end
}

// Process is a rank to look at.
type Process struct {
	PID  int
	Gone bool
}

// Reading is all that is known so far. It shares nothing with the Watcher.
type Reading struct {
	Ranks  map[int]*trace.Memory // by pid
	Limits []trace.MemoryLimit
	// Share is how much of its limit the ranks under the fullest one hold, from 0 to 1.
	Share float64
	// Kill says that the out-of-memory killer has struck since the last reading.
	Kill bool
}

// Watch takes no notice of kills before it.
func Watch(k Kernel) *Watcher {
	return &Watcher{kernel: k, log: k.OpenLog(), hostKills: counter{count: k.Kills()}, cgroups: map[Group]*counter{}, ranks: map[int]*rank{}}
}

func (w *Watcher) add(pid int) {
	own, binding := w.kernel.Groups(pid)
	if w.cgroups[own] == nil {
		w.cgroups[own] = &counter{count: own.Kills()}
	}
	index := slices.IndexFunc(w.limits, func(l *limit) bool { return l.group == binding })
	if index < 0 {
		index = len(w.limits)
		w.limits = append(w.limits, &limit{
			MemoryLimit: trace.MemoryLimit{Bytes: binding.Limit(), Cgroup: binding.IsCgroup()},
			group:       binding, refusals: counter{count: binding.Refusals()},
		})
	}
	w.ranks[pid] = &rank{Memory: trace.Memory{Limit: index}, kills: w.cgroups[own]}
}

// Read looks at the ranks. The kernel counts a kill before its victim ends, so a reading after an
// end has it.
func (w *Watcher) Read(processes []Process, now trace.Time) Reading {
	// Sizes come first: after one rank's end, the launcher is about to kill the rest.
	sizes, ends := map[int]int64{}, false
	for _, p := range processes {
		if !p.Gone {
			sizes[p.PID] = w.kernel.Own(p.PID)
		}
		if w.ranks[p.PID] == nil && !p.Gone {
			w.add(p.PID)
		}
		ends = ends || sizes[p.PID] == 0
	}
	w.hostKills.note(w.kernel.Kills(), now)
	reading := Reading{Ranks: map[int]*trace.Memory{}, Kill: w.hostKills.rose == now}
	var victims map[int]int64
	if reading.Kill || ends {
		victims = w.log.Victims()
		for group, kills := range w.cgroups {
			kills.note(group.Kills(), now)
		}
	}
	held := make([]int64, len(w.limits))
	for _, p := range processes {
		r := w.ranks[p.PID]
		if r == nil {
			continue
		}
		if !r.closed {
			r.CgroupKill, r.HostKill, r.closed = r.kills.rose, w.hostKills.rose, p.Gone
			r.note(sizes[p.PID], victims[p.PID], now)
		}
		held[r.Limit] += sizes[p.PID]
		memory := r.Memory
		memory.Series = slices.Clone(r.series.samples)
		reading.Ranks[p.PID] = &memory
	}
	for i, l := range w.limits {
		if reading.Kill || ends {
			l.refusals.note(l.group.Refusals(), now)
			l.Reached = l.refusals.rose != 0
		} else {
			l.Others = max(l.group.Used()-held[i], 0)
		}
		reading.Limits, reading.Share = append(reading.Limits, l.MemoryLimit), max(reading.Share, float64(held[i])/float64(max(l.Bytes, 1)))
	}
	return reading
}

func (r *rank) note(size, logged int64, now trace.Time) {
	switch {
	case logged > 0:
		r.Killed, r.Last = true, trace.MemorySample{At: now, Bytes: logged}
	case size == 0 || r.Killed:
	case size < r.Last.Bytes && r.HostKill == now: // the kernel may be taking a victim's pages
	default:
		r.Last = trace.MemorySample{At: now, Bytes: size}
		r.series.add(r.Last)
	}
	r.Peak = max(r.Peak, r.Last.Bytes)
}
