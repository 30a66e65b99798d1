package mpitest

import (
	"encoding/json"
	"slices"
	"strings"
)

// Report is the output of "analyze --json" or "compare --json". It is declared apart from the
// product's own type, so that renaming a field that scripts rely on fails the tests.
type Report struct {
	Program   string
	Schema    int
	Outcome   string
	Ranks     int
	Seconds   float64
	Calls     uint64
	Lost      uint64
	Sources   map[string]any
	Functions []Function
	Findings  []*Finding

	JSON string `json:"-"` // all of it, for other fields
}

// Function is the total of one MPI function over all ranks.
type Function struct {
	Name         string
	Calls, Bytes uint64
	Seconds      float64
}

// Finding is one finding of a Report.
type Finding struct {
	Kind, Severity, Summary, Call string
	Death                         string
	Bytes                         int64
	Waiting, Culprits             []int
	Hosts, Evidence, Advice       []string
	SecondsSaved                  float64 `json:"seconds_saved"`
}

// Analyze runs "mpitrace analyze --json" with the arguments, of which one is the trace.
func Analyze(t T, args ...string) *Report {
	t.Helper()
	return Mpitrace(t, "analyze", "--json").Arg(args...).Run(t).Report(t)
}

// Compare runs "mpitrace compare --json".
func Compare(t T, traces ...string) *Report {
	t.Helper()
	return Mpitrace(t, "compare", "--json").Arg(traces...).Run(t).Report(t)
}

// Analyze reports on the command's Trace.
func (p *Process) Analyze(t T, flags ...string) *Report {
	t.Helper()
	return Analyze(t, append(flags, p.Trace())...)
}

// Report decodes the command's output, and checks that its status fits the findings.
func (r *Result) Report(t T) *Report {
	t.Helper()
	report := &Report{JSON: r.Stdout}
	if err := json.Unmarshal([]byte(r.Stdout), report); err != nil {
		t.Fatalf("no report (%v) from %v", err, r)
	}
	if slices.ContainsFunc(report.Findings, isError) {
		r.WantStatus(t, 1)
	} else {
		r.WantStatus(t, 0)
	}
	return report
}

func isError(f *Finding) bool { return f.Severity == "error" }

// String gives the outcome and the findings, for a test's failure message.
func (r *Report) String() string {
	text := "outcome " + r.Outcome
	for _, f := range r.Findings {
		text += "\n" + f.String()
	}
	return text
}

// Function returns the totals of a function, which are zero if it was never called.
func (r *Report) Function(name string) Function {
	if i := slices.IndexFunc(r.Functions, func(f Function) bool { return f.Name == name }); i >= 0 {
		return r.Functions[i]
	}
	return Function{Name: name}
}

// Find returns the first finding of any of the kinds, or nil.
func (r *Report) Find(kinds ...string) *Finding {
	if i := slices.IndexFunc(r.Findings, func(f *Finding) bool { return slices.Contains(kinds, f.Kind) }); i >= 0 {
		return r.Findings[i]
	}
	return nil
}

// WantOutcome checks the outcome.
func (r *Report) WantOutcome(t T, outcome string) *Report {
	t.Helper()
	if r.Outcome != outcome {
		t.Errorf("want outcome %s, got %v", outcome, r)
	}
	return r
}

// WantHealthy checks that the job completed with nothing lost, no error, and no warning but of the
// allowed kinds.
func (r *Report) WantHealthy(t T, allowed ...string) *Report {
	t.Helper()
	alarms := func(f *Finding) bool {
		return isError(f) || f.Severity == "warning" && !slices.Contains(allowed, f.Kind)
	}
	if r.Outcome != "completed" || r.Lost != 0 || slices.ContainsFunc(r.Findings, alarms) {
		t.Errorf("want a healthy job that warns at most of %v, got %d lost calls and %v", allowed, r.Lost, r)
	}
	return r
}

// UnderLoad returns the kinds, and those that a busy machine makes true of any job of several
// ranks: they lack a core or the disk, and one that is held up makes the others wait.
func UnderLoad(kinds ...string) []string {
	return append([]string{"cpu-oversubscribed", "slow-host", "straggler", "load-imbalance", "io-wait"}, kinds...)
}

// WantNone checks that no finding is of any of the kinds.
func (r *Report) WantNone(t T, kinds ...string) *Report {
	t.Helper()
	if r.Find(kinds...) != nil {
		t.Errorf("want none of %v, got %v", kinds, r)
	}
	return r
}

// Want is Find for a finding without which the test cannot go on.
func (r *Report) Want(t T, kinds ...string) *Finding {
	t.Helper()
	found := r.Find(kinds...)
	if found == nil {
		t.Fatalf("want one of %v, got %v", kinds, r)
	}
	return found
}

// WantFirst is Want for the finding that leads the report.
func (r *Report) WantFirst(t T, kinds ...string) *Finding {
	t.Helper()
	found := r.Want(t, kinds...)
	if found != r.Findings[0] {
		t.Fatalf("want one of %v first, got %v", kinds, r)
	}
	return found
}

func (f *Finding) String() string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetIndent("", "  ")
	_ = encoder.Encode(f) // plain data always encodes
	return text.String()
}

// WantCulprits checks that exactly these ranks are blamed.
func (f *Finding) WantCulprits(t T, ranks ...int) *Finding {
	t.Helper()
	if !slices.Equal(slices.Sorted(slices.Values(f.Culprits)), ranks) {
		t.Errorf("want culprits %v in %v", ranks, f)
	}
	return f
}

// WantHost checks the likeliest suspect host.
func (f *Finding) WantHost(t T, host string) *Finding {
	t.Helper()
	if len(f.Hosts) == 0 || f.Hosts[0] != host {
		t.Errorf("want host %s first in %v", host, f)
	}
	return f
}

// Text joins the summary, the evidence and the advice.
func (f *Finding) Text() string {
	return strings.Join(slices.Concat([]string{f.Summary}, f.Evidence, f.Advice), "\n")
}

// WantText checks that each phrase is in the Text.
func (f *Finding) WantText(t T, phrases ...string) *Finding {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(f.Text(), phrase) {
			t.Errorf("want %q in %v", phrase, f)
		}
	}
	return f
}
