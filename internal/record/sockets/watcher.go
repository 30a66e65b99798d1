// Package sockets observes a host's network for the agent: the job's TCP sockets through
// sock_diag, NICs through netlink and ethtool, RDMA through package rdma and, where it is allowed,
// exact events through eBPF. It sends no packet.
package sockets

import (
	"sync"
	"time"

	"mpitrace/internal/record/netdev"
	"mpitrace/internal/record/rdma"
	"mpitrace/trace"
)

// Options configures a Watcher.
type Options struct {
	BPF string // "off" leaves eBPF alone
	Now func() trace.Time
}

// Watcher follows one job's use of the network. Its methods may be called from any goroutine.
type Watcher struct {
	now    func() trace.Time
	owners *owners
	rdma   *rdma.Watcher

	// readingNICs is taken before mu, which a reading of NICs gives up whenever it asks the kernel.
	readingNICs sync.Mutex

	mu      sync.Mutex
	start   trace.Time
	journal *netdev.Journal
	sockets *sockets
	devices *devices
	closed  bool

	noBPF        string // why there are no probes
	missingHooks []string
}

// Start begins to watch, and returns at once. A source that fails is reported in State.
func Start(opts Options) *Watcher {
	w := &Watcher{now: opts.Now, start: opts.Now(), owners: newOwners()}
	w.journal = &netdev.Journal{Log: trace.NetworkLog{From: w.start}}
	w.sockets = newSockets(w.owners, w.journal)
	w.devices = newDevices(w.journal, &w.mu)
	w.rdma = rdma.NewWatcher(w.journal)
	w.noBPF = "the probes were still loading"
	if opts.BPF == "off" {
		w.noBPF = "turned off by --bpf off"
		w.sockets.doWithoutProbes()
	} else {
		go w.attach()
	}
	go w.SampleNICs()
	go w.watchStart()
	return w
}

// watchStart takes the ports' baseline, and then looks at the sockets more often than the agent
// would, so that even a job of a fraction of a second has its connections seen.
func (w *Watcher) watchStart() {
	for range 15 {
		w.mu.Lock()
		if !w.closed {
			w.rdma.Sample(w.now(), false)
			w.sockets.sample(w.now())
		}
		w.mu.Unlock()
		time.Sleep(100 * time.Millisecond)
	}
}

// AddRank makes a process's sockets and queue pairs the job's. It does not wait for a Sample under way.
func (w *Watcher) AddRank(rank int32, pid int) {
	w.owners.add(rank, pid)
	w.rdma.AddRank(rank, pid)
}

// Sample reads the ranks' sockets if that is due, and reports whether payload has moved on
// them since the last call. Keepalives, retransmissions and the launcher's traffic are not payload.
func (w *Watcher) Sample() (moved bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.closed {
		return false
	}
	now := w.now()
	w.sockets.sample(now)
	if probes := w.sockets.probes; probes != nil {
		w.readProbes(probes, now)
	}
	return w.sockets.takeMoved()
}

// SampleNICs reads the NICs if that is due, and reports whether it was. That waits for the kernel's
// lock on all interfaces and for their firmware, so it holds up no other method.
func (w *Watcher) SampleNICs() (read bool) {
	w.readingNICs.Lock()
	defer w.readingNICs.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.closed && w.devices.sample(w.now())
}

// SampleRDMA reads the ports and queue pairs that are due, or all that a rank's end calls for. It
// returns what has moved since the last call.
func (w *Watcher) SampleRDMA(ending bool) rdma.Progress {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.closed {
		w.rdma.Sample(w.now(), ending)
	}
	return w.rdma.TakeProgress()
}

// Changed reports whether something that bears on a verdict has changed since the last State,
// so that a new snapshot is due even though the ranks stand still.
func (w *Watcher) Changed() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.journal.Changed
}

// State returns the network as of the last Sample. The caller owns the result.
func (w *Watcher) State() *trace.Network {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.journal.Changed = false
	state := &trace.Network{Start: w.start, At: w.now()}
	state.Sources = trace.NetworkSources{BPF: w.noBPF == "", NoBPF: w.noBPF, MissingHooks: w.missingHooks}
	w.sockets.describe(state)
	w.devices.describe(state)
	w.rdma.Describe(state)
	return state
}

// TakeLog returns the history since the last call, or nil if there is none.
func (w *Watcher) TakeLog() *trace.NetworkLog {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.journal.Take(w.now())
}

// Close releases the sources. State and TakeLog still work afterwards.
func (w *Watcher) Close() {
	w.readingNICs.Lock()
	defer w.readingNICs.Unlock()
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.closed {
		w.closed = true
		w.owners.useProbes(nil)
		w.sockets.close()
		w.devices.close()
	}
}
