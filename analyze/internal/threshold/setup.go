package threshold

// How ranks and their fabric are set up.
const (
	// ProvenCalls that completed are more than buffering lets through between ranks that disagree on a protocol.
	ProvenCalls = 10
	// LowMemlock is the limit on locked memory below which RDMA libraries are known to run short.
	// Linux gives 64 KiB or 8 MiB by default.
	LowMemlock = 1 << 30
)
