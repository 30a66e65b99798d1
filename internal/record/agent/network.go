package agent

import (
	"net/netip"

	"mpitrace/internal/record/rdma"
	"mpitrace/internal/record/sockets"
	"mpitrace/trace"
)

// network is the source of sockets, NICs, RDMA and eBPF events.
type network struct {
	watcher *sockets.Watcher

	why            occasion
	moved, changed bool
	rdma           rdma.Progress
	doubt          rdma.Doubt
	rdmaMoved      trace.Time
	state          *trace.Network
	log            *trace.NetworkLog
}

// prepare also samples as a rank ends, while its sockets are open.
func (n *network) prepare(_ *agent, why occasion) bool {
	n.why = why
	return true
}

func (n *network) gather() {
	n.moved = n.watcher.Sample()
	n.rdma = n.watcher.SampleRDMA(n.why&onEnd != 0)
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

func (n *network) noteProgress(a *agent) {
	now := a.clock.Now()
	if n.moved || n.rdma.Moved {
		a.progress.moved = now
	}
	for _, r := range a.ranks {
		n.doubt.Reset(r.activity.Progress)
	}
	if n.doubt.Grants(n.rdma, a.progress.moved, now, a.recording.StallAfter) || n.rdma.Moved {
		a.progress.moved, n.rdmaMoved = now, now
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
