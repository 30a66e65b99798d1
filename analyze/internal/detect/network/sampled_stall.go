package network

import (
	"net/netip"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/netfault"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "sampled-network-stall", Doc: "stacks show ranks that wait, and a connection between ranks gets no answer",
		Class: report.NetworkFault, Certainty: report.Inferred, Sampled: true, Run: sampledStall,
	})
}

func sampledStall(m *model.Model) []report.Finding {
	waiting := m.Sampled.Having(model.Stays, model.Polls)
	if len(waiting) == 0 {
		return nil
	}
	var dead []netfault.Dead
	for _, route := range m.Network.Routes {
		if f := route.From.Flow; !f.Closed && netfault.Silence(f) >= threshold.SampledSilence && mayJoinRanks(m, route) {
			dead = append(dead, netfault.Dead{Route: route, Message: trace.UnknownSize})
		}
	}
	if len(dead) == 0 {
		return nil
	}
	f := detect.SampledFinding(model.GroupSampled(waiting)[0])
	f.Kind, f.Severity, f.Waiting = report.NetworkStall, report.Warning, model.NumbersOf(waiting)
	if m.Stalled {
		f.Severity = report.Error
	}
	explainFault(m, &f, netfault.Diagnose(dead), report.Text("Whether the calls match is unknown."))
	return []report.Finding{f}
}

// mayJoinRanks allows for a peer whose host could not be reached, but not for a far server.
func mayJoinRanks(m *model.Model, route *netmap.Route) bool {
	from, to := route.From, route.To
	onLink := from.NIC != nil && slices.ContainsFunc(from.NIC.Addresses, func(p netip.Prefix) bool { return p.Contains(to.Address.Addr()) })
	return from.Rank >= 0 && (to.Rank >= 0 || to.Host == nil && onLink && len(m.MissingRanks) > 0)
}
