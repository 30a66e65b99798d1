package compare

import (
	"cmp"
	"fmt"
	"slices"

	"mpitrace/analyze/internal/model/facts"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
)

// Traces compares the jobs of one trace with each other, or each job of several traces with its
// counterparts. The Result is about the jobs that fared worst, and has the findings of all.
func Traces(traces [][]*Run) (*Result, error) {
	if len(traces) == 1 {
		return Runs(traces[0])
	}
	groups, alone := counterparts(traces)
	var results []*Result
	for _, group := range groups {
		result, err := Runs(group)
		if err != nil {
			return nil, err
		}
		results = append(results, result)
	}
	slices.SortStableFunc(results, func(a, b *Result) int {
		return cmp.Or(b.gravity()-a.gravity(), cmp.Compare(longest(b.Runs).Seconds, longest(a.Runs).Seconds))
	})
	lead := results[0]
	for _, other := range results[1:] {
		name := other.Runs[len(other.Runs)-1].Name
		for _, f := range other.Findings {
			f.Summary = report.Say("in %s: %s", name, f.Summary)
			lead.Findings = append(lead.Findings, f)
		}
		lead.Notes = append(lead.Notes, other.Notes...)
	}
	if len(results) > 1 {
		lead.Notes = slices.Insert(lead.Notes, 0, fmt.Sprintf("%s of each trace were compared, and the figures are of the one that fared worst", words.Count(len(results), "job")))
	}
	for _, run := range alone {
		lead.Unpaired = append(lead.Unpaired, run.Name)
		lead.notef("%s (%s, %s) lacks a counterpart in another trace", run.Name, run.Program, run.Outcome)
		lead.Notes = append(lead.Notes, run.Notes...)
	}
	lead.Notes = facts.Distinct(lead.Notes)
	return lead, nil
}

// counterparts groups the jobs by their places in traces that have equally many, and else by their
// places among those of one program. A job that is left alone and did not complete is set against
// the longest of each other trace, as is the longest where nothing pairs.
func counterparts(traces [][]*Run) (groups [][]*Run, alone []*Run) {
	type place struct {
		program string
		index   int
	}
	alike := !slices.ContainsFunc(traces, func(jobs []*Run) bool { return len(jobs) != len(traces[0]) })
	var places []place
	byPlace, longestOf := map[place][]*Run{}, make([]*Run, len(traces))
	for i, jobs := range traces {
		longestOf[i] = longest(jobs)
		seen := map[string]int{}
		for _, run := range jobs {
			program := run.Program
			if alike {
				program = ""
			}
			at := place{program, seen[program]}
			if seen[program]++; byPlace[at] == nil {
				places = append(places, at)
			}
			byPlace[at] = append(byPlace[at], run)
		}
	}
	for _, at := range places {
		group := byPlace[at]
		if len(group) == len(traces) || len(group) > 2 {
			groups = append(groups, group)
			continue
		}
		for _, run := range group {
			if alone = append(alone, run); run.Outcome != report.Completed {
				against := slices.Clone(longestOf)
				against[slices.IndexFunc(traces, func(jobs []*Run) bool { return slices.Contains(jobs, run) })] = run
				groups = append(groups, against)
			}
		}
	}
	if len(groups) == 0 {
		groups = append(groups, longestOf)
	}
	return groups, alone
}

func longest(runs []*Run) *Run {
	return slices.MaxFunc(runs, func(a, b *Run) int { return cmp.Compare(a.Seconds, b.Seconds) })
}

// gravity is the higher the more a comparison has to say.
func (r *Result) gravity() int {
	switch {
	case r.HasError():
		return 5
	case len(r.Findings) > 0 && r.Findings[0].Severity == report.Warning:
		return 4
	case slices.ContainsFunc(r.Runs, func(run *Run) bool { return run.Outcome != report.Completed }):
		return 3
	case len(r.Findings) > 0 || slices.ContainsFunc(r.Calls, func(c CallChange) bool { return c.Verdict != Same }):
		return 2
	case r.HasPartial():
		return 1
	}
	return 0
}
