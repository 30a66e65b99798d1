package agent

import (
	"cmp"
	"maps"
	"reflect"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"mpitrace/trace"
)

const maxClockSamples = 64

func (a *agent) problem(text string) {
	if !slices.Contains(a.problems, text) {
		a.problems = append(a.problems, text)
	}
}

// final reports whether the part is complete: every rank has ended or said that it will, or the
// observation is over, and the sources are done.
func (a *agent) final() bool {
	if !a.written.final && (a.ending.noted || !a.ending.deadline.IsZero()) {
		return false
	}
	if a.pulseLimit > 0 {
		return a.over()
	}
	return a.allRanks(func(r *rank) bool { return r.end != nil }) && a.sites.idle()
}

// snapshot shares nothing that the loop changes while it is written.
func (a *agent) snapshot() *trace.Host {
	host := &trace.Host{Machine: a.machine, User: a.user, StallAfter: a.recording.StallAfter, Continues: a.continues}
	host.Suspensions = slices.Clone(a.progress.suspensions.spans)
	comms := map[trace.CommID]*trace.Comm{}
	numbers := map[int32]bool{}
	for _, r := range a.ranks {
		a.refresh(r)
		if numbers[r.state.Rank] {
			a.problem("several processes have the same rank, and only the first is shown: does the launcher suit the MPI library?")
			continue
		}
		numbers[r.state.Rank], host.BatchJob = true, cmp.Or(host.BatchJob, r.hello.BatchJob)
		r.state.End, r.state.Process, r.state.Setup = r.end, r.process, setupIndex(host, r)
		if r.stacks.progress == r.state.Progress {
			r.state.Process.Tasks, r.state.Process.Children = r.stacks.tasks, r.stacks.children
			r.state.Process.Earlier = r.stacks.earlier
		}
		r.state.Files = r.files
		r.death.addTo(r.state)
		host.Ranks = append(host.Ranks, r.state)
		for _, comm := range r.comms {
			if known := comms[comm.ID]; known == nil || known.Name == "" {
				comms[comm.ID] = comm
			}
		}
	}
	slices.SortFunc(host.Ranks, func(x, y *trace.Rank) int { return cmp.Compare(x.Rank, y.Rank) })
	host.Comms = slices.SortedFunc(maps.Values(comms), func(x, y *trace.Comm) int { return cmp.Compare(x.ID, y.ID) })
	if calls := a.history.lostCalls.Load(); calls > 0 {
		host.Problems = append(host.Problems, "the disk was too slow for the history: "+humanize.Comma(int64(calls))+" calls are in the totals only")
	}
	if a.history.lostLogs.Load() > 0 {
		host.Problems = append(host.Problems, "the disk was too slow for the history: part of the network's is lost")
	}
	host.Problems = slices.Concat(a.problems, host.Problems, a.blockedSources(), a.missingStacks())
	host.JobSize, host.Sites, host.Network, host.Final = a.jobSize(), slices.Clone(a.sites.all), a.network, a.final()
	a.memory.addTo(host)
	a.samples.builder.AddTo(host)
	a.contention.addTo(host)
	host.Placement = a.placement()
	host.At = a.clock.Now()
	host.Clock = a.written.sampleClock(a.clock.Now)
	return host
}

func setupIndex(host *trace.Host, r *rank) int {
	setup := r.setup()
	if r.transport != nil {
		setup.Transport = r.transport.known
	}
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
