package agent

import (
	"net/netip"

	"mpitrace/internal/record/rdma"
	"mpitrace/internal/record/sockets"
	"mpitrace/trace"
)

// network is the source of sockets, RDMA and eBPF events. On request it only describes the network anew.
type network struct {
	watcher *sockets.Watcher

	why            occasion
	began          trace.Time
	moved, changed bool
	rdma           rdma.Progress
	doubt          rdma.Doubt
	rdmaMoved      trace.Time
	state          *trace.Network
	log            *trace.NetworkLog
}

// prepare also samples as a rank ends, while its sockets are open.
func (n *network) prepare(a *agent, why occasion) bool {
	n.why, n.began = why, a.clock.Now()
	return true
}

func (n *network) gather() {
	if n.why != onRequest {
		n.moved = n.watcher.Sample()
		n.rdma = n.watcher.SampleRDMA(n.why&onEnd != 0)
	}
	n.changed = n.watcher.Changed()
	n.state, n.log = n.watcher.State(), n.watcher.TakeLog()
}

func (n *network) report(a *agent) {
	a.network = n.state
	a.history.addNetwork(n.log)
	a.written.outdated = a.written.outdated || n.changed
	if n.why&onPulse != 0 {
		n.noteProgress(a)
	}
	n.state.RDMAMoved = n.rdmaMoved
}

// noteProgress begins the quiet anew from now, to be safe. The trace gets the time of the reading,
// since a late one is no evidence that payload moved meanwhile.
func (n *network) noteProgress(a *agent) {
	now := a.clock.Now()
	a.progress.networkRead = n.began
	if n.moved || n.rdma.Moved {
		a.progress.moved = now
	}
	for _, r := range a.ranks {
		n.doubt.Reset(r.activity.Progress)
	}
	if n.doubt.Grants(n.rdma, a.progress.moved, now, a.recording.StallAfter) || n.rdma.Moved {
		a.progress.moved, n.rdmaMoved = now, n.began
	}
}

// nics is the source of the NICs' state. It is apart from network because a driver may take seconds
// to answer, and progress must be seen meanwhile.
type nics struct {
	watcher *sockets.Watcher
	read    bool
}

func (*nics) prepare(*agent, occasion) bool { return true }

func (n *nics) gather() { n.read = n.watcher.SampleNICs() }

func (n *nics) report(a *agent) {
	if n.read {
		a.runSource(a.socketReader, onRequest)
	}
}

// attempts is the source that tells which failed connections were the job's. It is apart from
// network because it reads the disk.
type attempts struct {
	watcher    *sockets.Watcher
	parts, job string
}

func (s *attempts) prepare(a *agent, why occasion) bool {
	return why&onPulse != 0 && a.quiet() >= a.recording.StallAfter/2
}

func (s *attempts) gather() { s.watcher.ClaimAttempts(s.jobListens) }

// report has nothing to hand over: network finds the change.
func (s *attempts) report(*agent) {}

// jobListens returns a test for the ports on which the job's ranks listen, on any host.
func (s *attempts) jobListens() func(netip.AddrPort) bool {
	ports := map[uint16]bool{}
	if saved, err := trace.OpenSaved(s.parts); err == nil {
		defer saved.Close()
		for _, job := range saved.Jobs {
			for _, host := range job.Hosts {
				if job.ID == s.job && host.Network != nil {
					for _, listener := range host.Network.Listeners {
						ports[listener.Address.Port()] = true
					}
				}
			}
		}
	}
	return func(remote netip.AddrPort) bool { return ports[remote.Port()] }
}
