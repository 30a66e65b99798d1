package threshold

import "time"

// Preflight. Loss is counted in messages that needed a retransmission.
const (
	// ProbeLossShare of the messages, and FewLost of them, are more than a sound path loses beside other traffic.
	ProbeLossShare = 0.005
	// Offload is at fault where MostBursts of the offloaded messages are hit, and at most FewSingles of the single segments.
	MostBursts, FewSingles = 0.75, 0.02
	// SlowConnections of a path must have been slow with no other test beside them.
	SlowConnections = 3
	// LinkFactor is how far below its link's speed one TCP connection may stay, where no other pair tells what is usual.
	LinkFactor = 16
	// GroupGap parts two groups of rates, each of which spans less than GroupSpread.
	GroupGap, GroupSpread = 1.2, 1.12
	// ClockOffset is far more than NTP leaves, and enough to confuse make and logs.
	ClockOffset = time.Second
)
