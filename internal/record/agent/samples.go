package agent

import (
	"cmp"
	"time"

	"mpitrace/internal/record/ring"
	"mpitrace/internal/record/sampling"
	"mpitrace/trace"
)

// logInterval is how long samples with their times are collected, since each log repeats its stacks.
const logInterval = 5 * time.Second

// samples is the source of the ranks' profiles.
type samples struct {
	runner  *runner
	sampler *sampling.Sampler
	builder trace.ProfileBuilder
	logged  time.Time

	targets []sampling.Target
	why     occasion
	asked   trace.Time
	taken   sampling.Batch
	stack   []trace.SiteID
}

func (s *samples) newRunner(a *agent) *runner {
	s.sampler, s.logged = sampling.New(a.recording.Sample, a.clock), time.Now()
	s.runner = &runner{source: s, subject: "the ranks' samples"}
	return s.runner
}

// pastSampling holds from MPI_Finalize on, so that the last sites are looked up while that runs.
// A rank that has finalized only one of its sessions shows that by its later calls.
func (r *rank) pastSampling() bool {
	goesOn := r.activity.Progress > r.finalizing+trace.Time(time.Second) && r.state != nil && !r.state.Finalized
	return r.end != nil || r.finalizing != 0 && !goesOn
}

// endedEarly reports whether the launcher may be about to kill the others.
func (r *rank) endedEarly() bool { return r.end != nil && r.finalizing == 0 }

func (s *samples) prepare(a *agent, why occasion) bool {
	if a.recording.Sample == 0 {
		return false
	}
	s.targets, s.why, s.asked = nil, why, a.clock.Now()
	for _, r := range a.ranks {
		if r.connection != nil && !r.pastSampling() {
			s.targets = append(s.targets, sampling.Target{PID: r.hello.PID, Neighbors: max(r.hello.LocalSize, len(a.ranks))})
		}
	}
	return true
}

func (s *samples) gather() { s.taken = s.sampler.Follow(s.targets) }

func (s *samples) report(a *agent) {
	s.builder.Profile = s.taken.Profile
	for _, r := range a.ranks {
		s.add(a, r, s.taken.ByPID[r.hello.PID])
		if files := s.taken.Files[r.hello.PID]; files != nil {
			r.files = files
		}
	}
	if s.why&onEnd != 0 || time.Since(s.logged) >= logInterval {
		a.history.addSamples(s.builder.TakeLog())
		s.logged = time.Now()
	}
	if s.why&onEnd != 0 {
		a.written.outdated = a.written.outdated || len(s.taken.ByPID) > 0
		a.runSource(a.sites.sampled.runner, onEnd)
	}
	s.taken = sampling.Batch{}
}

func (s *samples) add(a *agent, r *rank, taken []sampling.Sample) {
	number := int32(r.hello.Rank)
	if r.state != nil {
		number = r.state.Rank
	}
	r.withReader(func(reader *ring.Reader) {
		number, _ = reader.Identity()
		if len(taken) > 0 {
			reader.Drain()
		}
		for i := range taken {
			locate(&taken[i], reader)
		}
		reader.ForgetBefore(s.asked)
	})
	for _, sample := range taken {
		s.stack = s.stack[:0]
		for _, site := range sample.Walked.Sites {
			s.stack = append(s.stack, a.sites.addSampled(site))
		}
		sample.Rank, sample.Stack = number, s.stack
		s.builder.Add(sample.Sample)
	}
}

// locate asks the rank's calls for what the stack does not tell. Where both tell, the stack is right.
func locate(s *sampling.Sample, reader *ring.Reader) {
	found := reader.Locate(s.TID, s.At)
	switch {
	case s.In == found.In:
		s.Site = cmp.Or(found.Site, s.Site)
	case s.In == 0 && (found.Polling || !s.Walked.Whole):
		s.In, s.Site = found.In, found.Site
	}
}
