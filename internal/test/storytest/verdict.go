package storytest

import (
	"slices"
	"strings"
	"testing"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/textreport"
	"mpitrace/internal/test/tracetest"
)

// Verdict is a story, and the finding that must lead its report.
type Verdict struct {
	Name     string
	Size     int
	Tell     func(*tracetest.Job)
	Kind     report.Kind     // empty if the report must have no finding about a hang
	Severity report.Severity // Error unless given
	Culprits []int32
	Waiting  []int32
	Call     string
	Phrases  []string
}

// WantVerdicts checks each story with its history and without, since a hang needs none.
func WantVerdicts(t *testing.T, verdicts []Verdict) {
	t.Helper()
	for _, v := range verdicts {
		t.Run(v.Name, func(t *testing.T) {
			told := tracetest.New(v.Size)
			v.Tell(told)
			job := told.Build(t)
			for _, stateOnly := range []bool{true, false} {
				r, err := analyze.Job(job, analyze.Options{StateOnly: stateOnly})
				if err != nil {
					t.Fatal(err)
				}
				var text strings.Builder
				if err := textreport.Verdict(&text, r); err != nil {
					t.Fatal(err)
				}
				if stateOnly {
					t.Log("\n" + text.String())
				}
				v.check(t, r, text.String())
			}
		})
	}
}

func (v *Verdict) check(t *testing.T, r *report.Report, text string) {
	t.Helper()
	if v.Kind == "" {
		if slices.ContainsFunc(r.Findings, func(f report.Finding) bool { return f.Severity != report.Note && f.Class < report.LateRanks }) {
			t.Fatalf("false alarm:\n%s", text)
		}
		return
	}
	if len(r.Findings) == 0 {
		t.Fatalf("want %s, got no finding", v.Kind)
	}
	f, severity := r.Findings[0], v.Severity
	if severity == "" {
		severity = report.Error
	}
	if f.Kind != v.Kind || f.Severity != severity || !slices.Equal(f.Culprits, v.Culprits) || !slices.Equal(f.Waiting, v.Waiting) || v.Call != "" && f.Call != v.Call {
		t.Fatalf("want %s %s in %q by %v with %v waiting\ngot  %s %s in %q by %v with %v waiting",
			severity, v.Kind, v.Call, v.Culprits, v.Waiting, f.Severity, f.Kind, f.Call, f.Culprits, f.Waiting)
	}
	if len(r.Findings) > 1 && r.Findings[1].Severity == report.Error {
		t.Errorf("one fault has two errors: %+v", r.Findings[1])
	}
	for _, phrase := range v.Phrases {
		if !strings.Contains(text, phrase) {
			t.Fatalf("the verdict lacks %q", phrase)
		}
	}
	if lines := strings.Count(text, "\n"); lines > 24 {
		t.Errorf("the verdict has %d lines, and so does not fit a screen", lines)
	}
}
