package launch

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/internal/record/launch/stall"
	"mpitrace/internal/record/parts"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// kill ends a stalled job, with the jobs that can't outlive it, or says why it must be spared.
func (w *watcher) kill(job *stall.Job, all []*stall.Job, r *report.Report) (reason string) {
	if reason := spared(job, r); reason != "" {
		return reason
	}
	t, err := trace.OpenState(w.recording.Parts)
	if err != nil {
		return "its state can't be read: " + err.Error()
	}
	defer t.Close()
	states := map[string]*trace.Job{}
	for _, state := range t.Jobs {
		states[state.ID] = state
	}
	if states[job.ID] == nil {
		return "its state can't be read"
	}
	table := readProcessTable()
	targets := map[string]target{job.ID: table.targetOf(w.recording, states[job.ID], len(w.jobs) == 1)}
	descendants := table.withDescendants(targets[job.ID].roots)
	for _, other := range all {
		state := states[other.ID]
		if other == job || state == nil || w.killed[other.ID] {
			continue
		}
		below := slices.ContainsFunc(table.ranksOf(w.recording, state), func(p process) bool { return slices.Contains(descendants, p) })
		if !below && (!reachesOtherJobs(state) || !reachesOtherJobs(states[job.ID])) {
			continue
		}
		if !w.mayEndWith(other, state, tiedTo(r, all)) {
			return fmt.Sprintf("it is tied to job %s, which may be making progress", other.ID)
		}
		if targets[other.ID] = (target{}); !below {
			targets[other.ID] = table.targetOf(w.recording, state, false)
		}
	}

	state := w.jobs[job.ID]
	if w.recording.OnStall != "" && !state.actedOn(job) {
		c := causeOf(r)
		w.tell(r, "no progress for "+words.Seconds(job.Quiet.Seconds()))
		state.action, state.told = w.act(r), &c
		w.announceGrace()
		w.keepOutputSoFar()
		return "" // a later look ends the job, if it is still stalled
	}
	for id := range targets {
		w.freeze(id)
	}
	if frozen, err := w.analyze(job.ID); err == nil {
		r = w.mostTelling(frozen)
	}
	if state.action == nil || state.told == nil || state.told.kind != causeOf(r).kind {
		w.tell(r, "no progress for "+words.Seconds(job.Quiet.Seconds()))
	} else {
		w.keeper.note(r)
	}
	say(w.messages, "ending the job, as --kill-on-stall asks")
	w.beforeKill()
	w.end(slices.Collect(maps.Values(targets)), job.Silent == nil && job.Unseen == 0)
	return ""
}

// agentsTime is how long agents take to end their ranks with the status of a stall.
const agentsTime = 6 * time.Second

// end terminates frozen jobs. Under "mpitrace exec" the launcher's status is that of the ranks, so
// there the agents come first, if every rank has one.
func (w *watcher) end(targets []target, allHeard bool) {
	w.terminating.Go(func() {
		if w.rank0 != 0 {
			if allHeard && w.ranksEndWithin(agentsTime) {
				return
			}
			cancelSlurmStep(w.rank0)
		}
		for _, target := range targets {
			w.terminating.Go(target.terminate)
		}
	})
}

func (w *watcher) ranksEndWithin(limit time.Duration) bool {
	for start := time.Now(); time.Since(start) < limit; {
		pulses := w.pulses()
		if !slices.ContainsFunc(pulses, func(p trace.Pulse) bool { return p.Alive > 0 }) {
			return true
		}
		time.Sleep(50*time.Millisecond + time.Duration(len(pulses))*time.Millisecond)
	}
	return false
}

// spared says why a stalled job must not be ended, or is empty. r may be nil.
func spared(job *stall.Job, r *report.Report) string {
	switch {
	case job.Suspended:
		return "a signal or a debugger has suspended some of its ranks"
	case r != nil && (r.Deadlocked || slices.ContainsFunc(r.Places, inStartUp)):
		return "" // what the unseen ranks do can't help
	case job.Silent != nil:
		return "ranks on " + words.List(job.Silent) + " may be making progress"
	case job.Unseen > 0:
		return words.Count(job.Unseen, "rank") + " can't be seen from this host, and may be making progress"
	}
	return ""
}

func inStartUp(place report.Place) bool { return calls.Lookup(place.Call).Info().Class == calls.Init }

// reachesOtherJobs reports whether a job has spawned another, was spawned, or has connected to one.
func reachesOtherJobs(job *trace.Job) bool {
	return slices.ContainsFunc(job.Hosts, func(host *trace.Host) bool {
		return slices.ContainsFunc(host.Comms, func(c *trace.Comm) bool {
			return c.Members.Index(trace.OutsideJob) >= 0 || c.Remote.Index(trace.OutsideJob) >= 0
		})
	})
}

// freeze keeps a job's state from before the kill, which also marks it as killed in the trace.
func (w *watcher) freeze(job string) {
	w.killed[job], w.run.KilledOnStall = true, true
	_ = parts.WriteRun(w.recording.Parts, &w.run) // finish writes it again
	if err := parts.Freeze(w.recording.Parts, job); err != nil {
		say(w.messages, "warning: the trace may show the kill, and not the stall: %v", err)
	}
}
