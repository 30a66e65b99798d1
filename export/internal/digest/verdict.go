package digest

import (
	"fmt"
	"slices"
	"strings"

	"mpitrace/analyze"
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
func (j *Job) Lead() *analyze.Finding {
	if all := j.Report.Findings; len(all) > 0 && all[0].Severity != analyze.Note {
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
