// Package compare sets runs of one program side by side: two, to see what got slower and what
// changed, or many, to see whether they fall into two groups and what tells these apart.
package compare

import (
	"slices"

	"mpitrace/analyze/report"
)

// Result is all that a comparison says. docs/compare.md describes its JSON form. Its text may hold
// names from the traces, which are not made safe for a terminal or a page.
type Result struct {
	Schema   int              `json:"schema"`
	Findings []report.Finding `json:"findings"`
	Runs     []*Run           `json:"runs"`    // in the order given
	Changes  []Change         `json:"changes"` // the recorded facts that are not the same in all runs
	// Notes says what limits the comparison, and what was put down to noise.
	Notes []string `json:"notes"`

	// Series says that the runs differ in their number of ranks, and are for package scaling to judge.
	Series bool `json:"-"`

	// Unpaired names the jobs that lack a counterpart in another trace.
	Unpaired []string `json:"unpaired,omitempty"`

	Calls        []CallChange  `json:"by_call,omitempty"`      // of two runs; the greatest change first
	Distribution *Distribution `json:"distribution,omitempty"` // of more
}

// HasError reports whether a finding has the severity Error.
func (r *Result) HasError() bool {
	return slices.ContainsFunc(r.Findings, func(f report.Finding) bool { return f.Severity == report.Error })
}

// HasPartial reports whether the trace of any run is partial.
func (r *Result) HasPartial() bool {
	return slices.ContainsFunc(r.Runs, func(run *Run) bool { return run.Partial })
}

// Run is the summary of one job, for all that sets runs side by side.
type Run struct {
	Name    string         `json:"name"`
	Program string         `json:"program"`
	Outcome report.Outcome `json:"outcome"`
	Ranks   int            `json:"ranks"`
	Partial bool           `json:"partial"` // its trace is cut off or damaged, or lacks ranks
	// Seconds runs from the end of MPI_Init to the start of MPI_Finalize, and MPISeconds is the part
	// of it in calls. Both are means over the ranks.
	Seconds    float64 `json:"seconds"`
	MPISeconds float64 `json:"mpi_seconds"`
	// Curve has the time of each function by size, in order of both.
	Curve []Point `json:"curve"`
	Whole Whole   `json:"-"`
	// Notes says what the trace lacks of the run, and what went wrong in it.
	Notes []string `json:"-"`

	path, job string // job is empty if the trace has no other
	profile
	circumstances
}

// Point sums the calls of one function whose sizes lie between two powers of two.
type Point struct {
	Call      string  `json:"call"`
	Bytes     int64   `json:"bytes"`     // of the mean call
	Seconds   float64 `json:"seconds"`   // of the mean call, with its waiting
	Bandwidth float64 `json:"bandwidth"` // Bytes over Seconds
}

// Change is a recorded fact, such as "library" or "UCX_TLS", with the values that it takes.
type Change struct {
	Fact   string  `json:"fact"`
	Values []Value `json:"values"` // in order of their first runs
}

// Value is what a fact was in some runs.
type Value struct {
	Value string `json:"value"` // "not set" for a variable that was absent
	Runs  []int  `json:"runs"`  // indexes into Runs
}

// Verdict says how the calls of a CallChange differ.
type Verdict string

// The verdicts.
const (
	Slower    Verdict = "slower"
	Faster    Verdict = "faster"
	Same      Verdict = "same"       // within the noise
	OtherWork Verdict = "other-work" // the time differs because the number of calls does
)

// OutsideMPI stands in place of a call for the time between calls.
const OutsideMPI = "outside MPI"

// CallChange compares the calls of one function from one place whose sizes lie between two powers of
// two. The size of a wait is that of the transfers that it completed.
type CallChange struct {
	Call    string  `json:"call"`
	Site    string  `json:"site"`
	Bytes   int64   `json:"bytes"` // of the mean call
	Before  Cost    `json:"before"`
	After   Cost    `json:"after"`
	Verdict Verdict `json:"verdict"`
	// Ratio is the time of a call after to that before, or zero where one run has none.
	Ratio float64 `json:"ratio"`
}

// Cost is what some calls took in one run.
type Cost struct {
	Calls   uint64  `json:"calls"`   // of all ranks
	Seconds float64 `json:"seconds"` // of the mean rank
	PerCall float64 `json:"per_call"`
}

// Distribution is one measure of many runs: the one that has two modes, else the time of the calls
// that take the most, else that of the run.
type Distribution struct {
	Measure string `json:"measure"` // such as "MPI_Sendrecv of 4 MiB at main (ring.c:20)"
	Unit    Unit   `json:"unit"`
	// Samples has the runs that completed, in order of value.
	Samples   []Sample `json:"samples"`
	Histogram []Bin    `json:"histogram"`
	Median    float64  `json:"median"`
	// P bounds the chance that runs with one mode show so deep a valley.
	P float64 `json:"p"`
	// Modes is empty, or has the fast mode and then the slow one.
	Modes []Mode `json:"modes"`
	// Separating has the facts that tell the modes apart beyond chance, the best first.
	Separating []Separator `json:"separating"`
}

// Unit is that of a Distribution's values.
type Unit string

// The units.
const (
	Seconds        Unit = "s"
	BytesPerSecond Unit = "B/s"
)

// Sample is the value of one run.
type Sample struct {
	Run   int     `json:"run"` // an index into Runs
	Value float64 `json:"value"`
}

// Bin counts the runs from one value up to another. The first and last bin may be wider than the
// rest, to hold outliers.
type Bin struct {
	From float64 `json:"from"`
	To   float64 `json:"to"`
	Runs int     `json:"runs"`
}

// Mode is a group of runs with like values.
type Mode struct {
	Median float64 `json:"median"`
	Runs   []int   `json:"runs"` // indexes into Runs
}

// Separator is a fact whose values go with the modes.
type Separator struct {
	Fact       string   `json:"fact"`
	Fast       []string `json:"fast"`
	Slow       []string `json:"slow"`
	Exceptions int      `json:"exceptions"` // runs whose value goes with the other mode
	// P is the chance that any of the facts would do as well by accident.
	P float64 `json:"p"`
}
