package trace

// Figures is a set of a Flow's figures. Older kernels report fewer of them.
type Figures uint8

// The figures that a kernel may lack, each with the version of Linux that brought it.
const (
	ByteCounts    Figures = 1 << iota // 4.1: Acked and Received
	SegmentCounts                     // 4.6: Segments and MinRTT
	UnsentBytes                       // 4.6: InFlight and Unsent are split by the count of segments in flight
	SendingTimes                      // 4.10: Sending, Limited, LimitedBytes, Queued and Lossy
	SpuriousCount                     // 4.19: Spurious is an upper bound, from the host's count
	PeerWindow                        // 5.4: ZeroWindow is told by the probe timer
	TimeoutCount                      // 6.7: Timeouts has only those that a sample saw
)

// Knows reports whether the kernel told all of these figures. One that it did not tell is not zero, but unknown.
func (f *Flow) Knows(figures Figures) bool { return f.Unknown&figures == 0 }
