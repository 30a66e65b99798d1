package trace

// Memory is a rank's own resident memory: its anonymous pages, without files and shared pages.
type Memory struct {
	// Series has the lowest reading of each stretch of the run, oldest first, so that what is freed
	// again leaves no mark. Stretches grow with the run.
	Series []MemorySample `json:"series,omitempty"`
	Last   MemorySample   `json:"last"`
	Peak   int64          `json:"peak"`
	Limit  int            `json:"limit"` // index into its host's MemoryLimits

	// CgroupKill and HostKill are when the out-of-memory killer was last found to have killed some
	// process in the rank's cgroup, and on its host, up to the rank's end.
	CgroupKill Time `json:"cgroup_kill,omitempty"`
	HostKill   Time `json:"host_kill,omitempty"`
	// Killed says that the kernel's log names the rank as a victim. Last is then from there.
	Killed bool `json:"killed,omitempty"`
}

// MemorySample is one reading.
type MemorySample struct {
	At    Time  `json:"at"`
	Bytes int64 `json:"bytes"`
}

// MemoryLimit is the tightest bound on the memory of some ranks of a host, taken together.
type MemoryLimit struct {
	Bytes  int64 `json:"bytes"`
	Cgroup bool  `json:"cgroup,omitempty"` // or else it is the host's memory
	// Others is what counted against it beside the ranks' own memory, when all of them last ran:
	// other processes and shared pages, but no cache.
	Others int64 `json:"others,omitempty"`
	// Reached says that the cgroup came up against it during the job.
	Reached bool `json:"reached,omitempty"`
}

const maxMemorySamples = 256

func validMemory(h *Host) {
	for i := range h.MemoryLimits {
		clamp(&h.MemoryLimits[i].Bytes, 1, maxBytes)
		clamp(&h.MemoryLimits[i].Others, 0, maxBytes)
	}
	for _, r := range h.Ranks {
		m := r.Memory
		if m == nil || m.Limit < 0 || m.Limit >= len(h.MemoryLimits) {
			r.Memory = nil
			continue
		}
		m.Series = truncated(m.Series, maxMemorySamples)
		for i := range m.Series {
			m.Series[i].validate()
		}
		m.Last.validate()
		clamp(&m.Peak, 0, maxBytes)
		validTime(&m.CgroupKill, &m.HostKill)
	}
}

func (s *MemorySample) validate() {
	validTime(&s.At)
	clamp(&s.Bytes, 0, maxBytes)
}
