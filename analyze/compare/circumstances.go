package compare

import (
	"fmt"
	"hash/crc32"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"mpitrace/analyze/internal/model/facts"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// The facts of a run beside those of its ranks' setups.
const (
	programFact   = "program"
	ranksFact     = "number of ranks"
	hostsFact     = "hosts"
	bindingFact   = "binding"
	numaFact      = "NUMA nodes"
	threadingFact = "thread level"
	railsFact     = "rails"
	transportFact = "transport"
)

// circumstances is all that was recorded about a run apart from its calls.
type circumstances struct {
	facts facts.Set
	hosts []string
	// tcpBetweenHosts says that some of its data went that way.
	tcpBetweenHosts bool
	// delay is how long ranks were runnable and had no core, and delayShare that as a share of their lives.
	delay, delayShare float64
}

func (c *circumstances) fact(name string) string {
	if value, ok := c.facts[name]; ok {
		return value
	}
	if facts.IsSetting(name) {
		return "not set"
	}
	return "unknown"
}

// spread has, for each fact and each of its values, the ranks that have it.
type spread map[string]map[string][]int32

func (s spread) add(name, value string, ranks ...int32) {
	if s[name] == nil {
		s[name] = map[string][]int32{}
	}
	s[name][value] = append(s[name][value], ranks...)
}

func circumstancesOf(job *trace.Job, lifetime float64) circumstances {
	c, byRank, traced := circumstances{facts: facts.Set{ranksFact: strconv.Itoa(job.Size)}}, spread{}, 0
	for _, host := range job.Hosts {
		c.hosts = append(c.hosts, host.Name)
		bySetup := map[int][]int32{}
		for _, rank := range host.Ranks {
			traced++
			bySetup[rank.Setup] = append(bySetup[rank.Setup], rank.Rank)
			c.delay += rank.Process.RunDelay.Seconds()
			for name, value := range factsOfRank(host, rank) {
				byRank.add(name, value, rank.Rank)
			}
		}
		for setup, ranks := range bySetup {
			for name, value := range facts.Of(host, &host.Setups[setup]) {
				byRank.add(name, value, ranks...)
			}
		}
	}
	for name, values := range byRank {
		c.facts[name] = spell(name, values, traced)
	}
	maps.Copy(c.facts, c.networkFacts(job))
	maps.Copy(c.facts, rdmaFacts(job))
	if lifetime > 0 {
		c.delayShare = c.delay / lifetime
	}
	return c
}

func factsOfRank(host *trace.Host, rank *trace.Rank) facts.Set {
	s := facts.Set{hostsFact: host.Name, programFact: rank.Name()}
	if rank.Process.CPUs != "" {
		s[bindingFact] = "CPU " + rank.Process.CPUs
	}
	s.Add(numaFact, rank.Process.NUMANodes)
	s.Add(threadingFact, rank.Threading)
	return s
}

// spell returns a fact's value for the whole run, such as "CPU 0 (rank 0), CPU 1 (rank 1)". A long
// list is cut short, and ends in a checksum so that different lists stay different.
func spell(name string, values map[string][]int32, traced int) string {
	const most = 4
	sorted := slices.SortedFunc(maps.Keys(values), func(a, b string) int { return int(slices.Min(values[a]) - slices.Min(values[b])) })
	if len(sorted) == 1 && (len(values[sorted[0]]) == traced || !facts.IsSetting(name)) {
		return sorted[0]
	}
	parts := make([]string, len(sorted))
	for i, value := range sorted {
		parts[i] = fmt.Sprintf("%s (%s)", value, words.Ranks(values[value]))
	}
	text := strings.Join(parts, ", ")
	if len(parts) <= most {
		return text
	}
	return fmt.Sprintf("%s and %d more [%08x]", strings.Join(parts[:most-1], ", "), len(parts)-most+1, crc32.ChecksumIEEE([]byte(text)))
}

// networkFacts says which way the job's data went, and how those interfaces were set.
func (c *circumstances) networkFacts(job *trace.Job) facts.Set {
	var transports []string
	byDevice, settings := map[string]uint64{}, map[string][]string{}
	for _, host := range job.Hosts {
		network := host.Network
		if network == nil || !network.Sources.Sockets && !network.Sources.BPF {
			return nil
		}
		for _, flow := range network.Flows {
			nic := nicOf(network, flow.Local.Addr())
			switch remote := flow.Remote.Addr().Unmap(); {
			case flow.Rank >= 0 && !flow.Connecting && !flow.Knows(trace.ByteCounts):
				return nil
			case flow.Rank == trace.Launcher || flow.Acked+flow.Received == 0:
			case remote.IsLoopback() || nicOf(network, remote) != nil:
				if slices.ContainsFunc(network.Listeners, func(l trace.Listener) bool {
					return l.Rank != trace.Launcher && l.Address.Port() == flow.Remote.Port()
				}) {
					transports = append(transports, "TCP within a host")
				}
			case nic != nil:
				transports, c.tcpBetweenHosts = append(transports, "TCP between hosts"), true
				byDevice[nic.Name] += flow.Acked + flow.Received
				settings[nic.Name] = append(settings[nic.Name], fmt.Sprintf("MTU %d, offloads [%s]", nic.MTU, strings.Join(nic.Offloads, " ")))
			}
		}
		for _, port := range busyPorts(network) {
			byDevice[port.Name] += facts.PortTraffic(port)
		}
		if usedRDMA(network) {
			transports = append(transports, "RDMA")
		}
	}
	s := facts.Set{}
	if s.Add(transportFact, facts.Join(transports)); len(transports) == 0 && len(job.Hosts) == 1 && job.Size > 1 {
		s[transportFact] = "shared memory"
	}
	s.Add(railsFact, facts.Join(busy(byDevice)))
	for name, values := range settings {
		s["interface "+name] = facts.Join(values)
	}
	return s
}

func nicOf(network *trace.Network, address netip.Addr) *trace.NIC {
	for i, nic := range network.NICs {
		if slices.ContainsFunc(nic.Addresses, func(p netip.Prefix) bool { return p.Addr() == address.Unmap() }) {
			return &network.NICs[i]
		}
	}
	return nil
}

// busy returns the devices that carried a tenth or more of what the busiest did.
func busy(bytes map[string]uint64) []string {
	most := slices.Max(append(slices.Collect(maps.Values(bytes)), 1))
	return slices.DeleteFunc(slices.Collect(maps.Keys(bytes)), func(name string) bool { return bytes[name] < max(most/10, 1) })
}
