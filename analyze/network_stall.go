package analyze

import (
	"fmt"
	"net/netip"
	"slices"
	"time"

	"mpitrace/analyze/internal/model/netfault"
	"mpitrace/analyze/netmap"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// networkStall blames the network for calls that match, and only on evidence that data which they
// need is not getting through. Without that, it says what it could and could not see.
func networkStall(m *model) []Finding {
	if len(m.stuck) == 0 || m.explained() {
		return nil
	}
	for _, diagnose := range []func() *Finding{m.deadConnections, m.misdirectedStall, m.rdmaStall, m.offloadCounterStall, m.unreadStall} {
		if f := diagnose(); f != nil {
			return []Finding{*f}
		}
	}
	m.ruledOut = append(m.ruledOut, m.networkCoverage()...)
	return nil
}

// networkFailure finds a job that died because its library gave up on a connection.
func networkFailure(m *model) []Finding {
	if len(m.leavers) == 0 {
		return nil
	}
	first := m.job.Rank(m.leavers[0])
	if first.End == nil || first.End.Kind == trace.Exited && first.End.Status == 0 {
		return nil
	}
	var dead []netfault.Dead
	for _, route := range m.connections().Routes {
		f := route.From.Flow
		gaveUp := f.Closed && (f.Connecting || f.Error != "") && first.End.At-f.Last < trace.Time(3*time.Second)
		own := route.From.Rank == first.Rank || route.From.Rank == trace.UnknownOwner && route.From.Host == m.job.Host(first.Rank)
		if own && route.To.Rank >= 0 && gaveUp && m.isDead(route) && !m.finalizing(route.To.Rank) {
			dead = append(dead, m.deadRoute(route, nil))
		}
	}
	if len(dead) == 0 {
		return nil
	}
	f := Finding{Kind: NetworkStall, Severity: Error, Waiting: []int32{first.Rank}}
	for _, t := range first.Threads {
		if t.Open != nil {
			m.setSignature(&f, t.Open)
		}
	}
	m.explainFault(&f, netfault.Diagnose(dead), fmt.Sprintf("Rank %d ended when its connection failed.", first.Rank))
	return []Finding{f}
}

// finalizing reports whether a rank has stopped listening, or is about to.
func (m *model) finalizing(rank int32) bool {
	r := m.job.Rank(rank)
	return r == nil || r.Finalized || slices.ContainsFunc(r.Threads, func(t trace.Thread) bool {
		return t.Open != nil && t.Open.Func.Info().Class == calls.Finalize
	})
}

func (m *model) deadConnections() *Finding {
	var ofRanks, ofLauncher []netfault.Dead
	for _, route := range m.connections().Routes {
		if !m.isDead(route) {
			continue
		}
		if route.From.Rank == trace.Launcher {
			if route.To.Host != nil || len(m.report.MissingRanks) > 0 {
				ofLauncher = append(ofLauncher, m.deadRoute(route, nil))
			}
		} else if s := m.stuckOn(route); s != nil {
			ofRanks = append(ofRanks, m.deadRoute(route, s))
		}
	}
	if len(ofRanks)+len(ofLauncher) == 0 {
		return nil
	}
	f := m.stuckFinding(NetworkStall, "")
	m.explainFault(&f, netfault.Diagnose(append(ofRanks, ofLauncher...)), m.callsMatch())
	return &f
}

// misdirectedStall finds a library that has tried to reach a peer at an address which its own host
// has too, as all have that of docker0, and so has reached its own host.
func (m *model) misdirectedStall() *Finding {
	for _, h := range m.stuckAcrossHosts() {
		attempt := m.connections().Misdirected(h)
		if attempt == nil {
			continue
		}
		f := m.stuckFinding(NetworkStall, "")
		f.Evidence = []string{fmt.Sprintf("%s tried %s, where %s listens, and reached itself", h.Name, attempt.To.Address, attempt.To)}
		f.Summary = "the network, " + m.explainWrongInterface(&f, attempt) + ". " + m.callsMatch()
		return &f
	}
	return nil
}

// callsMatch says why the program is not blamed.
func (m *model) callsMatch() string {
	if slices.ContainsFunc(m.stuck, func(s stuckCall) bool { return s.Unverified }) {
		return "The calls match, as far as the trace shows them."
	}
	return "The calls match."
}

// isDead reports whether a route has long had no answer, and no other has taken its place.
func (m *model) isDead(route *netmap.Route) bool {
	f := route.From.Flow
	if !f.Connecting {
		return netfault.Silence(f) >= m.settle() && (!f.Closed || f.Last >= lastProgress(route.From)-trace.Time(time.Second))
	}
	if !f.Closed {
		return f.Backoff > 0 || netfault.Silence(f) >= m.settle()/2
	}
	// Two ranks that connect to each other at once drop one of the attempts, but do so at once.
	failed := f.Error != "" || f.Backoff > 0 || f.Rank == trace.UnknownOwner || netfault.Silence(f) >= time.Second/2
	return failed && (f.Last >= lastProgress(route.From) && f.Backoff > 0 || !m.connectedOtherwise(route))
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
func (m *model) connectedOtherwise(failed *netmap.Route) bool {
	same := func(a, b netmap.End) bool {
		return (a.Host == nil || a.Host == b.Host) && (a.Rank < 0 || a.Rank == b.Rank)
	}
	return slices.ContainsFunc(m.connections().RoutesFrom(failed.From.Host), func(r *netmap.Route) bool {
		return r.OfRanks() && !r.From.Flow.Connecting && r.From.Flow.Received > 0 && same(failed.From, r.From) && same(failed.To, r.To)
	})
}

// stuckOn returns a stuck call that may need the route, or nil.
func (m *model) stuckOn(route *netmap.Route) *stuckCall {
	from, to := route.From, route.To
	if from.Rank >= 0 && to.Rank >= 0 {
		if s := m.stuckBetween(from.Rank, to.Rank); s != nil || !from.Flow.Connecting {
			return s
		}
	}
	onLink := from.NIC != nil && slices.ContainsFunc(from.NIC.Addresses, func(p netip.Prefix) bool { return p.Contains(to.Address.Addr()) })
	if len(m.connections().Owners(to.Address.Addr())) == 0 && (len(m.report.MissingRanks) == 0 || !onLink) {
		return nil // such as a database or a file server
	}
	for i := range m.stuck {
		s := &m.stuck[i]
		if s.Rank == from.Rank || from.Rank < 0 && m.job.Host(s.Rank) == from.Host || to.Rank < 0 && from.Rank >= 0 && m.job.Host(s.Rank) == to.Host && s.involves(from.Rank) {
			return s
		}
	}
	return nil
}

// deadRoute adds what the calls say about the sizes that a route was asked to carry.
func (m *model) deadRoute(route *netmap.Route, stuck *stuckCall) netfault.Dead {
	d := netfault.Dead{Route: route, Message: trace.UnknownSize}
	// The sender of a buffered message may be stuck in a later and smaller call than its receiver.
	for _, s := range []*stuckCall{stuck, m.stuckBetween(route.To.Rank, route.From.Rank)} {
		if s != nil && !slices.Contains([]calls.Class{calls.Init, calls.Finalize}, s.Call.Func.Info().Class) {
			d.Message = max(d.Message, s.Origin.Bytes, s.Origin.RecvBytes, 0)
		}
	}
	receiver := m.job.Rank(route.To.Rank)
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

// fullWindows returns the routes whose receiver has stopped reading.
func (m *model) fullWindows() []*netmap.Route {
	return slices.DeleteFunc(slices.Concat(m.connections().Routes, m.connections().Local), func(r *netmap.Route) bool {
		from, to := r.From.Flow, r.To.Flow
		return !from.ZeroWindow || from.Backoff > 0 || time.Duration(from.Last-from.Waiting) < m.settle() ||
			to == nil || to.Unread == 0 || m.job.Rank(r.From.Rank) == nil || m.job.Rank(r.To.Rank) == nil
	})
}

func describeFullWindow(r *netmap.Route) string {
	return fmt.Sprintf("%s: zero window for %s; %s lie unread at rank %d, and %s wait behind them", r,
		words.Duration(time.Duration(r.From.Flow.Last-r.From.Flow.Waiting)), words.Size(uint64(r.To.Flow.Unread)), r.To.Rank, words.Size(uint64(r.From.Flow.Unsent)))
}

func (m *model) addFullWindows(f *Finding) {
	routes := slices.DeleteFunc(m.fullWindows(), func(r *netmap.Route) bool { return !slices.Contains(f.Culprits, r.To.Rank) })
	if len(routes) > 0 {
		f.Evidence = append(f.Evidence, "the network delivers, and the receiver is not reading: "+describeFullWindow(routes[0]))
	}
}

func (m *model) unreadStall() *Finding {
	routes := slices.DeleteFunc(m.fullWindows(), func(r *netmap.Route) bool { return m.stuckOn(r) == nil })
	if len(routes) == 0 {
		return nil
	}
	var readers []int32
	for _, r := range routes {
		readers = append(readers, r.To.Rank)
	}
	f := m.stuckFinding(NetworkStall, fmt.Sprintf("%s not reading from the network, which delivers. %s", subject(readers, "is", "are"), m.callsMatch()))
	f.Culprits, f.Waiting, f.Hosts = readers, without(f.Waiting, readers), m.hostsOf(readers)
	f.Evidence = firstRoutes(routes, describeFullWindow)
	f.Advice = []string{fmt.Sprintf("gdb -p %d -batch -ex 'thread apply all bt'     on %s, to see what keeps rank %d from its sockets",
		m.job.Rank(readers[0]).PID, f.Hosts[0], readers[0]),
		"Look for a signal handler, a callback or a page fault that blocks inside the MPI call."}
	return &f
}
