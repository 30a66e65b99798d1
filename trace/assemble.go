package trace

import (
	"cmp"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
)

// part is all that an archive has from one agent.
type part struct {
	latest, frozen snapshot
	events         map[int32][]chunk
	networkLogs    []chunk
	sampleLogs     []chunk

	host     *Host // nil if no snapshot is readable
	isFrozen bool
	errors   []error
}

type snapshot struct{ host, pulse *chunk }

// maxDecodedState bounds the decompressed state of a whole trace.
const maxDecodedState = 16 << 30

// assemble decodes the state of an archive, and sorts its history by job and rank.
func assemble(a *archive, stateOnly bool) *Trace {
	t := &Trace{archive: a, Run: a.run()}
	parts := a.parts()
	inParallel(parts, (*part).decode)
	byJob := map[string][]*part{}
	for _, p := range parts {
		for _, err := range p.errors {
			a.warn("%v", err)
		}
		if p.host != nil {
			byJob[p.host.Job] = append(byJob[p.host.Job], p)
		} else if len(p.events) > 0 && len(p.errors) == 0 {
			a.warn("the history of %d ranks is left out, because the state of their host is missing", len(p.events))
		}
	}
	ranksLeft := maxRanks
	for _, id := range sortedKeys(byJob) {
		job := &Job{ID: id, Run: t.Run, Size: jobSize(byJob[id])}
		if ranksLeft -= job.Size; ranksLeft < 0 {
			a.warn("job %s has %d ranks, and is left out: a trace may have %d in all", id, job.Size, maxRanks)
			ranksLeft += job.Size
			continue
		}
		job.build(byJob[id])
		if dropped := job.boundComms(); dropped > 0 {
			a.warn("the communicators of job %s have too many members in all, so %d are left out", id, dropped)
		}
		if !stateOnly {
			job.attachHistory(byJob[id])
		}
		job.dropSuperseded()
		job.setLiveness(nil)
		t.Jobs = append(t.Jobs, job)
	}
	markFollowed(t.Jobs)
	starts := map[*Job]int64{}
	for _, job := range t.Jobs {
		starts[job] = job.start()
	}
	slices.SortStableFunc(t.Jobs, func(x, y *Job) int { return cmp.Compare(starts[x], starts[y]) })
	if t.Warnings = a.allWarnings(); stateOnly {
		a.chunks = nil // only Rewrite has a use for them
	}
	return t
}

func inParallel[T any](items []T, work func(T)) {
	var workers errgroup.Group
	workers.SetLimit(min(runtime.GOMAXPROCS(0), 8))
	for _, item := range items {
		workers.Go(func() error {
			work(item)
			return nil
		})
	}
	_ = workers.Wait() // none fails
}

func (a *archive) run() *Run {
	i := slices.IndexFunc(a.chunks, func(c chunk) bool { return c.kind == kindRun })
	if i < 0 {
		return nil
	}
	run := new(Run)
	if err := a.chunks[i].decode(run); err != nil {
		a.warn("%v", err)
		return nil
	}
	run.Start, run.End = validWall(run.Start), validWall(run.End)
	return run
}

// parts groups the chunks, and passes over those of unknown kinds.
func (a *archive) parts() []*part {
	byID := map[PartID]*part{}
	var stateSize int64
	for i := 0; i < len(a.chunks); i++ {
		c := &a.chunks[i]
		switch c.kind {
		case kindHost, kindPulse:
			if stateSize += int64(c.size); stateSize > maxDecodedState {
				a.warn("the state exceeds the limit of %d GiB, so hosts are left out", maxDecodedState>>30)
				continue
			}
			obtain(&byID, c.part).addState(c)
		case kindNetwork:
			p := obtain(&byID, c.part)
			p.networkLogs = append(p.networkLogs, *c)
		case kindSamples:
			p := obtain(&byID, c.part)
			p.sampleLogs = append(p.sampleLogs, *c)
		case kindEvents:
			end := i + 1
			for end < len(a.chunks) && a.chunks[end].kind == c.kind && a.chunks[end].part == c.part && a.chunks[end].rank == c.rank {
				end++
			}
			obtain(&byID, c.part).addEvents(a.chunks[i:end:end])
			i = end - 1
		}
	}
	parts := make([]*part, 0, len(byID))
	for _, id := range sortedKeys(byID) {
		parts = append(parts, byID[id])
	}
	return parts
}

func (p *part) addState(c *chunk) {
	s := &p.latest
	if c.flags&flagFrozen != 0 {
		s = &p.frozen
	}
	if c.kind == kindHost {
		s.host = c
	} else {
		s.pulse = c
	}
}

func (p *part) addEvents(chunks []chunk) {
	for i := range chunks {
		c := &chunks[i]
		validTime(&c.from, &c.to)
		c.to = max(c.from, c.to)
	}
	if p.events == nil {
		p.events = map[int32][]chunk{}
	}
	p.events[chunks[0].rank] = chunks
}

func (p *part) decode() {
	latest, frozen := p.decodeSnapshot(p.latest), p.decodeSnapshot(p.frozen)
	p.host, p.isFrozen = cmp.Or(frozen, latest), frozen != nil
	if frozen == nil || latest == nil {
		return
	}
	ends := map[int32]*End{}
	for _, r := range latest.Ranks {
		ends[r.Rank] = r.End
	}
	for _, r := range frozen.Ranks {
		r.endLater(ends[r.Rank])
	}
	frozen.Final, frozen.Problems, frozen.Pulse = latest.Final, latest.Problems, latest.Pulse
}

// endLater gives a frozen rank the end that it came to afterwards.
func (r *Rank) endLater(end *End) {
	if r.End == nil && end != nil {
		r.End, end.Later = end, true
	}
}

func (p *part) decodeSnapshot(s snapshot) *Host {
	if s.host == nil {
		return nil
	}
	h := new(Host)
	if err := s.host.decode(h); err != nil {
		p.errors = append(p.errors, err)
		return nil
	}
	if h.JobSize > maxRanks {
		p.errors = append(p.errors, fmt.Errorf("host %s claims a job of %d ranks, and the limit is %d", h.Name, h.JobSize, maxRanks))
		return nil
	}
	h.Part = s.host.part
	h.Ranks = slices.DeleteFunc(h.Ranks, func(r *Rank) bool {
		if r.Rank < 0 || r.Rank >= maxRanks {
			p.errors = append(p.errors, fmt.Errorf("process %d on %s has no valid rank, and is left out", r.PID, h.Name))
			return true
		}
		return false
	})
	validTime(&h.At)
	h.Taken = h.At
	if pulse := new(Pulse); s.pulse != nil && s.pulse.decode(pulse) == nil {
		pulse.validate()
		h.Pulse, h.Liveness = pulse, Liveness(s.pulse.flags>>livenessShift)
		if pulse.Snapshot == h.At && !h.Final {
			h.At = max(h.At, pulse.At)
		}
	}
	return h
}
