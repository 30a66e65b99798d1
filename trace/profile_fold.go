package trace

import (
	"cmp"
	"slices"
)

// fold makes room, and loses no time. The costliest sums stay whole. The others move to the costliest
// address of their function, and as room runs out lose their callers, and at last all detail.
func (b *ProfileBuilder) fold() {
	const whole, someCallers, noCallers = 3, 5, 7 // eighths of the room
	old, sums, maxSums, standIn := b.tree.nodes, b.sums, b.maxSums(), b.standIns()
	slices.SortStableFunc(sums, func(x, y rankSum) int { return cmp.Compare(y.Time, x.Time) })
	b.tree, b.sums = stackTree{}, nil
	clear(b.index)
	for _, sum := range sums {
		used, sites := max(8*len(b.tree.nodes)/maxStackNodes, 8*len(b.sums)/maxSums), old.Sites(sum.Stack)
		if len(sites) > 0 {
			if other := standIn(sites[0]); used >= whole {
				sites[0] = other
			}
		}
		known, inner := b.tree.outerPart(sites)
		switch {
		case used < whole || used < someCallers && len(inner) <= 2:
			sum.Stack = b.tree.add(known, inner...)
		case used < someCallers:
			sum.Stack = b.tree.add(known, inner[0], 0)
		case b.fits(&sum, sites):
		default:
			if len(sites) > 0 {
				sites = []SiteID{sites[0], 0}
			}
			if sum.In == 0 {
				sum.Site = 0
			}
			if used < noCallers {
				sum.Stack = b.tree.add(0, sites...)
			} else if !b.fits(&sum, sites) {
				sum.Spot = Spot{Doing: Doing{Worker: sum.Worker, In: sum.In, State: sum.State, Syscall: sum.Syscall}}
			}
		}
		b.addSum(sum)
	}
	b.kept = len(b.sums)
}

// fits reports whether a sum with a stack takes no more room, and if so gives it that stack.
func (b *ProfileBuilder) fits(sum *rankSum, sites []SiteID) bool {
	id, inner := b.tree.outerPart(sites)
	if _, present := b.index[rankSpot{sum.rank, Spot{sum.Doing, id}}]; !present || len(inner) > 0 {
		return false
	}
	sum.Stack = id
	return true
}

// standIns returns a function that maps a site to the first of its function that it was asked for.
func (b *ProfileBuilder) standIns() func(SiteID) SiteID {
	type function struct{ module, name string }
	functions, first := make(map[SiteID]function, len(b.sites)), map[function]SiteID{}
	for i := range b.sites {
		if s := &b.sites[i]; len(s.InlinedInto) > 0 {
			functions[s.ID] = function{s.Module, s.InlinedInto[len(s.InlinedInto)-1].Function}
		} else {
			functions[s.ID] = function{s.Module, s.Function}
		}
	}
	return func(id SiteID) SiteID {
		f := functions[id]
		if f.name == "" {
			return id
		}
		first[f] = cmp.Or(first[f], id)
		return first[f]
	}
}

// outerPart returns as much of a stack's outer end as the tree has, and the frames inside that.
func (t *stackTree) outerPart(sites []SiteID) (known StackID, inner []SiteID) {
	for len(sites) > 0 {
		id := t.ids[StackNode{sites[len(sites)-1], known}]
		if id == 0 {
			break
		}
		known, sites = id, sites[:len(sites)-1]
	}
	return known, sites
}
