package threshold

// Handles that are never freed.
const (
	// LeakedHandles is the least that is worth a warning at the end of a job, and ManyHandles before it,
	// when the program may yet free them. HandlesPerRank more are allowed for tables by peer.
	LeakedHandles  = 100
	ManyHandles    = 500
	HandlesPerRank = 2
	// LeakingSteps is in how many steps a count must have risen, unless it has reached CountlessHandles.
	LeakingSteps     = 32
	CountlessHandles = 1000
	// ClosingCalls may follow the last step of any program.
	ClosingCalls = 8
	// DescriptorsPerFile is the most that a library opens for one file or window.
	DescriptorsPerFile = 8
)
