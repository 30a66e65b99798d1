package threshold

// Many jobs of a site.
const (
	// FleetLevel is the accepted chance that a healthy fleet has any suspect host, and likewise that
	// an unchanged one has anything that got worse.
	FleetLevel = 0.01
	// TroubleOdds is the least factor on the odds of trouble. Among many jobs, smaller ones come from
	// the mix of work that a host gets.
	TroubleOdds = 2
	// SlowJob is how much longer than its like a job takes, or how much less efficient it is, to count as slow.
	SlowJob = 1.25
	// LikeJobs is the fewest jobs that can be judged among themselves.
	LikeJobs = 4
	// RivalOdds is how much better one host must explain the trouble than another, to be named alone.
	RivalOdds = 10
)
