package process

import (
	"math"
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"mpitrace/internal/record/memory"
	"mpitrace/trace"
)

// A HostMeter follows what a host's CPUs and swap do, from its first reading on.
type HostMeter struct {
	Kernel memory.Kernel

	since   trace.Time
	first   map[int64]procfs.CPUStat
	swapIns int64
	fixed   trace.Load
}

// Read returns nil if the kernel tells nothing.
func (h *HostMeter) Read(now trace.Time) *trace.Load {
	proc, err := procfs.NewFS(filepath.Join(string(h.Kernel), "proc"))
	if err != nil {
		return nil
	}
	stat, err := proc.Stat()
	if err != nil {
		return nil
	}
	swapIns := h.Kernel.SwapIns()
	if h.first == nil {
		h.since, h.first, h.swapIns = now, stat.CPU, swapIns
		var allowed unix.CPUSet
		_ = unix.SchedGetaffinity(0, &allowed) // an agent has no binding but its cpuset
		siblings := readCPUs(filepath.Join(string(h.Kernel), "sys/devices/system/cpu/cpu0/topology/thread_siblings_list"))
		h.fixed = trace.Load{Allowed: formatSet(&allowed), PerCore: siblings.Count()}
	}
	load := h.fixed
	if load.Span, load.SwapIns = time.Duration(now-h.since), swapIns-h.swapIns; load.Span == 0 {
		return &load
	}
	percent := func(seconds float64) int { return int(math.Round(100 * seconds / load.Span.Seconds())) }
	for cpu, times := range stat.CPU {
		first, known := h.first[cpu]
		if !known {
			continue
		}
		for len(load.Idle) <= int(cpu) {
			load.Idle, load.Stolen = append(load.Idle, 0), append(load.Stolen, 0)
		}
		load.Idle[cpu], load.Stolen[cpu] = percent(times.Idle+times.Iowait-first.Idle-first.Iowait), percent(times.Steal-first.Steal)
	}
	return &load
}
