package sockets

import (
	"net/netip"
	"slices"

	"mpitrace/trace"
)

// attempt is a connection that failed between two samples. The kernel does not say whose it was.
type attempt struct {
	cookie  uint64
	ends    ends
	at      trace.Time
	refused bool
}

// noteFailedAttempt takes a connection that came and went between two samples, if it was refused, or
// reached this host itself and was dropped after the greeting, and led to where a peer may be. The
// probes know the job's own, so beside them it takes none, and holds back those from before they came.
func (t *sockets) noteFailedAttempt(s *socket, now trace.Time) {
	const firstUserPort = 1024
	e, bytes := s.ends(), s.info.Bytes_acked+s.info.Bytes_received
	refused := bytes == 0 && s.info.Segs_in <= 1
	nearby := netip.PrefixFrom(e.local.Addr(), e.local.Addr().BitLen()/2).Contains(e.remote.Addr()) || t.peers[e.remote.Addr()]
	failed := s.info.Segs_out > 0 && (refused || e.withinHost() && bytes <= trace.Greeting)
	if !failed || !nearby || e.remote.Addr().IsLoopback() || e.remote.Port() < firstUserPort {
		return
	}
	switch a := (attempt{s.cookie(), e, now, refused}); {
	case t.withoutProbes:
		t.keepAttempt(a)
	case t.probes == nil || !refused: // the probes leave a connection within the host once it is open
		t.held = append(t.held[max(len(t.held)-maxHeld+1, 0):], a)
	}
}

func (t *sockets) keepAttempt(a attempt) {
	if t.flows[a.cookie] != nil {
		return // the probes have told whose it was
	}
	if t.attempts = append(t.attempts, a.cookie); len(t.attempts) > maxAttempts {
		if f := t.flows[t.attempts[0]]; f != nil && f.Rank == trace.UnknownOwner {
			delete(t.flows, t.attempts[0])
		}
		t.attempts = t.attempts[1:]
	}
	f := t.open(a.cookie, trace.UnknownOwner, a.ends, a.at)
	f.Connecting, f.Closed, t.journal.Changed = a.refused, true, true
}

// doWithoutProbes falls back on the attempts of unknown owners.
func (t *sockets) doWithoutProbes() {
	for _, a := range t.held {
		t.keepAttempt(a)
	}
	t.withoutProbes, t.held = true, nil
}

// ClaimAttempts settles the failed connections that the probes could not see. Those that led to a
// port of the job are the job's, and the others are forgotten. It asks for the ports only if need be.
func (w *Watcher) ClaimAttempts(jobListens func() func(netip.AddrPort) bool) {
	w.mu.Lock()
	t := w.sockets
	none := len(t.held) == 0
	w.mu.Unlock()
	if none {
		return
	}
	listens := jobListens() // without the lock, since it may wait for a disk
	w.mu.Lock()
	defer w.mu.Unlock()
	t.held = slices.DeleteFunc(t.held, func(a attempt) bool {
		ours := listens(a.ends.remote)
		if ours {
			t.keepAttempt(a)
		}
		return ours || t.probes != nil
	})
}
