package compare

import (
	"fmt"

	"mpitrace/analyze/internal/modes"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
)

// shift looks for a fact with two values whose runs differ in time, as when both sides of a change were
// repeated. Their times may overlap or scatter, and so need not make two modes.
func (r *Result) shift(p population, measures []measure) (f report.Finding, found bool) {
	var divisions [][]Change // the facts that divide the runs alike
	index := map[string]int{}
	for _, c := range p.candidates() {
		if len(c.Values) != 2 || c.Fact == loadFact {
			continue
		}
		key := fmt.Sprint(c.Values[0].Runs)
		if _, known := index[key]; !known {
			index[key], divisions = len(divisions), append(divisions, nil)
		}
		divisions[index[key]] = append(divisions[index[key]], c)
	}
	least := threshold.FactLevel
	for _, changes := range divisions {
		for _, m := range measures {
			groups := [2][]float64{m.of(changes[0].Values[0].Runs), m.of(changes[0].Values[1].Runs)}
			fast, slow := 0, 1
			if median(groups[1]) < median(groups[0]) {
				fast, slow = 1, 0
			}
			chance := modes.Shifted(groups[0], groups[1]) * float64(len(divisions)*len(measures))
			if chance < least && p.matters(m, median(groups[fast]), median(groups[slow])) {
				least, found, f = chance, true, r.shiftFinding(p, m, changes, fast, slow)
				f.Evidence = append(f.Evidence, report.Say("the chance of such a difference by accident is below %s", report.Chance(chance)))
			}
		}
	}
	return f, found
}

func (r *Result) shiftFinding(p population, m measure, changes []Change, fast, slow int) report.Finding {
	var names []string
	var lines []report.Statement
	for _, c := range changes {
		names = append(names, c.Fact)
		lines = append(lines, separatorLine(c.Fact, report.Names{c.Values[fast].Value}, report.Names{c.Values[slow].Value}))
	}
	lines = shortened(lines)
	var typical, values [2]float64
	var spelled [2]fmt.Stringer
	var unit Unit
	for side := range typical {
		typical[side] = median(m.of(changes[0].Values[side].Runs))
		values[side], unit = m.shown(typical[side])
	}
	spelled[0], spelled[1] = unit.contrast(values[0], values[1])
	for _, side := range []int{fast, slow} {
		runs := changes[0].Values[side].Runs
		indexes := make([]int, len(runs))
		for i, run := range runs {
			indexes[i] = p.indexes[run]
		}
		lines = append(lines, report.Say("%s, with a median of %s: %s", either(side == fast, "fast", "slow"), spelled[side], r.names(indexes)))
	}
	return report.Finding{
		Kind: report.Regression, Severity: report.Warning, Call: m.key.call, Bytes: m.bytes, Site: m.key.site.text,
		SecondsSaved: (typical[slow] - typical[fast]) * m.weight, Evidence: lines, Advice: holdAdvice(names[0]),
		Summary: report.Say("%s takes %s as long in %s as in the others. What differs: %s.",
			m.name(), report.Factor(typical[slow]/typical[fast]), report.Count(len(changes[0].Values[slow].Runs), "run"), report.Names(names)),
	}
}

// of returns the times of some runs.
func (m measure) of(runs []int) []float64 {
	seconds := make([]float64, len(runs))
	for i, run := range runs {
		seconds[i] = m.seconds[run]
	}
	return seconds
}
