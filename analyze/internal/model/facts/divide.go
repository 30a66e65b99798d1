package facts

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mpitrace/trace"
)

// Weight says how far a difference between the ranks of one job can explain a hang.
type Weight int

// The weights, from the least.
const (
	Negligible Weight = iota // usual within a cluster
	Local                    // it changes only what a rank does by itself
	Suspect                  // it may rightly differ, and yet libraries choose protocols by it
	Decisive                 // ranks must agree on it
)

// Words in the names of settings that ranks need not agree on.
var (
	localWords = []string{
		"DEBUG", "VERBOSE", "_LOG", "_SHOW", "_DISPLAY", "_PRINT", "_STATS", "_WARN", "BACKTRACE", "_HANDLE_ERRORS",
		"_PIN", "BINDING", "AFFINITY", "CPU_MAPPING", "_RMAPS", "YIELD", "WAIT_MODE", "TMPDIR", "_DIRECTORY",
		"_OMP_", "_PERHOST", "_JOB_",
	}
	suspectWords = []string{"_IF_", "IFACE", "_DEVICE_", "_DEVICES", "_HCA", "_NIC_", "_PATH", "_PREFIX", "_DIR_"}
)

// WeightOf judges a fact by its name. A setting that it does not know counts as Decisive.
func WeightOf(name string) Weight {
	padded := "_" + strings.ToUpper(name) + "_"
	has := func(word string) bool { return strings.Contains(padded, word) }
	switch {
	case name == Library:
		return Decisive
	case name == Kernel:
		return Negligible
	case !IsSetting(name):
		return Suspect
	case slices.ContainsFunc(localWords, has):
		return Local
	case slices.ContainsFunc(suspectWords, has):
		return Suspect
	}
	return Decisive
}

// Group is ranks that are alike in the Names of a Division.
type Group struct {
	Facts Set
	Ranks []int32
	Hosts []string
}

// Division is how the ranks of a job differ.
type Division struct {
	// Names has the facts that differ, the weightiest first. Local ones are there only if no others are.
	Names  []string
	Weight Weight // of the first
	// Groups begins with the usual one: the largest, or of equals the one with the fewest settings.
	Groups []Group
}

// Divide groups the included ranks by what differs between them.
func Divide(job *trace.Job, include func(rank int32) bool) Division {
	var members []Group
	var sets []Set
	for _, host := range job.Hosts {
		ranks := make([][]int32, len(host.Setups))
		for _, r := range host.Ranks {
			if include(r.Rank) {
				ranks[r.Setup] = append(ranks[r.Setup], r.Rank)
			}
		}
		for i := range ranks {
			if len(ranks[i]) > 0 {
				set := Of(host, &host.Setups[i])
				members, sets = append(members, Group{set, ranks[i], []string{host.Name}}), append(sets, set)
			}
		}
	}
	d := Division{Names: Differing(sets...)}
	slices.SortStableFunc(d.Names, func(a, b string) int { return cmp.Compare(WeightOf(b), WeightOf(a)) })
	if len(d.Names) > 0 {
		d.Weight = WeightOf(d.Names[0])
	}
	d.Names = slices.DeleteFunc(d.Names, func(name string) bool { return WeightOf(name) < min(d.Weight, Suspect) })
	if d.Weight == Decisive {
		// Hardware that varies as well would scatter the groups, and make culprits of sound ranks.
		decisive := slices.DeleteFunc(slices.Clone(d.Names), func(name string) bool { return WeightOf(name) < Decisive })
		groups := len(merge(members, decisive))
		d.Names = slices.DeleteFunc(d.Names, func(name string) bool { return len(merge(members, append(decisive, name))) > groups })
	}
	d.Groups = merge(members, d.Names)
	slices.SortStableFunc(d.Groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(len(b.Ranks), len(a.Ranks)), cmp.Compare(len(a.Facts), len(b.Facts)))
	})
	return d
}

// merge joins the groups that agree in the named facts, and keeps only those facts.
func merge(members []Group, names []string) []Group {
	var groups []Group
	index := map[string]int{}
	for _, member := range members {
		kept := Set{}
		for _, name := range names {
			if value, ok := member.Facts[name]; ok {
				kept[name] = value
			}
		}
		key := fmt.Sprintf("%q", kept)
		if _, known := index[key]; !known {
			index[key], groups = len(groups), append(groups, Group{Facts: kept})
		}
		group := &groups[index[key]]
		group.Ranks, group.Hosts = append(group.Ranks, member.Ranks...), append(group.Hosts, member.Hosts...)
	}
	for i := range groups {
		groups[i].Hosts = Distinct(groups[i].Hosts)
	}
	return groups
}

// Distinct removes repeats, and keeps the order.
func Distinct(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name string) bool {
		repeat := seen[name]
		seen[name] = true
		return repeat
	})
}
