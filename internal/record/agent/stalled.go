package agent

import (
	"net/netip"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

// The launcher of a job that --kill-on-stall has frozen gets this long to end the ranks.
const terminateAfter, killAfter = 3 * time.Second, 7 * time.Second

// endIfFrozen ends this host's ranks of a job that the watcher has given up. It may not have found
// their launcher, or that may leave them running.
func (a *agent) endIfFrozen(now trace.Time) {
	p := &a.progress
	if p.frozen == 0 {
		if p.stalled && a.store.Frozen() {
			p.frozen = now
		}
		return
	}
	signal := unix.SIGTERM
	switch waited := time.Duration(now - p.frozen); {
	case waited >= killAfter:
		signal = unix.SIGKILL
	case waited < terminateAfter || p.terminated:
		return
	}
	p.terminated = true
	for _, r := range a.ranks {
		if !a.reap(r, now) {
			_ = unix.Kill(r.hello.PID, signal) // it may have ended just now
		}
	}
}

// jobListens returns a test for the ports on which the job's ranks listen, on any host.
func (a *agent) jobListens() func(netip.AddrPort) bool {
	ports := map[uint16]bool{}
	if saved, err := trace.OpenSaved(a.recording.Parts); err == nil {
		defer saved.Close()
		for _, job := range saved.Jobs {
			for _, host := range job.Hosts {
				if job.ID == a.job && host.Network != nil {
					for _, listener := range host.Network.Listeners {
						ports[listener.Address.Port()] = true
					}
				}
			}
		}
	}
	return func(remote netip.AddrPort) bool { return ports[remote.Port()] }
}
