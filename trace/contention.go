package trace

import "time"

// Usage is what a rank's process has had of its host's cores and memory since it started.
type Usage struct {
	At  Time          `json:"at"`
	Age time.Duration `json:"age"`
	// Threads counts those that wanted a core for a tenth of Age or more. CPUs is the union of their
	// bindings, and CPUTime and RunDelay are their sums.
	Threads  int           `json:"threads,omitempty"`
	CPUs     string        `json:"cpus,omitempty"`
	CPUTime  time.Duration `json:"cpu_time,omitempty"`
	RunDelay time.Duration `json:"run_delay,omitempty"`

	// Swapped is the most of its memory that was seen in swap, and SwapFaults its major faults while
	// there was some. Paging bounds the time that they took.
	Swapped    int64         `json:"swapped,omitempty"`
	SwapFaults int64         `json:"swap_faults,omitempty"`
	Paging     time.Duration `json:"paging,omitempty"`

	Quota *CPUQuota `json:"quota,omitempty"`
}

// CPUQuota is the limit of the cgroup that has held a rank back the most: Limit of CPU time in each Period.
type CPUQuota struct {
	Limit  time.Duration `json:"limit"`
	Period time.Duration `json:"period"`
	Ranks  int           `json:"ranks"` // of the job, under it
	// Within Span it ran out in Exhausted periods. Throttled is the kernel's sum over the CPUs.
	Span      time.Duration `json:"span"`
	Exhausted int64         `json:"exhausted"`
	Throttled time.Duration `json:"throttled"`
}

// Load is what a host did during the Span for which it was watched.
type Load struct {
	Span time.Duration `json:"span"`
	// Allowed has the CPUs to which the job could bind, of which PerCore make a core.
	Allowed string `json:"allowed,omitempty"`
	PerCore int    `json:"per_core,omitempty"`
	// Idle and Stolen are per cent of the Span, by CPU. A hypervisor steals time.
	Idle    []int `json:"idle,omitempty"`
	Stolen  []int `json:"stolen,omitempty"`
	SwapIns int64 `json:"swap_ins,omitempty"` // pages
	// Rivals has the user's own processes that were busy on the CPUs for which ranks waited, the
	// busiest first. Of other users' processes, Strangers says only that some were.
	Rivals    []Rival `json:"rivals,omitempty"`
	Strangers bool    `json:"strangers,omitempty"`
}

// Rival is a process that is no rank of the job on its host.
type Rival struct {
	PID     int    `json:"pid"`
	Program string `json:"program"`
}

// MostRivals bounds Load.Rivals.
const MostRivals = 8

func validContention(h *Host) {
	const mostTasks = 1 << 16
	if l := h.Load; l != nil {
		validTime(&l.Span)
		clamp(&l.PerCore, 1, mostTasks)
		clamp(&l.SwapIns, 0, maxBytes)
		l.Rivals, l.Idle, l.Stolen = truncated(l.Rivals, MostRivals), truncated(l.Idle, mostTasks), truncated(l.Stolen, mostTasks)
		for _, shares := range [][]int{l.Idle, l.Stolen} {
			for i := range shares {
				clamp(&shares[i], 0, 100)
			}
		}
	}
	for _, r := range h.Ranks {
		u := r.Usage
		if u == nil || u.Age <= 0 {
			r.Usage = nil
			continue
		}
		validTime(&u.At)
		validTime(&u.Age, &u.CPUTime, &u.RunDelay, &u.Paging)
		clamp(&u.Threads, 0, mostTasks)
		clamp(&u.Swapped, 0, maxBytes)
		clamp(&u.SwapFaults, 0, maxBytes)
		if q := u.Quota; q == nil || q.Span <= 0 || q.Period <= 0 {
			u.Quota = nil
		} else {
			validTime(&q.Limit, &q.Period, &q.Span, &q.Throttled)
			clamp(&q.Ranks, 1, mostTasks)
			clamp(&q.Exhausted, 0, maxBytes)
		}
	}
}
