package preflight

import (
	"cmp"
	"fmt"
	"maps"
	"math/bits"
	"net/netip"
	"slices"

	"mpitrace/trace"
)

// assignRails gives each host its places on the subnets that it shares with others. It leaves out
// addresses that several hosts have, as that of docker0. Hosts that share no subnet are routed, and
// their interfaces of one name form a rail.
func assignRails(hosts []*trace.Host) {
	owners := map[netip.Addr]int{}
	for _, h := range hosts {
		for _, nic := range h.Network.NICs {
			for _, prefix := range nic.Addresses {
				owners[prefix.Addr()]++
			}
		}
	}
	assign := func(hosts []*trace.Host, railOf func(*trace.NIC, netip.Prefix) string) {
		members := map[string]int{}
		for _, h := range hosts {
			seen := map[string]int{}
			for i := range h.Network.NICs {
				nic := &h.Network.NICs[i]
				prefix, ok := mainAddress(nic)
				if !ok || owners[prefix.Addr()] > 1 || leadsNowhere(nic, h.Network.NICs) {
					continue
				}
				rail := railOf(nic, prefix)
				if seen[rail]++; seen[rail] > 1 {
					rail = fmt.Sprintf("%s #%d", rail, seen[rail])
				}
				members[rail]++
				h.Probe.Rails = append(h.Probe.Rails, trace.RailAddress{Rail: rail, Address: prefix.Addr()})
			}
		}
		for _, h := range hosts {
			h.Probe.Rails = slices.DeleteFunc(h.Probe.Rails, func(r trace.RailAddress) bool { return members[r.Rail] < 2 })
		}
	}
	assign(hosts, func(_ *trace.NIC, prefix netip.Prefix) string { return prefix.Masked().String() })
	routed := slices.DeleteFunc(slices.Clone(hosts), func(h *trace.Host) bool { return len(h.Probe.Rails) > 0 })
	assign(routed, func(nic *trace.NIC, _ netip.Prefix) string { return "routed " + nic.Name })
}

// mainAddress prefers IPv4, as MPI libraries do.
func mainAddress(nic *trace.NIC) (netip.Prefix, bool) {
	if len(nic.Addresses) == 0 {
		return netip.Prefix{}, false
	}
	return nic.Addresses[max(slices.IndexFunc(nic.Addresses, func(p netip.Prefix) bool { return p.Addr().Is4() }), 0)], true
}

// leadsNowhere reports whether an interface is a bridge for the host's own containers or guests.
func leadsNowhere(nic *trace.NIC, all []trace.NIC) bool {
	return nic.Kind == "bridge" && !slices.ContainsFunc(all, func(port trace.NIC) bool { return port.Master == nic.Name })
}

// pairings returns rounds of disjoint pairs among n hosts, in which no two meet twice. They are spread
// over the rounds of a round-robin tournament, so a host's peers lie both near and far.
func pairings(n int) (rounds [][][2]int) {
	const leastRounds = 4 // enough peers to tell a host from its partners
	if n < 2 {
		return nil
	}
	circle := n - 1 + n%2 // the last of an even number stands in its middle
	count := min(circle, max(leastRounds, bits.Len(uint(n-1))))
	for r := range count {
		var pairs [][2]int
		pivot := r * circle / count
		if circle < n {
			pairs = append(pairs, [2]int{pivot, circle})
		}
		for d := 1; d <= circle/2; d++ {
			pairs = append(pairs, [2]int{(pivot + d) % circle, (pivot + circle - d) % circle})
		}
		rounds = append(rounds, pairs)
	}
	return rounds
}

// A station is a host's listener on a rail.
type station struct {
	host    string
	rail    string
	address netip.AddrPort
}

type path struct{ from, to station }

type result struct {
	path
	test trace.PathTest
}

// rounds returns the paths of each round, on all rails and in both directions.
func rounds(rails map[string][]station) (paths [][]path) {
	for _, rail := range slices.Sorted(maps.Keys(rails)) {
		for r, pairs := range pairings(len(rails[rail])) {
			if r == len(paths) {
				paths = append(paths, nil)
			}
			for _, pair := range pairs {
				a, b := rails[rail][pair[0]], rails[rail][pair[1]]
				paths[r] = append(paths[r], path{a, b}, path{b, a})
			}
		}
	}
	return paths
}

func pathsWhere(results []result, holds func(*trace.PathTest) bool) (paths []path) {
	for i := range results {
		if holds(&results[i].test) {
			paths = append(paths, results[i].path)
		}
	}
	return paths
}

// slowPaths returns those that are worth a test alone, the slowest first, and the fastest path of each
// rail. A path is slow beside that one, or beside its link where there is no other pair.
func slowPaths(results []result, linkRate func(station) float64) (slow []path, fastest map[string]path) {
	results = slices.Clone(results)
	slices.SortStableFunc(results, func(a, b result) int { return cmp.Compare(b.test.Rate(), a.test.Rate()) })
	fastest, best := map[string]path{}, map[string]float64{}
	for _, r := range results {
		if _, known := fastest[r.from.rail]; !known {
			fastest[r.from.rail], best[r.from.rail] = r.path, r.test.Rate()
		}
	}
	for _, r := range slices.Backward(results) {
		if rate := doubtfulFactor * r.test.Rate(); r.test.HeldBack() && (rate < best[r.from.rail] || doubtfulFactor*rate < linkRate(r.from)) {
			slow = append(slow, r.path)
		}
	}
	return slow, fastest
}

// oneForEachSuspect picks a path of the station that has the most, and so on for the paths that are left.
func oneForEachSuspect(paths []path, most int) (picked []path) {
	for paths = slices.Clone(paths); len(paths) > 0 && len(picked) < most; {
		counts := map[station]int{}
		for _, p := range paths {
			counts[p.from]++
			counts[p.to]++
		}
		p := slices.MaxFunc(paths, func(a, b path) int { return max(counts[a.from], counts[a.to]) - max(counts[b.from], counts[b.to]) })
		suspect := p.from
		if counts[p.to] > counts[p.from] {
			suspect = p.to
		}
		picked = append(picked, p)
		paths = slices.DeleteFunc(paths, func(p path) bool { return p.from == suspect || p.to == suspect })
	}
	return picked
}
