package report

import (
	"cmp"
	"math"
	"slices"

	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// Kind names a diagnosis. docs/findings.md explains each.
type Kind string

// The kinds that several packages name. A detector may declare its own.
const (
	Deadlock           Kind = "deadlock"
	CollectiveMismatch Kind = "collective-mismatch"
	UnmatchedMessage   Kind = "unmatched-message"
	RankExited         Kind = "rank-exited"
	LaunchFailed       Kind = "launch-failed"
	RankOutsideMPI     Kind = "rank-outside-mpi"
	NetworkStall       Kind = "network-stall"
	ConfigMismatch     Kind = "config-mismatch"
	UnexplainedStall   Kind = "unexplained-stall"
	RecordingStopped   Kind = "recording-stopped"
	MemoryGrowth       Kind = "memory-growth"
	RejectedCall       Kind = "rejected-call"
	TypeMismatch       Kind = "type-mismatch"
	InvalidArgument    Kind = "invalid-argument"
	ResourceLeak       Kind = "resource-leak"
	BufferRace         Kind = "buffer-race"
	MessageRace        Kind = "message-race"
	RMAMisuse          Kind = "rma-misuse"
	UnsafeSend         Kind = "unsafe-send"
	Straggler          Kind = "straggler"
	LoadImbalance      Kind = "load-imbalance"
	CPUOversubscribed  Kind = "cpu-oversubscribed"
	IOWait             Kind = "io-wait"
	HostIsSlow         Kind = "slow-host"
	NetworkLoss        Kind = "network-loss"
	SlowLink           Kind = "slow-link"
	RailImbalance      Kind = "rail-imbalance"
	SlowTransport      Kind = "slow-transport"
	DatatypeOverhead   Kind = "datatype-overhead"
	NoOverlap          Kind = "no-overlap"
	MessageFlood       Kind = "message-flood"
	Regression         Kind = "regression"
	Bimodal            Kind = "bimodal"
	SuspectHost        Kind = "suspect-host"
	PoorScaling        Kind = "poor-scaling"
)

// Severity says how much a finding matters.
type Severity string

// The severities, gravest first.
const (
	Error   Severity = "error"   // the job hung or died, or its collectives disagree
	Warning Severity = "warning" // it lost real time, or finished by luck
	Note    Severity = "note"    // context
)

var severities = []Severity{Error, Warning, Note}

// Finding is one diagnosis.
type Finding struct {
	Kind     Kind     `json:"kind"`
	Severity Severity `json:"severity"`
	// Summary reads well after "Cause: ", as in "the network, at h1 eth0. The calls match."
	Summary Statement `json:"summary"`
	// Call, Bytes and Site are of the call that is stuck, slow or wrong.
	Call  string `json:"call"`
	Bytes int64  `json:"bytes"`
	Site  string `json:"site,omitempty"`
	// UserSite is the innermost line of the user's own code, while Site is the caller of MPI.
	UserSite string `json:"user_site,omitempty"`
	// Death is set for the kind RankExited.
	Death Death `json:"death,omitempty"`

	Waiting  []int32  `json:"waiting"`  // ranks that queue behind the cause
	Culprits []int32  `json:"culprits"` // ranks whose own act or absence is the cause
	Hosts    []string `json:"hosts"`    // suspects, the likeliest first
	// Links has the interfaces or ports of those hosts, where the cause names some.
	Links []trace.Link `json:"links,omitempty"`

	Evidence []Statement `json:"evidence"` // what was seen, one line each, the most telling first
	Advice   []Statement `json:"advice"`   // what to try, one line each
	Stacks   []Stack     `json:"stacks,omitempty"`
	// SecondsSaved estimates how much sooner the job would end after a fix.
	SecondsSaved float64 `json:"seconds_saved,omitempty"`

	Claim `json:"-"`
}

// Stack is where some ranks are.
type Stack struct {
	Ranks  []int32  `json:"ranks"`
	Frames []string `json:"frames"` // innermost first
	// LeftOut counts the frames of a deep stack for which one line of Frames stands.
	LeftOut int `json:"left_out,omitempty"`
	// Outline, if set, is Frames without those of the runtime and those inside a library.
	Outline []string `json:"-"`
	// Evident says that the Path of the ranks' place has all of the user's frames.
	Evident bool `json:"-"`
}

// Outlined returns the stack with its Outline for frames.
func (s Stack) Outlined() Stack {
	if s.Outline != nil {
		s.Frames = s.Outline
	}
	return s
}

// Ends returns at most so many frames, from both ends, with a line for those between.
func (s Stack) Ends(most int) []string {
	if len(s.Frames) <= most+1 {
		return s.Frames
	}
	outer := most / 3
	between := len(s.Frames) - most + max(s.LeftOut-1, 0)
	return slices.Concat(s.Frames[:most-outer], []string{FramesLeftOut(between)}, s.Frames[len(s.Frames)-outer:])
}

// FramesLeftOut marks where a stack is cut.
func FramesLeftOut(n int) string { return "… " + words.Count(n, "frame") + " cut …" }

// Arrange puts findings in order of importance, sorts their ranks and leaves no list nil. Errors
// keep the order given, and warnings go by the time that a fix would save, after one of the job's end.
func Arrange(findings []Finding) []Finding {
	for i := range findings {
		f := &findings[i]
		f.Waiting, f.Culprits = RankSet(f.Waiting), RankSet(f.Culprits)
		f.Hosts, f.Evidence, f.Advice = listed(f.Hosts), listed(f.Evidence), listed(f.Advice)
	}
	slices.SortStableFunc(findings, func(a, b Finding) int {
		if a.Severity == Warning && b.Severity == Warning {
			return cmp.Compare(b.atStake(), a.atStake())
		}
		return slices.Index(severities, a.Severity) - slices.Index(severities, b.Severity)
	})
	return listed(findings)
}

func (f Finding) atStake() float64 {
	if f.Kind == MemoryGrowth || f.Kind == ResourceLeak {
		return math.Inf(1)
	}
	return f.SecondsSaved
}

// RankSet returns the ranks in order, each once.
func RankSet(ranks []int32) []int32 {
	return listed(slices.Compact(slices.Sorted(slices.Values(ranks))))
}

// listed keeps an empty list from becoming null in JSON.
func listed[T any](items []T) []T {
	if items == nil {
		return []T{}
	}
	return items
}

// Without returns the ranks that are not among the others.
func Without(ranks, others []int32) []int32 {
	others = RankSet(others)
	return slices.DeleteFunc(slices.Clone(ranks), func(rank int32) bool {
		_, found := slices.BinarySearch(others, rank)
		return found
	})
}
