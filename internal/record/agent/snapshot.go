package agent

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"mpitrace/trace"
)

const (
	// idleShare is how many times a snapshot's cost passes before one is taken with no news, just
	// to refresh CPU times and counters.
	idleShare       = 1000
	maxClockSamples = 64
	maxListedRanks  = 32 // keeps a pulse small
)

// written is what the agent knows of its last snapshot.
type written struct {
	at         trace.Time
	outdated   bool
	refreshDue time.Time
	clock      []trace.ClockSample
	clockStep  trace.Time // between kept samples
}

func (a *agent) problem(text string) {
	if !slices.Contains(a.problems, text) {
		a.problems = append(a.problems, text)
	}
}

// final reports whether every rank has ended or said that it will, with all sites resolved.
func (a *agent) final() bool {
	return a.allRanks(func(r *rank) bool { return r.end != nil }) && a.sites.idle()
}

// save writes a pulse, after a snapshot if one is wanted.
func (a *agent) save(snapshot bool) {
	if a.complete {
		return
	}
	if snapshot {
		start := time.Now()
		host := a.snapshot()
		a.store.WriteNetwork(a.network.TakeLog())
		a.written.refreshDue = time.Now().Add(min(idleShare*time.Since(start), 10*time.Second))
		// The store reports its own failures, and the next pulse tries again.
		if a.written.outdated = a.store.WriteState(host) != nil; !a.written.outdated {
			a.written.at = host.At
		}
	}
	pulse := a.pulse(a.clock.Now())
	if a.written.outdated {
		pulse.Snapshot = 0 // the last one no longer holds
	}
	pulse.Uptime, pulse.Replaces = trace.Uptime(), a.inherited.Parts
	pulse.Ranks += a.inherited.Ended
	for _, r := range a.ranks {
		if !r.gone && len(pulse.RankPIDs) < maxListedRanks {
			pulse.RankPIDs = append(pulse.RankPIDs, r.hello.PID)
		}
	}
	_ = a.store.WritePulse(pulse)
	if pulse.Final && a.supervised != nil {
		a.complete = true
		a.standby.dismiss()
		close(a.hostDone)
	}
}

func (a *agent) snapshot() *trace.Host {
	host := &trace.Host{Machine: a.machine, StallAfter: a.recording.StallAfter, Continues: a.continues}
	comms := map[trace.CommID]*trace.Comm{}
	numbers := map[int32]bool{}
	for _, r := range a.ranks {
		a.refresh(r)
		if numbers[r.state.Rank] {
			a.problem("several processes have the same rank, and only the first is shown: does the launcher suit the MPI library?")
			continue
		}
		numbers[r.state.Rank] = true
		r.state.End, r.state.Process, r.state.Setup = r.end, r.process, setupIndex(host, r)
		if r.stacks.progress == r.state.Progress {
			r.state.Process.Tasks = r.stacks.tasks
		}
		host.Ranks = append(host.Ranks, r.state)
		for _, comm := range r.comms {
			if known := comms[comm.ID]; known == nil || known.Name == "" {
				comms[comm.ID] = comm
			}
		}
	}
	slices.SortFunc(host.Ranks, func(x, y *trace.Rank) int { return cmp.Compare(x.Rank, y.Rank) })
	host.Comms = slices.SortedFunc(maps.Values(comms), func(x, y *trace.Comm) int { return cmp.Compare(x.ID, y.ID) })
	host.JobSize, host.Sites, host.Problems, host.Final = a.jobSize(), a.sites.all, a.problems, a.final()
	if host.Final {
		a.network.Sample()
	}
	host.Network = a.network.State()
	host.At = a.clock.Now()
	host.Clock = a.written.sampleClock(a.clock.Now)
	return host
}

func setupIndex(host *trace.Host, r *rank) int {
	h := r.hello
	setup := trace.Setup{Library: h.Library, Version: h.Version, ABI: h.ABI, Path: h.Path, Settings: h.Settings}
	index := slices.IndexFunc(host.Setups, func(known trace.Setup) bool { return reflect.DeepEqual(known, setup) })
	if index < 0 {
		index, host.Setups = len(host.Setups), append(host.Setups, setup)
	}
	return index
}

// sampleClock returns evenly spaced samples of the whole run, and one of the present.
func (w *written) sampleClock(now func() trace.Time) []trace.ClockSample {
	var sample trace.ClockSample
	for narrowest, try := trace.Time(time.Hour), 0; try < 4; try++ {
		before, wall := now(), time.Now().UnixNano()
		if width := now() - before; width < narrowest {
			narrowest, sample = width, trace.ClockSample{At: before + width/2, Wall: wall}
		}
	}
	if n := len(w.clock); n > 0 && sample.At-w.clock[n-1].At < w.clockStep {
		return append(slices.Clip(w.clock), sample)
	}
	if len(w.clock) == maxClockSamples {
		for i := range maxClockSamples / 2 {
			w.clock[i] = w.clock[2*i]
		}
		w.clock = w.clock[:maxClockSamples/2]
		w.clockStep = (sample.At - w.clock[0].At) / (maxClockSamples / 2)
	}
	w.clock = append(w.clock, sample)
	return w.clock
}
