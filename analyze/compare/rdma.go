package compare

import (
	"cmp"
	"slices"

	"mpitrace/analyze/internal/model/facts"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// The facts of a run's RDMA ports.
const (
	portsFact    = "RDMA ports of the ranks"
	portRateFact = "rate of the RDMA ports"
	retriesFact  = "RDMA retries"
)

// busyPorts returns the ports that carried the data of a host's ranks.
func busyPorts(network *trace.Network) (ports []*trace.RDMAPort) {
	traffic := map[string]uint64{}
	for i := range network.Ports {
		if p := &network.Ports[i]; network.UsesRDMA && facts.OpenedByRanks(network, p) {
			traffic[p.Name] = facts.PortTraffic(p)
		}
	}
	names := busy(traffic)
	for i := range network.Ports {
		if slices.Contains(names, network.Ports[i].Name) {
			ports = append(ports, &network.Ports[i])
		}
	}
	return ports
}

// usedRDMA is false for ranks that opened an adapter, whose ports are seen to have stayed idle.
func usedRDMA(network *trace.Network) bool {
	counted := slices.ContainsFunc(network.Ports, func(p trace.RDMAPort) bool { return p.Counts(trace.BytesSent) || p.Counts(trace.PacketsSent) })
	return network.UsesRDMA && (!counted || len(busyPorts(network)) > 0)
}

// rdmaFacts says which ports the ranks used, at what rate, and whether they had to send much again.
func rdmaFacts(job *trace.Job) facts.Set {
	byRank, traced := spread{}, 0
	var rates []string
	var retries retryCount
	for _, host := range job.Hosts {
		if host.Network == nil {
			continue
		}
		ports := busyPorts(host.Network)
		for _, p := range ports {
			if p.Mbps > 0 {
				rates = append(rates, report.LinkSpeed(p.Mbps).String())
			}
			retries.add(p)
		}
		for _, rank := range host.Ranks {
			traced++
			if names := portsOfRank(host, rank, ports); names != "" {
				byRank.add(portsFact, names, rank.Rank)
			}
		}
	}
	s := facts.Set{}
	if values := byRank[portsFact]; len(values) > 1 { // otherwise the rails say it
		s[portsFact] = spell(portsFact, values, traced)
	}
	s.Add(portRateFact, facts.Join(rates))
	s.Add(retriesFact, retries.String())
	return s
}

// portsOfRank goes by a rank's settings first, since a library may open adapters that it does not use.
func portsOfRank(host *trace.Host, rank *trace.Rank, ports []*trace.RDMAPort) string {
	var chosen, opened []string
	for _, p := range ports {
		if facts.ChoosesPort(&host.Setups[rank.Setup], p.Name) {
			chosen = append(chosen, p.Name)
		}
		if slices.Contains(p.Ranks, rank.Rank) {
			opened = append(opened, p.Name)
		}
	}
	return cmp.Or(facts.Join(chosen), facts.Join(opened))
}

// retryCount sums the ports that count retries.
type retryCount struct {
	counted                    bool
	timeouts, retries, packets uint64
}

func (c *retryCount) add(p *trace.RDMAPort) {
	ofRetries := []trace.CounterMeaning{trace.AckTimeout, trace.Resent, trace.GapReported, trace.PeerNotReady}
	c.counted, c.packets = c.counted || slices.ContainsFunc(ofRetries, p.Counts), c.packets+p.PacketsSent
	for _, counter := range p.Errors {
		if meaning := trace.MeaningOf(counter.Name); slices.Contains(ofRetries, meaning) {
			c.counted, c.retries = true, c.retries+counter.Rise
			if meaning == trace.AckTimeout {
				c.timeouts += counter.Rise
			}
		}
	}
}

// String has only two values, so that runs can share them. It is empty if no port counts retries.
func (c *retryCount) String() string {
	if !c.counted {
		return ""
	}
	return either(c.timeouts >= threshold.ManyRetries || c.retries >= max(threshold.ManyRetries, c.packets/threshold.PacketsPerRetry), "many", "few or none")
}
