package sockets

import (
	"cmp"
	"maps"
	"net/netip"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"mpitrace/bpf"
	"mpitrace/internal/record/netdev"
	"mpitrace/trace"
)

const (
	// minPayload bytes must move on one flow between two samples to be progress. Libraries send
	// heartbeats of their own, and a message that is smaller than this soon ends a call.
	minPayload = 512
	// maxFlows bounds the flows in a snapshot and the closed ones in memory.
	maxFlows     = 512
	maxListeners = 2048
	maxAttempts  = 32
	maxHeld      = 1024
)

// sockets follows the job's TCP sockets.
type sockets struct {
	owners     *owners
	journal    *netdev.Journal
	uid        uint32
	diag       *diag
	err        error // of the last attempt to read
	pace       netdev.Pace
	duplicates duplicates
	// moved is whether the last reading saw payload move, and unreported whether any has since takeMoved.
	moved, unreported bool

	flows     map[uint64]*flow // by cookie
	forgotten int
	attempts  []uint64  // the latest flows of unknown owners
	held      []attempt // not in the trace, unless they turn out to be the job's
	peers     map[netip.Addr]bool
	listeners map[trace.Listener]struct{}
	probes    *bpf.Probes // nil without eBPF
	// withoutProbes says that none will come.
	withoutProbes bool
	// exactEvents says that eBPF reports connections and timeouts, so that samples need not.
	exactEvents bool
}

func newSockets(owners *owners, journal *netdev.Journal) *sockets {
	t := &sockets{
		owners: owners, journal: journal, uid: uint32(os.Geteuid()), duplicates: newDuplicates(),
		flows: map[uint64]*flow{}, peers: map[netip.Addr]bool{}, listeners: map[trace.Listener]struct{}{},
	}
	t.diag, t.err = openDiag()
	return t
}

func (t *sockets) close() {
	if t.diag != nil {
		t.diag.close()
	}
	if t.probes != nil {
		t.probes.Close()
	}
}

func (t *sockets) sample(now trace.Time) {
	t.owners.admit()
	if t.diag == nil || len(t.owners.processes) == 0 && len(t.flows) == 0 {
		return
	}
	if t.pace.Due() {
		t.moved = false
		t.err = t.read(now)
		t.unreported = t.unreported || t.moved
	}
}

// takeMoved reports whether payload moved. Where there are too many sockets to read each time, the
// last answer stands in between, so that a transfer is never taken for a stall.
func (t *sockets) takeMoved() bool {
	moved := t.moved || t.unreported
	t.unreported = false
	return moved
}

func (t *sockets) read(now trace.Time) error {
	var fresh []socket
	listed := 0
	t.duplicates.fresh = false
	err := t.diag.dump(func(s *socket) {
		listed++
		t.boundDuplicates(s)
		f := t.flows[s.cookie()]
		switch {
		case f != nil && s.inode != 0:
			t.owners.list(s.inode)
			t.observe(f, s, now)
		case f != nil:
			f.count(s, now)
		case s.inode != 0 && s.uid == t.uid && t.owners.list(s.inode).undecided():
			fresh = append(fresh, *s)
		}
	})
	t.pace.Spend(listed)
	if err != nil {
		return err
	}
	t.owners.resolve()
	t.adopt(fresh, now)
	t.diag.destroyed(func(s *socket) {
		if f := t.flows[s.cookie()]; f != nil {
			t.boundDuplicates(s)
			f.count(s, now)
		} else {
			t.noteFailedAttempt(s, now)
		}
	})
	t.retire(now)
	return nil
}

func (t *sockets) boundDuplicates(s *socket) {
	if s.infoLength > 0 && unknownFigures(s.infoLength)&trace.SpuriousCount != 0 {
		s.duplicates = t.duplicates.sinceLast()
	}
}

// adopt begins to follow those of the sockets that a process of the job holds.
func (t *sockets) adopt(fresh []socket, now trace.Time) {
	fresh = slices.DeleteFunc(fresh, func(s socket) bool {
		holder := t.owners.sockets[s.inode].holder
		if holder != nil && s.state == unix.BPF_TCP_LISTEN {
			t.listen(holder.rank, s.ends())
		}
		return holder == nil || s.state == unix.BPF_TCP_LISTEN
	})
	if len(fresh) == 0 {
		return
	}
	for i := range fresh {
		s := &fresh[i]
		t.open(s.cookie(), t.owners.sockets[s.inode].holder.rank, s.ends(), now)
	}
	t.pairWithinHost()
	for i := range fresh {
		f := t.flows[fresh[i].cookie()]
		t.probe(fresh[i].cookie(), f)
		if !t.exactEvents {
			t.note(f, trace.NetworkEvent{At: now, Kind: t.opening(f)})
		}
		t.observe(f, &fresh[i], now)
	}
}

func (t *sockets) listen(rank int32, e ends) {
	if rank != trace.Launcher && len(t.listeners) < maxListeners {
		t.listeners[trace.Listener{Rank: rank, Address: e.local}] = struct{}{}
		if t.probes != nil {
			t.probes.AddListener(rank, e.local.Port())
		}
	}
}

func (t *sockets) open(cookie uint64, rank int32, e ends, now trace.Time) *flow {
	f := &flow{Flow: trace.Flow{Rank: rank, Local: e.local, Remote: e.remote, First: now, Last: now}}
	t.flows[cookie] = f
	if !e.withinHost() {
		t.peers[e.remote.Addr()], t.journal.Changed = true, true
	}
	return f
}

// opening tells an accepted connection by its port, which is a listener's.
func (t *sockets) opening(f *flow) trace.NetworkEventKind {
	for listener := range t.listeners {
		if listener.Rank == f.Rank && listener.Address.Port() == f.Local.Port() {
			return trace.NetAccept
		}
	}
	return trace.NetConnect
}

func (t *sockets) pairWithinHost() {
	unpaired := map[ends]*flow{}
	for _, f := range t.flows {
		if f.Rank == trace.Launcher || f.joinsRanks || !f.ends().withinHost() {
			continue
		}
		unpaired[f.ends()] = f
		if other := unpaired[ends{f.Remote, f.Local}]; other != nil {
			f.joinsRanks, other.joinsRanks = true, true
		}
	}
}

func (t *sockets) observe(f *flow, s *socket, now trace.Time) {
	before, wasBlocked, heardBefore := f.Flow, f.blocked(), f.segmentsIn
	if f.observe(s, now) && f.carriesMPI() {
		t.moved = true
	}
	// The age of a flow that gets no answer is itself news.
	if f.blocked() != wasBlocked || f.Backoff > 0 || f.Connecting || f.segmentsIn != heardBefore && !f.ends().withinHost() {
		t.journal.Changed = true
	}
	if resent := f.Retransmitted - before.Retransmitted; resent > 0 {
		t.note(f, trace.NetworkEvent{At: now, Kind: trace.NetRetransmit, Count: resent})
	}
	if f.Timeouts > before.Timeouts && !t.exactEvents {
		t.note(f, trace.NetworkEvent{At: now, Kind: trace.NetTimeout, Count: uint64(max(f.Backoff, 1))})
	}
	if f.ZeroWindow && !before.ZeroWindow {
		t.note(f, trace.NetworkEvent{At: now, Kind: trace.NetZeroWindow, Detail: "the peer's"})
	}
}

// note logs an event of a rank's flow to another host.
func (t *sockets) note(f *flow, event trace.NetworkEvent) {
	if f.Rank != trace.Launcher && !f.ends().withinHost() {
		event.Rank, event.Local, event.Remote = f.Rank, f.Local, f.Remote
		t.journal.Add(event)
	}
}

// retire closes the flows that the last dump lacked, and forgets the least telling closed ones.
func (t *sockets) retire(now trace.Time) {
	var closed []uint64
	for cookie, f := range t.flows {
		if f.Last != now && !f.Closed {
			f.Closed = true
			t.journal.Changed = t.journal.Changed || f.reported()
		}
		if f.Closed {
			closed = append(closed, cookie)
		}
	}
	if len(closed) <= maxFlows {
		return
	}
	slices.SortFunc(closed, func(a, b uint64) int { return byInterest(t.flows[a], t.flows[b]) })
	for _, cookie := range closed[maxFlows:] {
		if t.flows[cookie].reported() {
			t.forgotten++
		}
		delete(t.flows, cookie)
	}
}

// reported leaves out what the launcher says within the host, and what ranks say to it over loopback.
func (f *flow) reported() bool {
	return f.joinsRanks || !f.ends().withinHost() || f.Rank != trace.Launcher && (f.Connecting && !f.Closed || !f.Remote.Addr().IsLoopback())
}

// byInterest puts first the flows in trouble or with unread data, then the busiest.
func byInterest(a, b *flow) int {
	weight := func(f *flow) int {
		switch {
		case !f.reported():
			return 0
		case f.blocked():
			return 3
		case f.Unread > 0 && !f.Closed:
			return 2
		}
		return 1
	}
	return cmp.Or(weight(b)-weight(a), cmp.Compare(b.Acked+b.Received, a.Acked+a.Received),
		cmp.Compare(b.First, a.First), a.Local.Compare(b.Local), a.Remote.Compare(b.Remote))
}

func (t *sockets) describe(state *trace.Network) {
	state.Sources.Sockets = t.err == nil
	flows := slices.DeleteFunc(slices.Collect(maps.Values(t.flows)), func(f *flow) bool { return !f.reported() })
	slices.SortFunc(flows, byInterest)
	for _, f := range flows[:min(len(flows), maxFlows)] {
		state.Flows = append(state.Flows, f.Flow)
	}
	state.OmittedFlows = t.forgotten + len(flows) - len(state.Flows)
	state.Listeners = slices.SortedFunc(maps.Keys(t.listeners), func(a, b trace.Listener) int {
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), a.Address.Compare(b.Address))
	})
}
