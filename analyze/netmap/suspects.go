package netmap

import (
	"cmp"
	"slices"
)

// Weights for Suspects. Add one to Suspect for the end that is to come first if all else is equal.
const (
	Suspect = 1000
	Cleared = 1 // the end does well with other hosts
)

// Suspects ranks the hosts at the ends of faulty routes: one that is at fault toward several hosts
// takes their place. Weigh says how much a route speaks against each of its ends, where zero
// is not at all.
func Suspects[T any](faulty []T, weigh func(T) (route *Route, sender, receiver int)) []End {
	var suspects []End
	type pair struct{ host, peer string }
	weights, scores := map[pair]int{}, map[string]int{}
	charge := func(end, peer End, weight int) {
		p := pair{end.HostName(), peer.HostName()}
		if weight <= weights[p] {
			return
		}
		if scores[p.host] == 0 {
			suspects = append(suspects, end)
		}
		scores[p.host] += weight - weights[p]
		weights[p] = weight
	}
	for _, item := range faulty {
		route, sender, receiver := weigh(item)
		charge(route.From, route.To, sender)
		charge(route.To, route.From, receiver)
	}
	score := func(end End) int { return scores[end.HostName()] }
	slices.SortStableFunc(suspects, func(a, b End) int { return cmp.Compare(score(b), score(a)) })
	unexplained := map[string]bool{}
	for p, weight := range weights {
		outweighed := scores[p.peer]-scores[p.host] > Suspect/2 && weights[pair{p.peer, p.host}] > 0
		unexplained[p.host] = unexplained[p.host] || !outweighed && (weight >= Suspect || scores[p.host] > score(suspects[0])-Suspect/2)
	}
	return slices.DeleteFunc(suspects, func(end End) bool { return !unexplained[end.HostName()] })
}
