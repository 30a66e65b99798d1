package fleet

import (
	"fmt"
	"math"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
)

// Result is all that is said about many jobs. docs/fleet.md describes its JSON form.
type Result struct {
	Schema   int              `json:"schema"`
	Summary  string           `json:"summary"`
	Findings []report.Finding `json:"findings"`

	// From and To are the starts of the first job and the last.
	From        time.Time `json:"from,omitzero"`
	To          time.Time `json:"to,omitzero"`
	Total       Sum       `json:"total"`
	Hosts       int       `json:"hosts"` // that were tested
	Skipped     Skipped   `json:"skipped"`
	Copies      int       `json:"copies"`
	FilteredOut int       `json:"filtered_out"`

	// Each of these is ordered by the core-hours lost, the most first.
	ByCause   []Group  `json:"by_cause"`
	ByProgram []Group  `json:"by_program"`
	ByUser    []Group  `json:"by_user"`
	LookFirst []Listed `json:"look_first"`

	// Periods has no gaps, and each is as long as Period says: "hour", "day", "week", "month" or "year".
	Period  string   `json:"period,omitempty"`
	Periods []Period `json:"periods"`

	Suspects   []Suspect `json:"suspects"`
	WorseSince time.Time `json:"worse_since,omitzero"`
	Worse      []Change  `json:"worse"`
	Notes      []string  `json:"notes"`

	zone *time.Location
}

// HasError reports whether a finding has the severity Error.
func (r *Result) HasError() bool {
	return len(r.Findings) > 0 && r.Findings[0].Severity == report.Error
}

// Sum adds up some jobs.
type Sum struct {
	Jobs      int     `json:"jobs"`
	Hung      int     `json:"hung"`
	Failed    int     `json:"failed"`
	Unknown   int     `json:"unknown"`
	CoreHours float64 `json:"core_hours"`
	Lost      Lost    `json:"lost_core_hours"`
}

// Lost is in core-hours.
type Lost struct {
	Hang    float64 `json:"hang"`
	Death   float64 `json:"death"`
	Waiting float64 `json:"waiting"`
	Total   float64 `json:"total"`
}

// Group is the jobs of one cause, program or user.
type Group struct {
	Name string `json:"name"`
	Sum
}

// Period is the jobs that started from a time on, and before the next period.
type Period struct {
	From time.Time `json:"from"`
	Sum
}

// Listed is a job that is worth a look. It stands for all of its user and program that have its cause.
type Listed struct {
	Trace    string    `json:"trace"`
	Job      string    `json:"job"`
	BatchJob string    `json:"batch_job,omitempty"`
	User     string    `json:"user"`
	Program  string    `json:"program"`
	Started  time.Time `json:"started"`
	Outcome  string    `json:"outcome"`
	Live     bool      `json:"live"`
	Cause    string    `json:"cause"`
	Verdict  string    `json:"verdict"`
	// Command is empty if only the summary is left.
	Command report.Command `json:"command,omitempty"`
	// Jobs and Lost count this job and those that it stands for.
	Jobs int     `json:"jobs"`
	Lost float64 `json:"lost_core_hours"`
}

// Suspect has the figures behind a finding of suspect-host.
type Suspect struct {
	// Hosts has the two ends of a Link, or else hosts that the jobs can't tell apart.
	Hosts   []string `json:"hosts"`
	Link    bool     `json:"link"`
	Devices []string `json:"devices,omitempty"`
	Sign    Sign     `json:"sign"`
	// Of the Jobs that count, Troubled show the Sign where chance would give Expected.
	Jobs     int     `json:"jobs"`
	Troubled int     `json:"troubled"`
	Expected float64 `json:"expected"`
	Chance   float64 `json:"chance"` // corrected for the number of tests
	// OnlyUser is set if the other users' jobs would not make it a suspect.
	OnlyUser string  `json:"only_user,omitempty"`
	Lost     float64 `json:"lost_core_hours"` // by the troubled jobs
}

// Change is something that got worse.
type Change struct {
	// Program and Cause are empty where it holds for any.
	Program string  `json:"program,omitempty"`
	Cause   string  `json:"cause,omitempty"`
	Sign    Sign    `json:"sign"`
	Before  Rate    `json:"before"`
	After   Rate    `json:"after"`
	Chance  float64 `json:"chance"` // corrected for the number of tests
}

// Rate says how many of some jobs show a sign.
type Rate struct {
	Jobs     int `json:"jobs"`
	Troubled int `json:"troubled"`
}

func (r Rate) String() string {
	return words.Number(r.Troubled) + " of " + words.Count(r.Jobs, "job")
}

// Skipped counts the files that gave no job.
type Skipped struct {
	Foreign    int `json:"foreign"`
	Damaged    int `json:"damaged"`
	Unfinished int `json:"being_written"`
	Unreadable int `json:"unreadable"`
	// Examples has the first few of each reason.
	Examples []SkippedFile `json:"examples"`
}

// SkippedFile says why a file gave no job.
type SkippedFile struct {
	Path   string `json:"path"`
	Reason string `json:"reason"`
}

// String returns "2 foreign and 1 damaged", or nothing.
func (s Skipped) String() string {
	var parts []string
	for i, n := range []int{s.Foreign, s.Damaged, s.Unfinished, s.Unreadable} {
		if n > 0 {
			parts = append(parts, words.Number(n)+" "+[]string{"foreign", "damaged", "still being written", "unreadable"}[i])
		}
	}
	return words.List(parts)
}

// Hours spells core-hours: "12,345", "4.2" or "0.0031".
func Hours(hours float64) string {
	switch {
	case hours >= 9.95:
		return words.Number(int64(math.Round(min(hours, 1e18))))
	case hours > 0 && hours < 1e-4:
		return "<0.0001"
	}
	return fmt.Sprintf("%.2g", hours)
}
