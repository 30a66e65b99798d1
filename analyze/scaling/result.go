// Package scaling judges runs of one program at several numbers of ranks: how much more ranks help,
// and which lines and functions stop them from helping.
package scaling

import (
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
)

// WorthPaying is the least Efficiency of a number of ranks that is worth paying for.
const WorthPaying = threshold.WorthPaying

// Mode says how the problem changes with the number of ranks.
type Mode string

// The modes.
const (
	Auto   Mode = "auto"   // tell from the runs; never that of a Result
	Strong Mode = "strong" // it stays the same
	Weak   Mode = "weak"   // it grows in proportion
)

// Verdict sums a series up.
type Verdict string

// The verdicts.
const (
	Scales  Verdict = "scales"
	Limited Verdict = "limited"
	Unclear Verdict = "unclear"
)

// Result is all that is said of a series. docs/scaling.md describes its JSON form. Its text may hold
// names from the traces, which are not made safe for a terminal or a page.
type Result struct {
	Schema   int              `json:"schema"`
	Findings []report.Finding `json:"findings"`
	Program  string           `json:"program"`
	Verdict  Verdict          `json:"verdict"`
	Summary  string           `json:"summary"`
	// Mode is empty where it was not given and the runs can't tell.
	Mode       Mode   `json:"mode,omitempty"`
	ModeReason string `json:"mode_reason,omitempty"`
	// Worth is the largest number of ranks that is worth paying for by Rule. It is zero if Unclear.
	Worth  int      `json:"worth_ranks,omitempty"`
	Rule   string   `json:"rule,omitempty"`
	Points []*Point `json:"points"` // in order of ranks
	Limits []Limit  `json:"limits"` // the greatest first
	Notes  []string `json:"notes"`
}

// HasError reports whether a run hung or failed, or has another finding of severity Error.
func (r *Result) HasError() bool {
	return len(r.Findings) > 0 && r.Findings[0].Severity == report.Error
}

// Judged returns the points that have Figures. The first is the base of the others.
func (r *Result) Judged() (points []*Point) {
	for _, p := range r.Points {
		if p.Figures != nil {
			points = append(points, p)
		}
	}
	return points
}

// Point is the runs at one number of ranks. Its figures are those of the median run.
type Point struct {
	Ranks   int      `json:"ranks"`
	Hosts   int      `json:"hosts"`
	Runs    []string `json:"runs"`
	Seconds float64  `json:"seconds"`
	Fastest float64  `json:"fastest_seconds"`
	Slowest float64  `json:"slowest_seconds"`
	// LeftOut says why the point is not judged, if the fault is its own: "lacked cores", or an outcome.
	LeftOut string `json:"left_out,omitempty"`
	*Figures

	median *run
}

// Figures sets a point against the base. All but Speedup are about 1 at best.
type Figures struct {
	// Speedup counts the larger problem of weak scaling.
	Speedup    float64 `json:"speedup"`
	Efficiency float64 `json:"efficiency"` // Speedup over the growth in ranks
	// The factors of the POP model. Global is Parallel times Computation.
	Global        float64 `json:"global"`
	Parallel      float64 `json:"parallel"`
	LoadBalance   float64 `json:"load_balance"`
	Communication float64 `json:"communication"`
	Computation   float64 `json:"computation"`
}

// Cause is the way in which a Limit stops scaling.
type Cause string

// The causes.
const (
	Serial     Cause = "serial"      // one rank works while the others wait
	Imbalance  Cause = "imbalance"   // ranks wait for those with more work
	Replicated Cause = "replicated"  // each rank's time does not fall
	MoreWork   Cause = "computation" // it falls too slowly, or grows
	Collective Cause = "collective"
	Messages   Cause = "messages"
	IO         Cause = "io"
)

// Limit is a call or a piece of code that takes longer than it would with perfect scaling.
type Limit struct {
	Cause Cause `json:"cause"`
	// Name reads "MPI_Allreduce at main (app.c:9)", "assemble (app.c:40)" or "the code before ...".
	Name     string `json:"name"`
	Call     string `json:"call,omitempty"`
	Function string `json:"function,omitempty"`
	Site     string `json:"site,omitempty"`
	// Seconds is what it takes of the mean rank, at each judged point.
	Seconds []float64 `json:"seconds"`
	// Lost is how much of the last of these perfect scaling would save, and Share that of all such losses.
	Lost  float64 `json:"lost_seconds"`
	Share float64 `json:"share"`

	rank int32 // of Serial
}
