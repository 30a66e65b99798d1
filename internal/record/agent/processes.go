package agent

import (
	"mpitrace/internal/record/process"
	"mpitrace/trace"
)

// processesPerPulse bounds the reading of /proc, which goes round the ranks.
const processesPerPulse = 8

// processes is the source of the ranks' CPU times, bindings and suspensions.
type processes struct {
	next    int
	samples []processSample
}

type processSample struct {
	rank    *rank
	pid     int
	threads []int
	at      trace.Time
	process trace.Process
	err     error
}

func (p *processes) prepare(a *agent, why occasion) bool {
	if why&onPulse != 0 {
		for range min(len(a.ranks), processesPerPulse) {
			p.next = (p.next + 1) % len(a.ranks)
			a.ranks[p.next].sampleDue = true
		}
	}
	p.samples = p.samples[:0]
	for _, r := range a.ranks {
		if r.sampleDue && !r.gone && !r.stacks.underWay {
			r.sampleDue = false
			p.samples = append(p.samples, r.newProcessSample(a.clock.Now()))
		}
	}
	return len(p.samples) > 0
}

func (p *processes) gather() {
	for i := range p.samples {
		p.samples[i].take()
	}
}

func (p *processes) report(a *agent) {
	for _, s := range p.samples {
		// Our own ptrace stop must not pass for a suspension.
		if stacks := &s.rank.stacks; !stacks.underWay && stacks.taken < s.at {
			before := s.rank.process
			s.keep()
			a.progress.suspensions.observe(&before, &s.rank.process)
		}
	}
}

func (r *rank) newProcessSample(now trace.Time) processSample {
	return processSample{rank: r, pid: r.hello.PID, threads: r.activity.Threads, at: now}
}

func (s *processSample) take() { s.process, s.err = process.Process(s.pid, s.threads) }

func (s *processSample) keep() {
	if r := s.rank; s.err == nil {
		s.process.At, s.process.FileIO, s.process.Stopped = s.at, r.process.FileIO, s.process.Stopped && !r.gone
		r.process = s.process
	}
}
