package threshold

// File I/O. Rates are in bytes per second.
const (
	// GoodFileRate is what one stream of large calls gets of a modest disk or file server.
	GoodFileRate = 200e6
	// A collective call is not taken for I/O beyond CollectiveFileCall seconds and its bytes at
	// SlowFileRate, unless samples show more: the rest may be waiting for late ranks.
	CollectiveFileCall, SlowFileRate = 1e-3, 50e6
	// A call is small below a page, or below SmallRemoteCall where each may go to a server.
	SmallCall, SmallRemoteCall = 4096, 64 << 10
	// SmallSync is the data for each sleep in a sync below which its time is latency.
	SmallSync = 64 << 10
	// PatternCalls make a pattern of reads, writes or sleeps, and PatternSyncs one of counted syncs or
	// opens. One slow call can have any cause.
	PatternCalls, PatternSyncs = 100, 20
	// PatternSamples are the fewest from which a file's time is believed.
	PatternSamples = 5
	// PatternShare of a file's time lets one sort of call name the pattern.
	PatternShare = 0.35
	// IOCulpritShare of the worst rank's time in I/O makes a rank one of those that do it.
	IOCulpritShare = 0.25
)

var (
	// WastefulIO is sampled, and a busy disk holds up any program for a moment.
	WastefulIO = Noise{Seconds: 0.5, Share: 0.1}
	// BulkIO is done well, and is what the program is for. It counts only where it rivals the computing.
	BulkIO = Noise{Seconds: 3, Share: 0.3}
)
