package agent

import (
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
	if p.frozen == 0 || a.pulseLimit > 0 {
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
