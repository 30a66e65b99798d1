package threshold

// Transfers that are meant to overlap with work.
const (
	// HiddenShare of what the work could hide is more than socket buffers take in by themselves.
	HiddenShare = 0.5
	// TurnsOnWire bounds a wait by its data's time on the wire: the two directions may take turns.
	TurnsOnWire = 2
	// PortSlack is how far below a port's rate no transfer stays that is under way all the time.
	PortSlack = 3
	// LimitedSample is the share of a connection's bytes that gives the rate of its path.
	LimitedSample = 0.1
)

// Queues of messages that came before their receives.
const (
	// Searching a ShortQueue takes no time beside a call, and a LongQueue several calls' time.
	ShortQueue, LongQueue = 32, 256
	// SearchFactor times the usual time of a call is more than a cold cache costs.
	SearchFactor = 4
	// A search takes QuickSearch at least to count, and SlowEntry for each message at most. An unhindered
	// receive of a small message takes less than QuickSearch. Both are in nanoseconds.
	QuickSearch, SlowEntry = 1000, 500
	// SlowedCalls, and SlowedShare of a line's calls, are more than interrupts and lost cores hit.
	SlowedCalls, SlowedShare = 100, 0.1
)
