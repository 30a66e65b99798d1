package digest

import (
	"fmt"
	"slices"
	"strings"

	"mpitrace/analyze/report"
)

// Verdict returns the outcome and the leading finding in one line.
func (j *Job) Verdict() string {
	verdict := strings.ToUpper(string(j.Report.Outcome))
	if f := j.Lead(); f != nil {
		verdict = fmt.Sprintf("%s, %s: %s", verdict, f.Kind, f.Summary)
	}
	return Text(verdict)
}

// Lead returns the finding that matters most, or nil if there are only notes.
func (j *Job) Lead() *report.Finding {
	if all := j.Report.Findings; len(all) > 0 && all[0].Severity != report.Note {
		return &all[0]
	}
	return nil
}

// Blames reports whether a rank is a culprit of the leading finding.
func (j *Job) Blames(rank int32) bool {
	if f := j.Lead(); f != nil {
		_, found := slices.BinarySearch(f.Culprits, rank)
		return found
	}
	return false
}

// Notable returns a few selected ranks to show apart from the crowd: culprits, and beside them
// one from each place where ranks wait.
func (j *Job) Notable(most int) []int32 {
	var ranks []int32
	add := func(candidates []int32, n int) {
		for _, rank := range candidates {
			if n == 0 || len(ranks) == most {
				return
			}
			if j.Source.Ranks.Has(rank) && j.Job.Rank(rank) != nil {
				if n--; !slices.Contains(ranks, rank) {
					ranks = append(ranks, rank)
				}
			}
		}
	}
	for _, finding := range j.Report.Findings {
		add(finding.Culprits, most/2+1)
	}
	for _, place := range j.Report.Places {
		add(place.Ranks, 1)
	}
	if lead := j.Lead(); lead != nil && len(j.Report.Places) == 0 {
		add(lead.Waiting, 1)
	}
	return ranks
}
