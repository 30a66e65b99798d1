package agent

import (
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/internal/record/process"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// A step in ending a job that --kill-on-stall has frozen: so long afterwards, a signal.
type endStep struct {
	after  time.Duration
	signal unix.Signal
	// ifCaught leaves out the ranks that have no handler for it.
	ifCaught bool
}

var (
	// The watcher has asked the launcher first.
	afterLauncher = []endStep{{3 * time.Second, unix.SIGTERM, false}, {7 * time.Second, unix.SIGKILL, false}}
	// Under "mpitrace exec" only the ranks can give the launcher a status. Before they do, the watcher
	// seals the trace, and a program that handles SIGTERM gets to do so.
	withStatus = []endStep{
		{time.Second, unix.SIGTERM, true}, {3 * time.Second, shm.StallSignal, true},
		{5 * time.Second, unix.SIGTERM, false}, {7 * time.Second, unix.SIGKILL, false},
	}
)

// endIfFrozen ends this host's ranks of a job that the watcher has given up. It may not have found
// their launcher, or that may leave them running.
func (a *agent) endIfFrozen(now trace.Time) {
	p, steps := &a.progress, afterLauncher
	if a.recording.Output != "" {
		steps = withStatus
	}
	step := steps[min(p.endSteps, len(steps)-1)]
	if p.frozen == 0 || a.pulseLimit > 0 || time.Duration(now-p.frozen) < step.after {
		return
	}
	p.endSteps++
	for _, r := range a.ranks {
		if !a.reap(r, now) && (!step.ifCaught || process.Catches(r.hello.PID, step.signal)) {
			_ = unix.Kill(r.hello.PID, step.signal) // it may have ended just now
		}
	}
}
