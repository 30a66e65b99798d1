package agent

import (
	"context"
	"errors"
	"os"
	"sync/atomic"

	"mpitrace/internal/record/process"
	"mpitrace/internal/record/ring"
	"mpitrace/internal/record/stacks/symbolize"
	"mpitrace/shim/config"
	"mpitrace/shim/fingerprint"
	"mpitrace/trace"
)

// Observation says what Observe records.
type Observation struct {
	// Recording needs Agent and StallAfter.
	Recording config.Recording
	Job       string
	JobSize   int      // on all hosts, or zero if it is unknown
	Targets   []Target // may be none
	Pulses    int      // the first comes at once, and each takes the stacks
}

// Target is a process of this host that has no shim. Its Process needs only a PID.
type Target struct {
	Rank int32
	fingerprint.Process
}

// Observe runs the sources on this host for some pulses, or until the first after ctx is done, and
// returns the last snapshot. It writes no file, signals no process, leaves none behind, and changes
// no setting of the calling one.
func Observe(ctx context.Context, o Observation) (*trace.Host, error) {
	if o.Pulses < 1 || o.Recording.StallAfter <= 0 {
		return nil, errors.New("an observation needs a stall threshold and at least one pulse")
	}
	a, kept := newAgent(o.Recording), &lastSnapshot{}
	a.job, a.clock = o.Job, ring.NewClock(false)
	a.start(kept)
	a.sources = append(a.sources, &runner{source: cancellation{ctx.Err}})
	if err := a.observeTargets(o); err != nil {
		return nil, err
	}
	host := kept.host.Load()
	host.Job = o.Job
	host.Name, _ = os.Hostname() // a snapshot without a name is better than none
	if !a.sites.idle() {
		host.Sites, _, _ = symbolize.InHurry(ctx, o.Recording.Agent, host.Sites) // a site has its module and offset anyway
	}
	return host, nil
}

func (a *agent) observeTargets(o Observation) error {
	a.pulseLimit, a.givenSize = o.Pulses, o.JobSize
	for _, target := range o.Targets {
		defer a.addTarget(target).watcher.Close()
	}
	a.run(nil)
	return errors.Join(a.written.err, a.close())
}

func (a *agent) addTarget(target Target) *rank {
	now := a.clock.Now()
	r := &rank{
		hello: target.Process, watcher: process.Watch(target.PID), activity: ring.Activity{Progress: now},
		state: &trace.Rank{Rank: target.Rank, PID: target.PID, Program: target.Program, Start: now, Progress: now},
	}
	r.hello.Rank = int(target.Rank)
	a.addRank(r)
	r.state.Script = r.script
	return r
}

// cancellation is the source that makes a pulse the last.
type cancellation struct{ err func() error }

func (c cancellation) prepare(a *agent, why occasion) bool {
	if why&onPulse != 0 && c.err() != nil {
		a.pulseLimit = a.progress.pulses + 1
	}
	return false
}

func (cancellation) gather()       {}
func (cancellation) report(*agent) {}

// lastSnapshot is a store that keeps nothing else.
type lastSnapshot struct{ host atomic.Pointer[trace.Host] }

func (s *lastSnapshot) WriteState(host *trace.Host) error {
	s.host.Store(host)
	return nil
}

func (*lastSnapshot) Stretch() int                   { return 0 }
func (*lastSnapshot) Append([]byte, uint64)          {}
func (*lastSnapshot) Part() trace.PartID             { return 0 }
func (*lastSnapshot) WriteNetwork(*trace.NetworkLog) {}
func (*lastSnapshot) WriteSamples(*trace.SampleLog)  {}
func (*lastSnapshot) MarkStall()                     {}
func (*lastSnapshot) WritePulse(*trace.Pulse) error  { return nil }
func (*lastSnapshot) Frozen() bool                   { return false }
func (*lastSnapshot) Close() error                   { return nil }
