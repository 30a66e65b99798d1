package threshold

import "time"

// A kill for lack of memory.
const (
	// Dying is how long a victim may take to end, plus a second for each FreedPerSecond that it holds.
	Dying          = 2 * time.Second
	FreedPerSecond = 1 << 30
	// NotableMemory is the share of a limit below which growth, or a lead over other ranks, explains nothing.
	NotableMemory = 0.05
	// UnseenMemory is the share of a limit that readings may miss, as they do the kernel's own pages.
	UnseenMemory = 0.15
	// NearLimit is the share of a limit at which a job that vanishes may have run into it.
	NearLimit = 0.8
)

// Steady growth of memory.
const (
	// LeastGrowthTime and LeastGrowthSamples are what it takes to call growth steady.
	LeastGrowthTime    = 8 * time.Second
	LeastGrowthSamples = 8
	// LeastGrowth is more than allocators and buffers creep by.
	LeastGrowth = 16 << 20
	// GrowthHorizon is how many times its own length a trend is carried forward.
	GrowthHorizon = 30
	// CallsPastStartUp is more MPI calls than a program makes while it only reads and allocates.
	CallsPastStartUp = 20
)
