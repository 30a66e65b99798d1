package network

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/facts"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/trace"
)

// This file tells which RDMA ports carry a job's data, and for how long they held it back.

// activePorts returns the RDMA ports of a host that are up.
func activePorts(h *trace.Host) (ports []*trace.RDMAPort) {
	if h == nil || h.Network == nil {
		return nil
	}
	for i := range h.Network.Ports {
		if p := &h.Network.Ports[i]; p.Up {
			ports = append(ports, p)
		}
	}
	return ports
}

func ranksOn(h *trace.Host) []int32 {
	ranks := make([]int32, len(h.Ranks))
	for i, r := range h.Ranks {
		ranks[i] = r.Rank
	}
	return ranks
}

var sharedMemoryTransport = regexp.MustCompile(`\b(sm|shm|mm|posix|sysv|all)\b`)

// talksThroughPorts reports whether the traffic of a host's ports may be the job's. Ranks that all
// share a host open the adapters too, and still use shared memory unless that is turned off.
func talksThroughPorts(m *model.Model, h *trace.Host) bool {
	if !mayUseRDMA(m, h) || len(m.Job.Hosts) > 1 {
		return mayUseRDMA(m, h)
	}
	return slices.ContainsFunc(h.Network.QueuePairs, func(q trace.QueuePair) bool { return q.Sent >= threshold.LocalTCPSegments }) ||
		h.Network.UsesRDMA && sharedMemoryIsOff(h)
}

func sharedMemoryIsOff(h *trace.Host) bool {
	return slices.ContainsFunc(h.Setups, func(s trace.Setup) bool {
		list := s.Settings["UCX_TLS"]
		return list != "" && strings.HasPrefix(list, "^") == sharedMemoryTransport.MatchString(list) ||
			s.Settings["I_MPI_FABRICS"] == "ofi" || s.ControlVariable("NOLOCAL") == "1" || s.Settings["MV2_USE_SHARED_MEM"] == "0"
	})
}

// portLimitedFor returns how long a port was the limit of its host's transfers. Without a count of
// bytes to hold against its rate, that is the time of the large messages that it can have carried.
func portLimitedFor(m *model.Model, h *trace.Host, p *trace.RDMAPort) time.Duration {
	if !facts.CountsOnlyPackets(p) || p.Saturated > 0 {
		return p.Saturated
	}
	var large uint64
	var small time.Duration
	for _, r := range h.Ranks {
		for _, t := range r.Ledger.Totals {
			switch {
			case t.Bytes == 0:
			case t.Bytes >= t.Calls*threshold.LargeMessage:
				large += t.Bytes
			default:
			}
		}
	}
	if large == 0 {
		return 0
	}
	carried := min(float64(facts.PortTraffic(p))/float64(large), 1)
	return time.Duration(carried * float64(max(transferTime(m, ranksOn(h))-small/time.Duration(len(h.Ranks)), 0)))
}
