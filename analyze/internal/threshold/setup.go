package threshold

// How ranks and their fabric are set up.
const (
	// ProvenCalls that completed are more than buffering lets through between ranks that disagree on a protocol.
	ProvenCalls = 10
	// LowMemlock is the limit on locked memory below which RDMA libraries are known to run short.
	// Linux gives 64 KiB or 8 MiB by default.
	LowMemlock = 1 << 30
	// ManyRetries are more than chance, if they are timeouts or come once in PacketsPerRetry or more often.
	ManyRetries, PacketsPerRetry = 10, 10_000
)
