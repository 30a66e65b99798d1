package report

// Claim is what a finding tells the ranking about itself. The ranking alone acts on it.
type Claim struct {
	Class     Class
	Certainty Certainty

	// Explains has the ranks whose wait, end or lateness follows from this cause.
	Explains []int32
	// Computes says that samples show the late ranks mostly computing in their excess of time.
	Computes bool
	// Symptoms has the ranks whose wait or end calls for this finding. It is dropped if stronger
	// ones explain them all.
	Symptoms []int32
	// YieldsTo has the kinds beside which, if they are the stronger, this finding would mislead.
	YieldsTo    []Kind
	BesideError Treatment
	// Otherwise, if set, stands in its place when it is dropped: what holds even if it is not the cause.
	Otherwise *Finding

	// Hint becomes evidence of a leading error that shares a culprit with this finding.
	Hint Statement
	// RulesOut marks what is no finding, but a look for a cause that saw none. Its Evidence goes to
	// the finding of class NoVisibleCause, if one stands.
	RulesOut bool
}

// Class is a class of cause. Of two, the earlier is the stronger: it could bring about the signs of
// the later.
type Class uint8

// The classes.
const (
	// Why a job hung or died.
	FailedLaunch     Class = iota + 1 // the ranks never formed one job
	FailedConnection                  // that ended a rank, and so would pass for a fault of the program
	Exhaustion                        // of the library's handles, by a leak
	OutOfStep                         // in the calls of a library, whose own MPI calls then fail in any way
	BrokenRule                        // by the very call that hangs
	Disagreement                      // on a collective
	RankEnd                           // a rank died or left
	Omission                          // a rank went on without a call that others need
	Cycle                             // ranks wait for each other
	NetworkFault                      // the calls match, and their data does not get through
	Absence                           // a rank is outside MPI
	Crawl                             // the job moved, but too slowly to end
	Setup                             // libraries, settings or hardware differ
	EarlierFault                      // one that the job got past
	NoVisibleCause
	EndFromOutside

	// What else is worth knowing.
	Circumstance // of the run or its recording
	Misuse       // of MPI, that the job got away with
	SlowNetwork
	SlowHost
	SlowProgram
	// These say who is late, and give way to a finding that says why.
	LateRanks
	UnevenSteps
)

// Stops reports whether the class is one of reasons why a job hung or died.
func (c Class) Stops() bool { return c <= EndFromOutside }

// Certainty says how sure a finding is of being the cause.
type Certainty uint8

// The certainties, the surest first.
const (
	Proven    Certainty = iota + 1 // by the recorded state and the rules of MPI
	Inferred                       // the evidence points at it, and at nothing else
	Suspected                      // the evidence fits it
)

// Treatment is what becomes of a finding when a stronger one is an Error.
type Treatment uint8

// The treatments.
const (
	Kept Treatment = iota
	KeptAsNote
	Dropped
)

// ProvesDeadlock reports whether the claim is that some ranks can never go on, and is proven.
func (c Claim) ProvesDeadlock() bool {
	return c.Certainty == Proven && (c.Class == OutOfStep || c.Class == Disagreement || c.Class == Omission || c.Class == Cycle)
}
