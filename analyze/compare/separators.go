package compare

import (
	"fmt"
	"maps"
	"slices"

	"mpitrace/analyze/internal/modes"
)

// Facts that only many runs are compared by.
const (
	hostPrefix    = "host "
	used, notUsed = "used", "not used"

	loadFact = "waiting for a core"
	// loaded is the share of their time from which ranks count as short of cores.
	loaded = 0.2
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
	changes = append(changes, changeOf(loadFact, p.runs, func(run *Run) string {
		return fmt.Sprintf("%s %.0f%% of the time", either(run.delayShare > loaded, "over", "under"), 100*loaded)
	}))
	// A value that fewer runs have than make a mode can't stand for one.
	return slices.DeleteFunc(changes, func(c Change) bool {
		return len(c.Values) < 2 || len(c.Values) > len(p.runs)/2 ||
			len(c.Values) == 2 && min(len(c.Values[0].Runs), len(c.Values[1].Runs)) < modes.MinSize
	})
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
		separators = append(separators, s)
	}
	for i := range separators {
		separators[i].P *= float64(len(tested))
	}
	separators = slices.DeleteFunc(separators, func(s Separator) bool { return s.P >= factLevel })
	slices.SortStableFunc(separators, func(a, b Separator) int { return a.Exceptions - b.Exceptions })
	return separators
}
