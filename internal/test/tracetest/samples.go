package tracetest

import (
	"cmp"
	"slices"
	"time"

	"mpitrace/internal/record/parts"
	"mpitrace/trace"
)

// sampleInterval is the longest time that a sample stands for, unless its host's Profile says otherwise.
const sampleInterval = 10 * time.Millisecond

// Work is a stretch that samples show, with weights that add up to it exactly. Its Doing may be changed.
type Work struct {
	trace.Doing
	stack  []trace.SiteID
	before int           // the index of the thread's next step
	offset time.Duration // from the end of its last one
	length time.Duration
	tid    int
}

func (j *Job) stack(places []string) (stack []trace.SiteID) {
	for _, place := range places {
		stack = append(stack, j.Site(place))
	}
	return stack
}

// Run is Compute with samples. The stack is innermost first, in the form of Job.Site.
func (t *Thread) Run(d time.Duration, stack ...string) *Work {
	w := t.RunBeside(0, d, stack...)
	t.Compute(d)
	return w
}

// RunBeside has a thread that calls no MPI work from now on, while this one goes on. Workers count from 1.
func (t *Thread) RunBeside(worker int, d time.Duration, stack ...string) *Work {
	w := &Work{stack: t.rank.job.stack(stack), before: len(t.steps), offset: t.pause, length: d, tid: t.TID() + 1000000*worker}
	w.Worker = t.id > 0 || worker > 0
	t.work = append(t.work, w)
	return w
}

// Blocked puts the work off the CPU, in a system call. The file may be empty.
func (w *Work) Blocked(syscall, file string) *Work {
	w.State, w.Syscall, w.File = trace.OffCPU, syscall, file
	return w
}

// Under has the call sampled, with a stack that is innermost first. Other calls have no samples.
func (c *Call) Under(stack ...string) *Work {
	c.inside = &Work{Doing: trace.Doing{Worker: c.thread.id > 0}, stack: c.thread.rank.job.stack(stack), tid: c.thread.TID()}
	return c.inside
}

// samples returns those of a rank.
func (p *play) samples(r *Rank, interval time.Duration) (samples []trace.Sample) {
	add := func(w Work, from time.Duration) {
		for left := w.length; left > 0; left -= interval {
			weight := min(left, interval)
			from += weight
			samples = append(samples, trace.Sample{Doing: w.Doing, Rank: int32(r.ID), TID: w.tid, At: r.Host.Time(from), Weight: weight, Stack: w.stack})
		}
	}
	for _, a := range p.actors[r.ID] {
		for _, told := range a.work {
			switch w := *told; {
			case w.before == 0:
				add(w, w.offset)
			case w.before <= len(a.returned):
				last := a.returned[w.before-1]
				w.Site = last.Site
				add(w, last.exit+w.offset)
			}
		}
		for _, call := range a.returned {
			if call.inside != nil {
				w := *call.inside
				w.In, w.Site, w.length = call.Func, call.Site, call.exit-call.enter
				add(w, call.enter)
			}
		}
	}
	return samples
}

// writeSamples gives a host's state its sums, and its history a log for each second.
func (p *play) writeSamples(h *Host, store *parts.Store, state *trace.Host) {
	b := trace.ProfileBuilder{Profile: *cmp.Or(h.Profile, &trace.Profile{Method: trace.ByPerf})}
	b.Profile.Interval = cmp.Or(b.Profile.Interval, sampleInterval)
	var samples []trace.Sample
	for _, r := range state.Ranks {
		samples = append(samples, p.samples(p.job.ranks[r.Rank], b.Profile.Interval)...)
	}
	if len(samples) == 0 {
		return
	}
	slices.SortStableFunc(samples, func(x, y trace.Sample) int { return cmp.Compare(x.At, y.At) })
	var due trace.Time
	for _, s := range samples {
		if s.At >= due {
			store.WriteSamples(b.TakeLog())
			due = s.At + trace.Time(time.Second)
		}
		b.Add(s)
	}
	store.WriteSamples(b.TakeLog())
	b.AddTo(state)
}
