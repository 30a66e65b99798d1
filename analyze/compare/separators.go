package compare

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"mpitrace/analyze/internal/modes"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/internal/present/words"
)

// Facts that only many runs are compared by.
const (
	hostPrefix    = "host "
	used, notUsed = "used", "not used"

	loadFact     = "waiting for a core"
	loaded, calm = "over ", "under "
)

// candidates returns the facts that vary, with one for each host that only some runs used.
func (p population) candidates() []Change {
	changes := changesOf(p.runs)
	users := map[string]map[*Run]bool{}
	for _, run := range p.runs {
		for _, host := range run.hosts {
			if users[host] == nil {
				users[host] = map[*Run]bool{}
			}
			users[host][run] = true
		}
	}
	for _, host := range slices.Sorted(maps.Keys(users)) {
		changes = append(changes, changeOf(hostPrefix+host, p.runs, func(run *Run) string {
			return either(users[host][run], used, notUsed)
		}))
	}
	if boundary, divided := p.loadBoundary(); divided {
		changes = append(changes, changeOf(loadFact, p.runs, func(run *Run) string {
			return either(run.delayShare > boundary, loaded, calm) + words.Percent(boundary, 1) + " of the time"
		}))
	}
	// A value that fewer runs have than make a mode can't stand for one.
	return slices.DeleteFunc(changes, func(c Change) bool {
		return len(c.Values) < 2 || len(c.Values) > len(p.runs)/2 ||
			len(c.Values) == 2 && min(len(c.Values[0].Runs), len(c.Values[1].Runs)) < threshold.ModeRuns
	})
}

// loadBoundary returns the share of run delay that divides loaded runs from calm ones: the middle of
// the widest gap that leaves enough runs for a mode on each side.
func (p population) loadBoundary() (boundary float64, divided bool) {
	shares := make([]float64, len(p.runs))
	for i, run := range p.runs {
		shares[i] = run.delayShare
	}
	slices.Sort(shares)
	var widest float64
	for i := threshold.ModeRuns; i <= len(shares)-threshold.ModeRuns; i++ {
		if gap := shares[i] - shares[i-1]; gap > widest && median(shares[i:])-median(shares[:i]) >= threshold.MoreRunDelay {
			widest, boundary = gap, shares[i-1]+gap/2
		}
	}
	return boundary, widest > 0
}

func either(condition bool, yes, no string) string {
	if condition {
		return yes
	}
	return no
}

// separators corrects for the number of different ways in which the facts divide the runs: among
// hundreds of hosts, one would go with the modes by accident.
func (p population) separators(slow []bool) []Separator {
	separators, tested := []Separator{}, map[string]modes.Separation{}
	for _, change := range p.candidates() {
		labels := make([]int, len(p.runs))
		for label, value := range change.Values {
			for _, run := range value.Runs {
				labels[run] = label
			}
		}
		division := fmt.Sprint(labels)
		if _, done := tested[division]; !done {
			tested[division] = modes.Separate(labels, slow)
		}
		result := tested[division]
		s := Separator{Fact: change.Fact, Exceptions: result.Wrong, P: result.P}
		for label, value := range change.Values {
			if result.Upper[label] {
				s.Slow = append(s.Slow, value.Value)
			} else {
				s.Fast = append(s.Fast, value.Value)
			}
		}
		// More waiting for a core makes no run faster. It follows from the speed, as a share of less time.
		if change.Fact != loadFact || !slices.ContainsFunc(s.Fast, func(value string) bool { return strings.HasPrefix(value, loaded) }) {
			separators = append(separators, s)
		}
	}
	for i := range separators {
		separators[i].P *= float64(len(tested))
	}
	separators = slices.DeleteFunc(separators, func(s Separator) bool { return s.P >= threshold.FactLevel })
	slices.SortStableFunc(separators, func(a, b Separator) int { return a.Exceptions - b.Exceptions })
	return separators
}
