package compare

import (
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
	owned := slices.ContainsFunc(network.Ports, func(p trace.RDMAPort) bool { return len(p.Ranks) > 0 })
	traffic := map[string]uint64{}
	for i := range network.Ports {
		if p := &network.Ports[i]; network.UsesRDMA && (!owned || len(p.Ranks) > 0) {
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

// rdmaFacts says which ports the ranks used, at what rate, and whether they had to send much again.
func rdmaFacts(job *trace.Job) facts.Set {
	byRank, traced := spread{}, 0
	var rates []string
	var retries retryCount
	for _, host := range job.Hosts {
		if host.Network == nil {
			continue
		}
		names := map[int32][]string{}
		for _, p := range busyPorts(host.Network) {
			if p.Mbps > 0 {
				rates = append(rates, report.LinkSpeed(p.Mbps).String())
			}
			for _, rank := range p.Ranks {
				names[rank] = append(names[rank], p.Name)
			}
			retries.add(p)
		}
		for _, rank := range host.Ranks {
			if traced++; len(names[rank.Rank]) > 0 {
				byRank.add(portsFact, facts.Join(names[rank.Rank]), rank.Rank)
			}
		}
	}
	s := facts.Set{}
	if values := byRank[portsFact]; len(values) > 0 {
		s[portsFact] = spell(portsFact, values, traced)
	}
	s.Add(portRateFact, facts.Join(rates))
	s.Add(retriesFact, retries.String())
	return s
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
