package analyze

import (
	"cmp"
	"slices"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
)

// rank is the policy by which the findings of all detectors become those of a report. It goes
// through them from the strongest down, and judges each by those that stand so far.
func rank(findings []report.Finding) []report.Finding {
	var standing []report.Finding
	var ruledOut []report.Statement
	var explained rankMarks
	told := map[report.Kind]bool{} // the causes that have been given their result
	for _, f := range slices.SortedStableFunc(slices.Values(findings), byStrength) {
		besideError := slices.ContainsFunc(standing, func(s report.Finding) bool { return s.Severity == report.Error })
		yields := slices.ContainsFunc(standing, func(s report.Finding) bool { return slices.Contains(f.YieldsTo, s.Kind) })
		cause := causeOfLateness(standing, f)
		switch {
		case f.RulesOut:
			ruledOut = append(ruledOut, f.Evidence...)
			continue
		case yields, explained.hasAll(f.Symptoms), besideError && f.BesideError == report.Dropped:
			if f.Otherwise == nil || yields {
				continue
			}
			f = *f.Otherwise
		case cause != nil:
			if cause.Class < report.LateRanks && !told[cause.Kind] {
				told[cause.Kind] = true
				cause.Evidence = append(slices.Clip(cause.Evidence), report.Say("as a result: %s", f.Summary))
			}
			continue
		case besideError && f.BesideError == report.KeptAsNote:
			f.Severity = report.Note
		}
		if f.Certainty == report.Suspected && f.Class.Stops() { // it may claim only the waits that are left
			f.Waiting = slices.DeleteFunc(slices.Clone(f.Waiting), explained.has)
		}
		explained = explained.with(f.Explains)
		standing = append(standing, f)
	}
	fold(standing, ruledOut)
	return report.Arrange(standing)
}

// causeOfLateness returns the finding that says why the ranks of f are late, or nil. Those that do
// must together have all of a straggler's culprits and much of the loss. No note hides a warning.
func causeOfLateness(standing []report.Finding, f report.Finding) (cause *report.Finding) {
	if f.Class < report.LateRanks {
		return nil
	}
	var saved float64
	left := f.Culprits
	for i := range standing {
		s := &standing[i]
		others := len(f.Culprits) > 0 && len(report.Without(f.Culprits, s.Explains)) == len(f.Culprits)
		// What slows the waiting ranks as well, such as everyone's output, is not why others compute for longer.
		apart := f.Computes && s.Class == report.SlowProgram && len(report.Without(f.Waiting, s.Explains)) == 0
		if s.Class.Stops() || len(s.Explains) == 0 || others || apart || s.Class == f.Class || s.Severity == report.Note && f.Severity != report.Note {
			continue
		}
		if saved, left = saved+s.SecondsSaved, report.Without(left, s.Explains); cause == nil || s.SecondsSaved > cause.SecondsSaved {
			cause = s
		}
	}
	if len(left) > 0 || saved < threshold.LatenessExplained*f.SecondsSaved {
		return nil
	}
	return cause
}

// byStrength puts the causes of a hang or death first, of those the merely suspected last, and
// otherwise goes by class and then by certainty.
func byStrength(a, b report.Finding) int {
	tier := func(f report.Finding) int {
		switch {
		case !f.Class.Stops():
			return 2
		case f.Certainty == report.Suspected:
			return 1
		}
		return 0
	}
	return cmp.Or(tier(a)-tier(b), cmp.Compare(a.Class, b.Class), cmp.Compare(a.Certainty, b.Certainty))
}

// fold adds to the findings that stand what others have to say about them.
func fold(standing []report.Finding, ruledOut []report.Statement) {
	lead := slices.IndexFunc(standing, func(f report.Finding) bool { return f.Severity == report.Error })
	for i, f := range standing {
		if f.Class == report.NoVisibleCause {
			standing[i].Evidence = slices.Concat(standing[i].Evidence, ruledOut)
		}
		if lead >= 0 && i != lead && !f.Hint.IsZero() && len(report.Without(f.Culprits, standing[lead].Culprits)) < len(f.Culprits) {
			standing[lead].Evidence = append(slices.Clip(standing[lead].Evidence), f.Hint)
		}
	}
}

// rankMarks is indexed by rank.
type rankMarks []bool

func (m rankMarks) has(rank int32) bool { return rank >= 0 && int(rank) < len(m) && m[rank] }

// hasAll is false for no ranks.
func (m rankMarks) hasAll(ranks []int32) bool {
	return len(ranks) > 0 && !slices.ContainsFunc(ranks, func(rank int32) bool { return !m.has(rank) })
}

func (m rankMarks) with(ranks []int32) rankMarks {
	for _, rank := range ranks {
		for int(rank) >= len(m) {
			m = append(m, false)
		}
		if rank >= 0 {
			m[rank] = true
		}
	}
	return m
}
