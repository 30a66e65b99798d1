package threshold

// Samples of stacks.
const (
	// LeastSamples is how many it takes to rank functions. A share is then good to about 9 points.
	LeastSamples = 30
	// MuchUnnamed is the share of the samples without a stack from which a report says so.
	MuchUnnamed = 0.05
	// BriefSuspension is the share of a run below which it does not matter where a suspension fell.
	BriefSuspension = 0.005
	// ExcessDeviations is by how many standard errors of sampling a rank must exceed its peers in a function.
	ExcessDeviations = 2.5
	// LeastExcessShare is the part of all of a rank's excess from which a function is named.
	LeastExcessShare = 0.1
)
