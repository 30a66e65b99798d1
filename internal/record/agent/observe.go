package agent

import (
	"errors"
	"fmt"
	"os"

	"mpitrace/internal/record/process"
	"mpitrace/internal/record/ring"
	"mpitrace/shim/config"
	"mpitrace/shim/fingerprint"
	"mpitrace/trace"
)

// Observation says what Observe records.
type Observation struct {
	// Recording needs Parts, Agent and StallAfter.
	Recording config.Recording
	Job       string
	JobSize   int      // on all hosts, or zero if it is unknown
	Targets   []Target // may be none
	Pulses    int      // the first comes at once
}

// Target is a process of this host that has no shim.
type Target struct {
	Rank int32
	PID  int
}

// Observe runs the sources on this host for some pulses, and writes a part with no MPI calls in it.
// It signals no process, leaves none behind, and changes no setting of the calling one.
func Observe(o Observation) error {
	if o.Pulses < 1 || o.Recording.StallAfter <= 0 {
		return errors.New("an observation needs a stall threshold and at least one pulse")
	}
	a := newAgent(o.Recording)
	a.job, a.clock = o.Job, ring.NewClock(false)
	a.start(a.createStore())
	return a.observeTargets(o)
}

func (a *agent) observeTargets(o Observation) error {
	a.pulseLimit, a.givenSize = o.Pulses, o.JobSize
	for _, target := range o.Targets {
		r := a.addTarget(target)
		defer r.watcher.Close()
		a.problem("the ranks ran without mpitrace, so their MPI calls are unknown")
	}
	a.run(nil)
	return errors.Join(a.written.err, a.close())
}

func (a *agent) addTarget(target Target) *rank {
	program, _ := os.Readlink(fmt.Sprintf("/proc/%d/exe", target.PID)) // if it is gone, the first pulse finds that
	now := a.clock.Now()
	r := &rank{
		hello: fingerprint.Process{PID: target.PID, Rank: int(target.Rank)}, watcher: process.Watch(target.PID),
		activity: ring.Activity{Progress: now},
		state:    &trace.Rank{Rank: target.Rank, PID: target.PID, Program: program, Start: now, Progress: now},
	}
	a.addRank(r)
	return r
}
