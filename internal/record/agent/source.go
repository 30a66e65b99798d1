package agent

import (
	"slices"
	"time"
)

// A source gathers one kind of evidence. Its three steps never overlap, so it needs no lock.
type source interface {
	// prepare says whether there is work, and copies what that needs. It runs on the agent's loop,
	// and must not block.
	prepare(a *agent, why occasion) bool
	// gather runs on a goroutine of its own, and may block for ever. It must not touch the agent.
	gather()
	// report hands over what was gathered. It runs on the agent's loop, and must not block.
	report(a *agent)
}

// An occasion is a set of reasons to run the sources.
type occasion uint8

const (
	onPulse   occasion = 1 << iota
	onEnd              // a rank finalizes, exits or is gone, or the recording ends
	onRequest          // of another source
)

// blockedAfter is when a source counts as blocked, and nothing waits for it any more.
const blockedAfter = 5 * time.Second

// A runner runs one source, one gathering at a time.
type runner struct {
	source
	// slow says that a pulse does not wait for the source, but tells that it is still gathering.
	slow bool
	// optional says that no verdict waits for a slow source either.
	optional bool
	// subject is what any other source reads, to tell users if it is blocked.
	subject string

	started time.Time // zero unless it gathers
	missed  occasion  // since it started
}

func (r *runner) busy() bool    { return !r.started.IsZero() }
func (r *runner) blocked() bool { return r.busy() && time.Since(r.started) >= blockedAfter }

func (a *agent) addHostSources() {
	a.socketReader = &runner{source: &network{watcher: a.sockets}, subject: "sockets and RDMA ports"}
	a.symbolizer = &runner{source: &a.sites, slow: true}
	a.sources = append(a.sources, a.symbolizer, newStacksRunner(),
		&runner{source: &a.sites.libraries, slow: true, optional: true},
		a.samples.newRunner(a),
		a.sites.sampled.newRunner(),
		&runner{source: &a.late, slow: true},
		&runner{source: &deaths{}, slow: true},
		&runner{source: &processes{}, subject: "the state of the processes"},
		&runner{source: &a.transports, subject: "the library's choice of transport"},
		a.memory.newRunner(),
		a.contention.newRunner(),
		&runner{source: &fileIO{}, subject: "the ranks' open files"},
		a.socketReader,
		&runner{source: &nics{watcher: a.sockets}, subject: "NICs"},
		&runner{source: &attempts{watcher: a.sockets, parts: a.recording.Parts, job: a.job}, subject: "the ports of other hosts"},
	)
}

func (a *agent) runSources(why occasion) {
	for _, r := range a.sources {
		a.runSource(r, why)
	}
}

func (a *agent) runSource(r *runner, why occasion) {
	if r.busy() {
		r.missed |= why &^ onPulse // another pulse comes anyway
		return
	}
	if !r.prepare(a, why) {
		return
	}
	r.started = time.Now()
	go func() {
		r.gather()
		select {
		case a.gathered <- r:
		case <-a.done:
		}
	}()
}

func (a *agent) collect(r *runner) {
	missed := r.missed
	r.started, r.missed = time.Time{}, 0
	r.report(a)
	if missed != 0 {
		a.runSource(r, missed)
	}
	if !r.slow {
		return
	}
	// New stacks and lines are saved with the next pulse, or at once if a stall waits for them.
	a.written.outdated = true
	if a.progress.stalled {
		if a.runSource(a.symbolizer, onRequest); !a.gathering() {
			a.save(true)
		}
	}
}

// awaitsSources reports whether some source is at work and not blocked.
func (a *agent) awaitsSources(slowToo bool) bool {
	return slices.ContainsFunc(a.sources, func(r *runner) bool { return (slowToo || !r.slow) && r.busy() && !r.blocked() })
}

// gathering reports whether evidence, such as stacks or source lines, is still to come.
func (a *agent) gathering() bool {
	return !a.sites.idle() || slices.ContainsFunc(a.sources, func(r *runner) bool { return r.slow && !r.optional && r.busy() })
}

// blockedSources returns a problem for each source whose evidence is out of date.
func (a *agent) blockedSources() (problems []string) {
	for _, r := range a.sources {
		if !r.slow && r.blocked() {
			problems = append(problems, "reading "+r.subject+" has not finished, so that evidence is old or missing")
		}
	}
	return problems
}
