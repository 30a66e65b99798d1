package facts

import (
	"cmp"
	"fmt"
	"slices"

	"mpitrace/trace"
)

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

// Divide groups the included ranks by what differs between them, but for what differs by design.
func Divide(job *trace.Job, include func(rank int32) bool) Division {
	members := membersOf(job, include)
	sets := make([]Set, len(members))
	for i := range members {
		sets[i] = members[i].Facts
	}
	d, weights := Division{Names: Differing(sets...)}, map[string]Weight{}
	for _, name := range d.Names {
		weights[name] = weigh(name, members)
		d.Weight = max(d.Weight, weights[name])
	}
	slices.SortStableFunc(d.Names, func(a, b string) int { return cmp.Compare(weights[b], weights[a]) })
	d.Names = slices.DeleteFunc(d.Names, func(name string) bool { return weights[name] < max(min(d.Weight, Suspect), Local) })
	if d.Weight == Decisive {
		// Hardware that varies as well would scatter the groups, and make culprits of sound ranks.
		decisive := slices.DeleteFunc(slices.Clone(d.Names), func(name string) bool { return weights[name] < Decisive })
		groups := len(merge(members, decisive))
		d.Names = slices.DeleteFunc(d.Names, func(name string) bool { return len(merge(members, append(decisive, name))) > groups })
	}
	d.Groups = merge(members, d.Names)
	slices.SortStableFunc(d.Groups, func(a, b Group) int {
		return cmp.Or(cmp.Compare(len(b.Ranks), len(a.Ranks)), cmp.Compare(len(b.Hosts), len(a.Hosts)), cmp.Compare(len(a.Facts), len(b.Facts)))
	})
	return d
}

// membersOf gives a host that was only probed, and has no ranks, a member for each setup.
func membersOf(job *trace.Job, include func(rank int32) bool) (members []member) {
	type key struct {
		setup   int
		program string
	}
	for _, host := range job.Hosts {
		add := func(setup int, program string) {
			members = append(members, member{Group{Facts: Of(host, &host.Setups[setup]), Hosts: []string{host.Name}}, host, program})
		}
		index := map[key]int{}
		for _, r := range host.Ranks {
			if !include(r.Rank) {
				continue
			}
			k := key{r.Setup, r.Name()}
			if _, known := index[k]; !known {
				index[k] = len(members)
				add(k.setup, k.program)
			}
			members[index[k]].Ranks = append(members[index[k]].Ranks, r.Rank)
		}
		if !job.HasRanks() {
			for setup := range host.Setups {
				add(setup, "")
			}
		}
	}
	return members
}

// merge joins the groups that agree in the named facts, and keeps only those facts.
func merge(members []member, names []string) []Group {
	var groups []Group
	index := map[string]int{}
	for _, m := range members {
		kept := Set{}
		for _, name := range names {
			if value, ok := m.Facts[name]; ok {
				kept[name] = value
			}
		}
		key := fmt.Sprintf("%q", kept)
		if _, known := index[key]; !known {
			index[key], groups = len(groups), append(groups, Group{Facts: kept})
		}
		group := &groups[index[key]]
		group.Ranks, group.Hosts = append(group.Ranks, m.Ranks...), append(group.Hosts, m.Hosts...)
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
