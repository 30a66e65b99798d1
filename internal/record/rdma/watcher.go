// Package rdma observes a host's RDMA for the agent: ports through sysfs, the ranks' queue pairs
// through RDMA netlink, and their open adapters and locked memory through /proc. It needs no
// privilege, opens no adapter and sends no packet.
package rdma

import (
	"cmp"
	"maps"
	"slices"

	"mpitrace/internal/record/netdev"
	"mpitrace/trace"
)

const (
	maxPorts = 64
	// counterCost is in the items of a pace: a counter may take a command to the firmware.
	counterCost = 25
)

// Watcher follows one job's use of RDMA. Only AddRank may be called while another method runs.
type Watcher struct {
	root    string // of /sys, /proc and /run
	journal *netdev.Journal
	ranks   *ranks
	ports   map[string]*port
	pairs   *queuePairs

	present  bool // the host has RDMA, even if sysfs does not show it
	sampled  trace.Time
	pace     netdev.Pace
	progress Progress
}

// NewWatcher returns a watcher of this host, which has read nothing yet.
func NewWatcher(journal *netdev.Journal) *Watcher { return newWatcher("/", netlinkKernel{}, journal) }

func newWatcher(root string, k kernel, journal *netdev.Journal) *Watcher {
	ranks := newRanks(root)
	return &Watcher{root: root, journal: journal, ranks: ranks, ports: map[string]*port{}, pairs: newQueuePairs(k, ranks, journal)}
}

// AddRank makes a process's adapters and queue pairs the job's.
func (w *Watcher) AddRank(rank int32, pid int) { w.ranks.add(rank, pid) }

// Sample reads what is due. As a rank is ending, it reads what the ranks use at once: a library
// aborts within milliseconds of its last retry.
func (w *Watcher) Sample(now trace.Time, ending bool) {
	due := w.pace.Due() && (w.sampled == 0 || now-w.sampled >= netdev.Interval)
	if due {
		w.sampled = now
		w.findPorts()
	}
	if !w.present || !due && !ending && !w.ranks.starting() {
		return
	}
	if w.ranks.sample(ending) {
		w.journal.Changed = true
	}
	// Queue pairs come first, since an ending rank is about to destroy them.
	if w.pairs.sample(w.adaptersInUse(), now, ending) {
		w.progress.Moved = true
	}
	cost := 0
	for _, p := range w.ports {
		used := len(w.ranks.using(p.adapter)) > 0
		if !due && (!ending || !used && w.ranks.usesRDMA) {
			continue
		}
		cost += counterCost * len(p.files)
		if carried := p.sample(now, used); used {
			w.progress.Carried += carried
		}
	}
	if due {
		w.pace.Spend(cost)
	}
}

func (w *Watcher) findPorts() {
	for _, found := range listPorts(w.root) {
		if w.ports[found.name] == nil && len(w.ports) < maxPorts {
			w.ports[found.name] = newPort(found, w.journal)
		}
	}
	w.present = w.present || len(w.ports) > 0 || hasDeviceFiles(w.root)
}

// adaptersInUse returns those that a rank has opened through verbs, and so may have queue pairs on.
func (w *Watcher) adaptersInUse() (adapters []string) {
	for _, p := range w.ports {
		if w.ranks.opened(access{p.adapter, throughVerbs}) && !slices.Contains(adapters, p.adapter) {
			adapters = append(adapters, p.adapter)
		}
	}
	return adapters
}

// TakeProgress returns what has moved since the last call.
func (w *Watcher) TakeProgress() Progress {
	progress := w.progress
	progress.Memory, w.progress = w.ranks.memory(), Progress{}
	return progress
}

// Describe adds RDMA, as of the last Sample, to the state of the network.
func (w *Watcher) Describe(state *trace.Network) {
	state.Sources.RDMA, state.UsesRDMA, state.Locked = len(w.ports) > 0, w.ranks.usesRDMA, w.ranks.locked()
	w.pairs.describe(state)
	for _, name := range slices.Sorted(maps.Keys(w.ports)) {
		p := w.ports[name]
		described := p.describe()
		if described.Ranks = w.ranks.using(p.adapter); len(described.Ranks) > 0 {
			state.Sources.NoQueuePairs = cmp.Or(state.Sources.NoQueuePairs, w.whyHidden(p))
		}
		if p.Driver == omniPath && w.ranks.opened(access{p.adapter, directly}) {
			described.Counted = slices.DeleteFunc(described.Counted, ofTransport)
		}
		state.Ports = append(state.Ports, described)
	}
	if state.UsesRDMA && len(state.QueuePairs) == 0 {
		state.Sources.NoQueuePairs = cmp.Or(state.Sources.NoQueuePairs, "the kernel listed none of the ranks' queue pairs")
	}
}

// whyHidden says why queue pairs tell little of the ranks' traffic through a port, or else is "".
func (w *Watcher) whyHidden(p *port) string {
	switch {
	case p.Driver == slingshot:
		return noneOnSlingshot
	case p.Driver == omniPath && w.ranks.opened(access{p.adapter, directly}):
		return "PSM2 and OPX use no queue pairs, and retry unseen"
	case p.Driver == efa:
		return "EFA's queue pairs show no peer and no sequence numbers"
	case w.pairs.failures[p.adapter] != "":
		return w.pairs.failures[p.adapter]
	case p.Driver == mlx5 && !w.pairs.sawConnection:
		return "the kernel does not list queue pairs that are made through DEVX, as UCX's are on mlx5"
	}
	return ""
}

const noneOnSlingshot = "Slingshot has no queue pairs"

// Try notes which sources of RDMA answer this user on this host.
func Try(sources *trace.NetworkSources) { try("/", netlinkKernel{}, sources) }

func try(root string, k kernel, sources *trace.NetworkSources) {
	ports := listPorts(root)
	if sources.RDMA = len(ports) > 0; !sources.RDMA {
		return
	}
	if ports[0].driver == slingshot { // they are listed last
		sources.NoQueuePairs = noneOnSlingshot
	} else if _, err := k.adapters(); err != nil {
		sources.NoQueuePairs = notAnswered(err)
	} else {
		sources.QueuePairs = true
	}
}
