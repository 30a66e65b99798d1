// Package report has findings and reports as data, which detectors make and renderers read.
package report

import (
	"cmp"
	"slices"
	"time"

	"mpitrace/trace"
)

// Schema is the version of the JSON form of a Report. Fields are added without changing it.
const Schema = 1

// Outcome says how a job fared.
type Outcome string

// The outcomes.
const (
	Completed Outcome = "completed"
	Running   Outcome = "running"
	Failed    Outcome = "failed"
	Hung      Outcome = "hung"
	Unknown   Outcome = "unknown" // the recording stopped, and nothing shows that the job did
)

// Report is all that the analysis says about one job. docs/json.md describes its JSON form.
type Report struct {
	Schema  int     `json:"schema"`
	Job     string  `json:"job"`
	Program string  `json:"program"`
	Outcome Outcome `json:"outcome"`

	// Who ran what, where and when. Command is the program and, for an interpreter, its script.
	BatchJob  string    `json:"batch_job,omitempty"`
	User      string    `json:"user,omitempty"`
	Started   time.Time `json:"started,omitzero"`
	HostNames []string  `json:"host_names"`
	Command   string    `json:"command"`
	// Run tells the recording from all others, and RecordedBy is the version of mpitrace that made it.
	Run        string `json:"-"`
	RecordedBy string `json:"-"`

	// Live says that the job was still there when the trace was read, even if it is Hung.
	Live bool `json:"live"`
	// Attached says that the job ran without mpitrace, and is known only by some seconds of samples.
	Attached bool `json:"attached"`
	// Preflight is nil unless the trace is of "mpitrace preflight", and has hosts but no job.
	Preflight *Preflight `json:"preflight,omitempty"`
	// FullCheck says that the job ran under --check.
	FullCheck bool `json:"check,omitempty"`
	// Merged says that Live is as of when the trace was merged.
	Merged bool `json:"-"`
	// Stalled says that ranks wait and nothing has moved for the threshold of the recording.
	Stalled bool `json:"stalled"`
	// KilledOnStall says that --kill-on-stall ended this job.
	KilledOnStall bool `json:"killed_on_stall"`
	// Deadlocked says that some ranks provably can never go on, whatever the others do.
	Deadlocked bool `json:"deadlocked"`
	// ExitStatus is the launcher's, and nil where that is unknown.
	ExitStatus *int `json:"exit_status,omitempty"`
	// Output has the last lines of output, but only in a report that Disclosed has returned.
	Output []string `json:"output,omitempty"`
	// KeptOutput has those lines in every report. NoOutput is as trace.Run has it.
	KeptOutput []Quoted `json:"-"`
	NoOutput   string   `json:"-"`

	Ranks   int     `json:"ranks"`
	Cores   int     `json:"cores"`
	Hosts   int     `json:"hosts"`
	Seconds float64 `json:"seconds"` // from the first MPI call to the end of the trace
	Calls   uint64  `json:"calls"`
	Lost    uint64  `json:"lost"`
	Sources Sources `json:"sources"`

	Functions []Function `json:"functions"` // by time, the most first
	Findings  []Finding  `json:"findings"`  // the root cause first
	// Places and Waits are the wait-for graph of a job that has not completed.
	Places []Place `json:"places"`
	Waits  []Wait  `json:"waits"`
	// Time and Efficiency are nil where no rank has left MPI_Init, or they need a history that was not read.
	Time       *Time       `json:"time,omitempty"`
	Efficiency *Efficiency `json:"efficiency,omitempty"`
	Suspended  float64     `json:"suspended_seconds,omitempty"`
	PeakMemory *PeakMemory `json:"peak_memory,omitempty"`
	// LostCoreSeconds is a part of Cores times Seconds.
	LostCoreSeconds trace.CoreSeconds `json:"lost_core_seconds"`
	// Profile and LibraryCalls are from samples, the costliest first. Sampling is nil for a trace without any.
	Profile      []FunctionTime `json:"profile"`
	LibraryCalls []LibraryCall  `json:"library_calls"`
	Sampling     *Sampling      `json:"sampling,omitempty"`
	// Timeline is nil where history was not read.
	Timeline *Timeline `json:"timeline,omitempty"`

	// Partial says that the trace is cut off or damaged, or lacks ranks. The first of Problems says how.
	Partial bool `json:"partial"`
	// Checked and NotChecked say what the findings rest on, and what could not be looked at.
	Checked    []string `json:"checked"`
	NotChecked []string `json:"not_checked"`

	MissingRanks []int32      `json:"missing_ranks"`
	HistoryCut   bool         `json:"history_cut"` // some calls are in the totals only
	Held         []Span       `json:"held"`        // then, the time for which the history has all ranks
	Problems     []string     `json:"problems"`    // with the recording or the trace, not the job
	Jobs         []JobOutcome `json:"jobs"`        // all jobs of the trace

	// Code is what the analysis was told of whose code is whose.
	Code CodeRules `json:"-"`
}

// HasError reports whether a finding has the severity Error.
func (r *Report) HasError() bool { return len(r.Findings) > 0 && r.Findings[0].Severity == Error }

// Sources says what was recorded beside MPI calls.
type Sources struct {
	BPF     bool `json:"bpf"`
	Sockets bool `json:"sockets"`
	NIC     bool `json:"nic"`
	RDMA    bool `json:"rdma"`
}

// Function sums the calls of one MPI function over all ranks, with those that never returned.
type Function struct {
	Name    string  `json:"name"`
	Calls   uint64  `json:"calls"`
	Bytes   uint64  `json:"bytes"`
	Seconds float64 `json:"seconds"`
}

// Activity is what the ranks of a Place are doing.
type Activity string

// The activities.
const (
	InCall  Activity = "in-call"
	Polling Activity = "polling"
	Outside Activity = "outside" // of MPI
	Ended   Activity = "ended"
	// Only in a report that is Attached.
	Advancing Activity = "advancing" // from call to call; the place is that of the last sample
	Unseen    Activity = "unseen"    // no stack could be taken
)

// Place is a group of ranks that are in one call at one line, or alike outside MPI. A rank with
// several threads can be in several.
type Place struct {
	Ranks    []int32  `json:"ranks"`
	Activity Activity `json:"activity"`
	Call     string   `json:"call"` // empty outside MPI
	Bytes    int64    `json:"bytes"`
	// Detail is the call's arguments, as in "150 MiB from root 0 on MPI_COMM_WORLD", or what the
	// ranks do outside MPI, or how they ended.
	Detail string `json:"detail"`
	Site   string `json:"site"`
	// UserSite is the innermost line of the user's own code, and Path the way from there through libraries, if any.
	UserSite string  `json:"user_site,omitempty"`
	Path     string  `json:"path,omitempty"`
	Seconds  float64 `json:"seconds"` // that all of the ranks have been there
	Culprit  bool    `json:"culprit"` // it has a culprit of the first finding
}

// Line returns the user's line, or else the site.
func (p Place) Line() string { return cmp.Or(p.UserSite, p.Site) }

// Wait says that ranks of one Place wait for ranks of another, or of the same.
type Wait struct {
	From int `json:"from"` // an index into Places
	To   int `json:"to"`
}

// Span is a stretch of time, in seconds from the start of the job.
type Span struct {
	From float64 `json:"from"`
	To   float64 `json:"to"`
}

// JobOutcome lists one job of a trace.
type JobOutcome struct {
	Job      string  `json:"job"`
	Program  string  `json:"program"`
	Ranks    int     `json:"ranks"`
	Outcome  Outcome `json:"outcome"`
	Partial  bool    `json:"partial"`
	Findings []Brief `json:"findings"`

	KilledOnStall bool `json:"killed_on_stall"`
}

// Brief is a Finding without its details.
type Brief struct {
	Kind     Kind      `json:"kind"`
	Severity Severity  `json:"severity"`
	Summary  Statement `json:"summary"`
}

// MarkPartial puts before all other problems those by which the trace lacks some of what was recorded.
func (r *Report) MarkPartial(reasons ...string) {
	if len(reasons) > 0 {
		r.Partial, r.Problems = true, slices.Concat(reasons, r.Problems)
		if !slices.Contains(r.NotChecked, lackedByTrace) {
			r.NotChecked = slices.Insert(r.NotChecked, 0, lackedByTrace)
		}
	}
}

const lackedByTrace = "what the trace lacks"

// AnyJobHasError reports whether any job of the trace has a finding of severity Error.
func (r *Report) AnyJobHasError() bool {
	return slices.ContainsFunc(r.Jobs, func(job JobOutcome) bool { return len(job.Findings) > 0 && job.Findings[0].Severity == Error })
}

// Stretch names the time that figures from the history cover.
func (r *Report) Stretch() string { return Stretch{r.HistoryCut, r.Held}.String() }

// Clocks returns the clocks that the report's times are on, or nil where history was not read.
func (r *Report) Clocks() *Clocks {
	if r.Timeline == nil {
		return nil
	}
	return r.Timeline.Clocks
}
