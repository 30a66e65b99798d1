package threshold

// Two runs.
const (
	// SlowerRatio is more than the calls of identical runs differ by in stage after stage.
	SlowerRatio = 1.25
	// Such a change shows by StageRatio in all stages but one, of LeastStages or more.
	StageRatio, LeastStages = 1.1, 4
	// A change in a few calls only must be large, since one disturbance can cause it.
	LoneRatio, LoneSeconds = 1.5, 0.5
	// StartUpSeconds is what a cold file cache or a busy launcher can add to MPI_Init.
	StartUpSeconds = 5.0
	// MoreRunDelay is the share of their lives by which the ranks of one run must have lacked a core
	// longer than those of another, for it to count as loaded.
	MoreRunDelay = 0.1
)

// Many runs.
const (
	// The accepted chances of a false claim: of two modes, over all measures, and of a separating
	// fact, over all facts. The first is lower since it is tested in every comparison.
	ModeLevel, FactLevel = 0.02, 0.05
	// ModeRuns is the fewest that make a mode: two may be outliers.
	ModeRuns = 3
	// ModeRatio is more than a machine's speed drifts.
	ModeRatio = 1.1
	// EnoughRuns is about how many it takes to see two modes without the help of a fact.
	EnoughRuns = 10
	// Agreement is the share of each mode that a fact must place rightly. It allows one stray run in five.
	Agreement = 0.8
	// MeasuredShare of the typical run makes calls a measure of their own. Each more weakens the test.
	MeasuredShare = 0.1
)

// Runs at several numbers of ranks.
const (
	// WorthPaying is the efficiency from which more ranks are worth their cores. Below it, the same
	// work costs over 1.4 times the core-hours.
	WorthPaying = 0.7
	// DividedWork is the share of its work to which a rank's must fall for the problem to count as
	// divided. The same work differs by less from run to run.
	DividedWork = 0.8
	// StarvedRun is the share of their lives without a core from which the ranks' times say nothing
	// of the program, whatever else is found.
	StarvedRun = 0.3
	// LimitShare of the lost time makes a limit a finding of its own.
	LimitShare = 0.15
	// OneRankShare of some work, or of the waiting for it, makes it the work of one rank.
	OneRankShare = 0.9
	// Undivided is the share of its time that a piece of work keeps, if more ranks don't divide it.
	Undivided = 0.8
)
