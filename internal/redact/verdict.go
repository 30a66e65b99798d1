package redact

import (
	"fmt"
	"slices"
	"strings"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// Verdict is the part of a job's report that a copy must keep.
type Verdict struct {
	Outcome  report.Outcome
	Findings []Finding
}

// Finding is a report.Finding without its words.
type Finding struct {
	Kind     report.Kind
	Severity report.Severity
	Death    report.Death
	Culprits []int32
	// Hosts has the places of the suspects among the job's hosts, from 1, and 0 for one that it lacks.
	Hosts []int
}

// Verdicts analyses each job of a trace, and sums it up.
func Verdicts(t *trace.Trace, opts analyze.Options) (verdicts []Verdict, summaries []trace.Summary, _ error) {
	for r, err := range analyze.Reports(t, opts) {
		if err != nil {
			return nil, nil, err
		}
		verdicts, summaries = append(verdicts, verdictOf(t.Jobs[len(verdicts)], r)), append(summaries, r.Summary())
	}
	return verdicts, summaries, nil
}

func verdictOf(job *trace.Job, r *report.Report) Verdict {
	places := map[string]int{}
	for place, h := range job.Hosts {
		places[h.Name] = place + 1
	}
	v := Verdict{Outcome: r.Outcome}
	for _, f := range r.Findings {
		finding := Finding{Kind: f.Kind, Severity: f.Severity, Death: f.Death, Culprits: f.Culprits}
		for _, name := range f.Hosts {
			finding.Hosts = append(finding.Hosts, places[name])
		}
		v.Findings = append(v.Findings, finding)
	}
	return v
}

func (v Verdict) deaths() (deaths []report.Death) {
	for _, f := range v.Findings {
		deaths = append(deaths, f.Death)
	}
	return deaths
}

// String names the outcome and the leading finding.
func (v Verdict) String() string {
	if len(v.Findings) == 0 {
		return string(v.Outcome)
	}
	return fmt.Sprintf("%s, %s", v.Outcome, v.Findings[0])
}

func (f Finding) String() string {
	text := string(f.Kind)
	if f.Death != "" {
		text += fmt.Sprintf(" (%s)", f.Death)
	}
	if len(f.Culprits) > 0 {
		text += " by " + words.Ranks(f.Culprits)
	}
	return text
}

// key is equal for equal findings.
func (f Finding) key() string {
	return fmt.Sprint(f.Kind, f.Severity, f.Death, f.Culprits, slices.Sorted(slices.Values(f.Hosts)))
}

// Differences says, job by job, how the verdicts of a copy differ from those of its original.
// Findings of one weight may change places, but not with the leading error.
func Differences(original, copied []Verdict) (differences []string) {
	if len(original) != len(copied) {
		return []string{fmt.Sprintf("the trace has %s, and the copy has %d", words.Count(len(original), "job"), len(copied))}
	}
	for i, was := range original {
		is := copied[i]
		var parts []string
		if was.Outcome != is.Outcome || was.leadingError() != is.leadingError() {
			parts = append(parts, fmt.Sprintf("it was \"%s\", and is \"%s\"", was, is))
		}
		if lost := was.without(is); lost != nil {
			parts = append(parts, "the copy lacks "+words.List(lost))
		}
		if gained := is.without(was); gained != nil {
			parts = append(parts, "only the copy has "+words.List(gained))
		}
		if parts != nil {
			differences = append(differences, fmt.Sprintf("job%d: %s", i+1, strings.Join(parts, "; ")))
		}
	}
	return differences
}

func (v Verdict) leadingError() string {
	if len(v.Findings) == 0 || v.Findings[0].Severity != report.Error {
		return ""
	}
	return v.Findings[0].key()
}

func (v Verdict) without(other Verdict) (rest []string) {
	counts := map[string]int{}
	for _, f := range other.Findings {
		counts[f.key()]++
	}
	for _, f := range v.Findings {
		if counts[f.key()]--; counts[f.key()] < 0 {
			rest = append(rest, f.String())
		}
	}
	return rest
}
