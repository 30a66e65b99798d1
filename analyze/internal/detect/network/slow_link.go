package network

import (
	"cmp"
	"slices"
	"time"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// hostPath sums what ranks sent from one interface to another.
type hostPath struct {
	*netmap.Route // one of its connections
	acked         uint64
	// Connections share the path, so times are those of the longest, which overstates a slow rate.
	limitedBytes uint64
	limited      time.Duration
	sending      time.Duration
}

// limit is the rate at which the network took data while more was waiting.
func (p *hostPath) limit() float64 { return float64(p.limitedBytes) / p.limited.Seconds() }

// achieved is a rate that the path has at least.
func (p *hostPath) achieved() float64 {
	return float64(p.acked) / (p.sending + threshold.KernelTick).Seconds()
}

func hostPaths(m *model.Model) []*hostPath {
	var paths []*hostPath
	index := map[[2]*trace.NIC]*hostPath{}
	for _, r := range m.Network.Routes {
		if !r.OfRanks() || r.From.NIC == nil || r.To.NIC == nil || !r.From.Flow.Knows(trace.SendingTimes) {
			continue
		}
		key := [2]*trace.NIC{r.From.NIC, r.To.NIC}
		if index[key] == nil {
			index[key] = &hostPath{Route: r}
			paths = append(paths, index[key])
		}
		p, f := index[key], r.From.Flow
		p.acked += f.Acked
		p.sending += f.Sending
		p.limitedBytes += f.LimitedBytes
		p.limited = max(p.limited, f.Limited)
	}
	return paths
}

func init() {
	detect.Register(detect.Detector{
		Name: "slow-link", Doc: "a path or a port is far slower than its peers",
		Class: report.SlowNetwork, Certainty: report.Inferred, Run: slowLink,
	})
}

// slowLink finds a path that holds data back and is far slower than the job's other paths, or an
// RDMA port in use that has come up at a lower rate than its peers.
func slowLink(m *model.Model) []report.Finding {
	slowedByLoss := slices.ContainsFunc(m.LossyRoutes(), func(r *netmap.Route) bool { return !overflowsQueue(r) })
	if slowedByLoss {
		return nil
	}
	return append(slowPaths(m), slowPorts(m)...)
}

func slowPaths(m *model.Model) []report.Finding {
	paths := slices.DeleteFunc(hostPaths(m), func(p *hostPath) bool { return p.acked < threshold.BulkBytes })
	if len(paths) < 2 {
		return nil
	}
	slices.SortStableFunc(paths, func(a, b *hostPath) int { return cmp.Compare(b.achieved(), a.achieved()) })
	usual, shared := paths[(len(paths)-1)/4], throughBusiestEnd(paths)
	slow := slices.DeleteFunc(slices.Clone(paths), func(p *hostPath) bool {
		// A receiver that lacks CPU makes a path slow in fits; a slow link holds it back throughout.
		return p.limited < threshold.LimitedTime || float64(p.limitedBytes) < threshold.LimitedByteShare*float64(p.acked) ||
			shared(p)*threshold.SlowPathFactor > usual.achieved()
	})
	if len(slow) == 0 {
		return nil
	}
	slices.SortStableFunc(slow, func(a, b *hostPath) int { return cmp.Compare(b.limited, a.limited) })
	fast := map[*trace.NIC]bool{}
	for _, p := range paths {
		if p.achieved() >= threshold.SlowPathFactor*slow[0].limit() {
			fast[p.From.NIC], fast[p.To.NIC] = true, true
		}
	}
	weight := func(end netmap.End, tieBreak int) int {
		if fast[end.NIC] {
			return netmap.Cleared
		}
		return netmap.Suspect + tieBreak
	}
	suspects := netmap.Suspects(slow, func(p *hostPath) (*netmap.Route, int, int) { return p.Route, weight(p.From, 0), weight(p.To, 1) })
	end := suspects[0]
	lost := slow[0].limited - time.Duration(float64(slow[0].limitedBytes)/usual.achieved()*float64(time.Second))
	f := report.Finding{Kind: report.SlowLink, Severity: lossSeverity(m, lost), Hosts: suspectNames(suspects), SecondsSaved: lost.Seconds()}
	f.Claim = lostTime(m, report.KeptAsNote, report.NetworkLoss)
	f.Summary = slowLinkSummary(suspects, slow[0].limit(), usual.achieved())
	f.Evidence = append(firstRoutes(slow, func(p *hostPath) report.Statement {
		return report.Say("%s → %s: data waited for the network for %s, and moved at %s", p.From.Interface(), p.To.Interface(), report.Duration(p.limited), report.Rate(p.limit()))
	}), report.Say("%s → %s: %s at %s", usual.From.Interface(), usual.To.Interface(), report.Bytes(usual.acked), report.Rate(usual.achieved())))
	if own, other := end.OnWire(), usual.From.OnWire(); own.NIC.Mbps > 0 && own.NIC.Mbps < other.NIC.Mbps {
		f.Evidence = append(f.Evidence, report.Say("%s has negotiated %s, and %s %s", own.Interface(), report.LinkSpeed(own.NIC.Mbps), other.Interface(), report.LinkSpeed(other.NIC.Mbps)))
	}
	f.Advice = slowLinkAdvice(end)
	setHeaviestCall(m, &f)
	return []report.Finding{f}
}

// throughBusiestEnd returns a function that gives the rate of all paths through either end of one.
// A path is not at fault for being slow while its NIC serves many at once.
func throughBusiestEnd(paths []*hostPath) func(*hostPath) float64 {
	sent, received := map[*trace.NIC]uint64{}, map[*trace.NIC]uint64{}
	for _, p := range paths {
		sent[p.From.NIC] += p.limitedBytes
		received[p.To.NIC] += p.limitedBytes
	}
	return func(p *hostPath) float64 {
		return float64(max(sent[p.From.NIC], received[p.To.NIC])) / p.limited.Seconds()
	}
}

func slowLinkSummary(suspects []netmap.End, rate, usual float64) report.Statement {
	carried, elsewhere := report.ContrastRates(rate, usual)
	return report.Say("a slow link %s: it carries %s, where other paths carry %s or more.", suspectPlace("at", suspects), carried, elsewhere)
}

func slowLinkAdvice(end netmap.End) []report.Statement {
	return []report.Statement{onCarriers(end, "ethtool %[1]s; tc qdisc show dev %[1]s").With(
		report.Say("on %s, then check its cable and switch port", report.Host(end.HostName())))}
}
