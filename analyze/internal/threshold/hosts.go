package threshold

// Threads that lack cores, and hosts that are slow.
const (
	// IdleCore is the idle time, in cores, from which another binding would help.
	IdleCore = 0.5
	// SwappedBytes is more than the cold pages that a kernel puts away at no cost.
	SwappedBytes = 8 << 20
	// SwapInsOfFaults of a rank's major faults must show as the host's reads from swap.
	SwapInsOfFaults = 0.5
	// QuotaExplains of a rank's run delay leaves too little of it to blame on other processes.
	QuotaExplains = 0.5
)

var (
	// Threads are crowded for a moment when a library starts its pool.
	Threads = Noise{Seconds: 0.3, Share: 0.15}
	// HostCounters are read once a pulse, and any virtual machine is paused now and then.
	HostCounters = Noise{Seconds: 1, Share: 0.15}
)
