package analyze

import (
	"cmp"
	"slices"

	"mpitrace/analyze/report"
)

// rank is the policy by which the findings of all detectors become those of a report. It goes
// through them from the strongest down, and judges each by those that stand so far.
func rank(findings []report.Finding) []report.Finding {
	var standing []report.Finding
	var ruledOut []report.Statement
	var explained rankMarks
	for _, f := range slices.SortedStableFunc(slices.Values(findings), byStrength) {
		besideError := slices.ContainsFunc(standing, func(s report.Finding) bool { return s.Severity == report.Error })
		yields := slices.ContainsFunc(standing, func(s report.Finding) bool { return slices.Contains(f.YieldsTo, s.Kind) })
		switch {
		case f.RulesOut:
			ruledOut = append(ruledOut, f.Evidence...)
			continue
		case yields, explained.hasAll(f.Symptoms), besideError && f.BesideError == report.Dropped:
			if f.Otherwise == nil || yields {
				continue
			}
			f = *f.Otherwise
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
		if lead >= 0 && !f.Hint.IsZero() && len(report.Without(f.Culprits, standing[lead].Culprits)) < len(f.Culprits) {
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
