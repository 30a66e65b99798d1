package network

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/netfault"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "network-stall", Doc: "calls that match hang because their data does not get through",
		Class: report.NetworkFault, Certainty: report.Inferred, Run: networkStall,
	})
}

// networkStall blames the network for calls that match, and only on evidence that data which they
// need is not getting through. Without that, it says what it could and could not see.
func networkStall(m *model.Model) []report.Finding {
	if len(m.Stuck) == 0 {
		return nil
	}
	for _, diagnose := range []func(*model.Model) *report.Finding{deadConnections, misdirectedStall, rdmaStall, offloadCounterStall, unreadStall} {
		if f := diagnose(m); f != nil {
			return []report.Finding{*f}
		}
	}
	return []report.Finding{detect.RuledOut(report.NetworkFault, networkCoverage(m)...)}
}

func init() {
	detect.Register(detect.Detector{
		Name: "network-failure", Doc: "a rank ended when its library gave up on a connection",
		Class: report.FailedConnection, Certainty: report.Inferred, Run: networkFailure,
	})
}

// networkFailure finds a job that died because its library gave up on a connection.
func networkFailure(m *model.Model) []report.Finding {
	if len(m.FirstEnded) == 0 {
		return nil
	}
	first := m.Job.Rank(m.FirstEnded[0])
	if first.End == nil || first.End.Kind == trace.Exited && first.End.Status == 0 {
		return nil
	}
	var dead []netfault.Dead
	for _, route := range m.Network.Routes {
		f := route.From.Flow
		gaveUp := f.Closed && (f.Connecting || f.Error != "") && first.End.At-f.Last < trace.Time(threshold.EndAfterFailure)
		own := route.From.Rank == first.Rank || route.From.Rank == trace.UnknownOwner && route.From.Host == m.Job.Host(first.Rank)
		if own && route.To.Rank >= 0 && gaveUp && isDead(m, route) && !finalizing(m, route.To.Rank) {
			dead = append(dead, deadRoute(m, route, nil))
		}
	}
	if len(dead) == 0 {
		return nil
	}
	f := report.Finding{Kind: report.NetworkStall, Severity: report.Error, Waiting: []int32{first.Rank}}
	for _, t := range first.Threads {
		if t.Open != nil {
			detect.SetSignature(m, &f, t.Open)
		}
	}
	explainFault(m, &f, netfault.Diagnose(dead), report.Say("Rank %d ended when its connection failed.", first.Rank))
	return []report.Finding{f}
}

// finalizing reports whether a rank has stopped listening, or is about to.
func finalizing(m *model.Model, rank int32) bool {
	r := m.Job.Rank(rank)
	return r == nil || r.Finalized || slices.ContainsFunc(r.Threads, func(t trace.Thread) bool {
		return t.Open != nil && t.Open.Func.Info().Class == calls.Finalize
	})
}

func deadConnections(m *model.Model) *report.Finding {
	var ofRanks, ofLauncher []netfault.Dead
	for _, route := range m.Network.Routes {
		if !isDead(m, route) {
			continue
		}
		if route.From.Rank == trace.Launcher {
			if route.To.Host != nil || len(m.MissingRanks) > 0 {
				ofLauncher = append(ofLauncher, deadRoute(m, route, nil))
			}
		} else if s := stuckOn(m, route); s != nil {
			ofRanks = append(ofRanks, deadRoute(m, route, s))
		}
	}
	if len(ofRanks)+len(ofLauncher) == 0 {
		return nil
	}
	f := detect.StuckFinding(m, report.NetworkStall, report.Statement{})
	explainFault(m, &f, netfault.Diagnose(append(ofRanks, ofLauncher...)), callsMatch(m))
	return &f
}

// misdirectedStall finds a library that has tried to reach a peer at an address which its own host
// has too, as all have that of docker0, and so has reached its own host.
func misdirectedStall(m *model.Model) *report.Finding {
	for _, h := range stuckAcrossHosts(m) {
		attempt := m.Network.Misdirected(h)
		if attempt == nil {
			continue
		}
		f := detect.StuckFinding(m, report.NetworkStall, report.Statement{})
		f.Evidence = []report.Statement{report.Say("%s tried %s, where %s listens, and reached itself", report.Host(h.Name), attempt.To.Address, attempt.To.Endpoint())}
		f.Summary = report.Say("the network, %s. %s", explainWrongInterface(m, &f, attempt), callsMatch(m))
		return &f
	}
	return nil
}

// callsMatch says why the program is not blamed.
func callsMatch(m *model.Model) report.Statement {
	if slices.ContainsFunc(m.Stuck, func(s model.StuckCall) bool { return s.Unverified }) {
		return report.Text("The calls match, as far as the trace shows them.")
	}
	return report.Text("The calls match.")
}

// isDead reports whether a route has long had no answer, and no other has taken its place.
func isDead(m *model.Model, route *netmap.Route) bool {
	f := route.From.Flow
	if !f.Connecting {
		return netfault.Silence(f) >= m.Settle() && (!f.Closed || f.Last >= lastProgress(route.From)-trace.Time(time.Second))
	}
	if !f.Closed {
		return f.Backoff > 0 || netfault.Silence(f) >= m.Settle()/2
	}
	// Two ranks that connect to each other at once drop one of the attempts, but do so at once.
	failed := f.Error != "" || f.Backoff > 0 || f.Rank == trace.UnknownOwner || netfault.Silence(f) >= threshold.SimultaneousOpen
	return failed && (f.Last >= lastProgress(route.From) && f.Backoff > 0 || !connectedOtherwise(m, route))
}

// lastProgress returns when a call of the end's rank, or else of its host, last returned.
func lastProgress(end netmap.End) (last trace.Time) {
	for _, r := range end.Host.Ranks {
		if end.Rank < 0 || r.Rank == end.Rank {
			last = max(last, r.Start, r.Progress)
		}
	}
	return last
}

// connectedOtherwise reports whether a failed attempt has been made good by another connection.
func connectedOtherwise(m *model.Model, failed *netmap.Route) bool {
	same := func(a, b netmap.End) bool {
		return (a.Host == nil || a.Host == b.Host) && (a.Rank < 0 || a.Rank == b.Rank)
	}
	return slices.ContainsFunc(m.Network.RoutesFrom(failed.From.Host), func(r *netmap.Route) bool {
		return r.OfRanks() && !r.From.Flow.Connecting && hasReceived(r.From.Flow) && same(failed.From, r.From) && same(failed.To, r.To)
	})
}

// hasReceived counts every open connection where the kernel does not count bytes.
func hasReceived(f *trace.Flow) bool { return f.Received > 0 || !f.Knows(trace.ByteCounts) }

// stuckOn returns a stuck call that may need the route, or nil.
func stuckOn(m *model.Model, route *netmap.Route) *model.StuckCall {
	from, to := route.From, route.To
	if from.Rank >= 0 && to.Rank >= 0 {
		if s := m.StuckBetween(from.Rank, to.Rank); s != nil || !from.Flow.Connecting {
			return s
		}
	}
	onLink := from.NIC != nil && slices.ContainsFunc(from.NIC.Addresses, func(p netip.Prefix) bool { return p.Contains(to.Address.Addr()) })
	if len(m.Network.Owners(to.Address.Addr())) == 0 && (len(m.MissingRanks) == 0 || !onLink) {
		return nil // such as a database or a file server
	}
	for i := range m.Stuck {
		s := &m.Stuck[i]
		if s.Rank == from.Rank || from.Rank < 0 && m.Job.Host(s.Rank) == from.Host || to.Rank < 0 && from.Rank >= 0 && m.Job.Host(s.Rank) == to.Host && s.Involves(from.Rank) {
			return s
		}
	}
	return nil
}

// deadRoute adds what the calls say about the sizes that a route was asked to carry.
func deadRoute(m *model.Model, route *netmap.Route, stuck *model.StuckCall) netfault.Dead {
	d := netfault.Dead{Route: route, Message: trace.UnknownSize}
	// The sender of a buffered message may be stuck in a later and smaller call than its receiver.
	for _, s := range []*model.StuckCall{stuck, m.StuckBetween(route.To.Rank, route.From.Rank)} {
		if s != nil && !slices.Contains([]calls.Class{calls.Init, calls.Finalize}, s.Call.Func.Info().Class) {
			d.Message = max(d.Message, s.Origin.Bytes, s.Origin.RecvBytes, 0)
		}
	}
	receiver := m.Job.Rank(route.To.Rank)
	if receiver == nil {
		return d
	}
	const header = 128
	for _, t := range receiver.Ledger.Totals {
		info := t.Func.Info()
		posts := info.Has(calls.Nonblocking | calls.Persistent)
		if !posts || t.Calls > 2 { // else it may be what is stuck
			d.Earlier += t.Bytes + header*(t.Calls-t.Polls)
			if t.Calls > 0 && (info.Class == calls.Collective || info.Class == calls.OneSided) {
				d.Delivered = max(d.Delivered, int64(t.Bytes/t.Calls))
			}
		}
	}
	for _, use := range receiver.Ledger.Comms {
		for _, channel := range use.Received {
			if channel.Peer == route.From.Rank {
				d.Delivered = max(d.Delivered, channel.Largest)
			}
		}
	}
	return d
}

func unreadStall(m *model.Model) *report.Finding {
	routes := slices.DeleteFunc(m.FullWindows(), func(r *netmap.Route) bool { return stuckOn(m, r) == nil })
	if len(routes) == 0 {
		return nil
	}
	var readers []int32
	for _, r := range routes {
		readers = append(readers, r.To.Rank)
	}
	f := detect.StuckFinding(m, report.NetworkStall, report.Say("%s not reading from the network, which delivers. %s", report.Subject(readers, "is", "are"), callsMatch(m)))
	f.Culprits, f.Waiting, f.Hosts = readers, report.Without(f.Waiting, readers), m.HostsOf(readers)
	f.Evidence = firstRoutes(routes, model.DescribeFullWindow)
	f.Advice = []report.Statement{report.Command(fmt.Sprintf("gdb -p %d -batch -ex 'thread apply all bt'",
		m.Job.Rank(readers[0]).PID)).With(
		report.Say("on %s, to see what keeps %s from its sockets", report.Host(f.Hosts[0]), report.Rank(readers[0]))),
		report.Text("Look for a signal handler, a callback or a page fault that blocks inside the MPI call.")}
	return &f
}
