package trace

import (
	"cmp"
	"fmt"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// part is all that an archive has from one agent.
type part struct {
	latest, frozen snapshot
	events         map[int32][]chunk
	networkLogs    []chunk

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
		if !stateOnly {
			job.attachHistory(byJob[id])
		}
		job.dropSuperseded()
		t.Jobs = append(t.Jobs, job)
	}
	starts := map[*Job]int64{}
	for _, job := range t.Jobs {
		starts[job] = job.start()
	}
	slices.SortStableFunc(t.Jobs, func(x, y *Job) int { return cmp.Compare(starts[x], starts[y]) })
	t.Warnings, a.chunks = a.allWarnings(), nil
	return t
}

func inParallel[T any](items []T, work func(T)) {
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(items), 8) {
		workers.Go(func() {
			for i := next.Add(1); i <= int64(len(items)); i = next.Add(1) {
				work(items[i-1])
			}
		})
	}
	workers.Wait()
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
		if end := ends[r.Rank]; r.End == nil && end != nil {
			r.End, end.Later = end, true
		}
	}
	frozen.Final, frozen.Problems, frozen.Pulse = latest.Final, latest.Problems, latest.Pulse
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
		if r != nil && (r.Rank < 0 || r.Rank >= maxRanks) {
			p.errors = append(p.errors, fmt.Errorf("process %d on %s has no valid rank, and is left out", r.PID, h.Name))
			return true
		}
		return r == nil
	})
	validTime(&h.At)
	h.Taken = h.At
	if pulse := new(Pulse); s.pulse != nil && s.pulse.decode(pulse) == nil {
		pulse.validate()
		h.Pulse = pulse
		if pulse.Snapshot == h.At && !h.Final {
			h.At = max(h.At, pulse.At)
		}
	}
	return h
}

func jobSize(parts []*part) int {
	size := 0
	for _, p := range parts {
		size = max(size, p.host.JobSize)
		for _, r := range p.host.Ranks {
			size = max(size, int(r.Rank)+1)
		}
	}
	return size
}

// build validates the hosts of a job and indexes them. It leaves the parts in order of time.
func (j *Job) build(parts []*part) {
	valid := validator{int32(j.Size)}
	inParallel(parts, func(p *part) { valid.host(p.host) })
	sortParts(parts)
	j.comms, j.sites = map[CommID]*Comm{}, map[SiteID]*Site{}
	for _, p := range parts {
		h := p.host
		h.networkLogs = p.networkLogs
		j.Hosts = append(j.Hosts, h)
		j.index(h)
		if p.isFrozen {
			if at := h.WallClock().Time(h.At); at.After(j.Frozen) {
				j.Frozen = at
			}
		}
	}
	world := Comm{ID: World, Kind: Communicator, Name: "MPI_COMM_WORLD"}
	if recorded := j.comms[World]; recorded != nil {
		world.Name = cmp.Or(recorded.Name, world.Name)
	}
	if j.Size > 0 {
		world.Members = Members{{Step: 1, Count: int32(j.Size)}}
	}
	j.comms[World] = &world
}

// sortParts orders parts by the time of their snapshots. Those of one host share a clock.
func sortParts(parts []*part) {
	clocks, times := map[string]WallClock{}, map[*part]time.Time{}
	for _, p := range parts {
		clock, known := clocks[p.host.Name]
		if !known {
			clock = p.host.WallClock()
			clocks[p.host.Name] = clock
		}
		times[p] = clock.Time(p.host.At)
	}
	slices.SortStableFunc(parts, func(x, y *part) int { return times[x].Compare(times[y]) })
}

// index enters a host, whose ranks replace those of earlier ones.
func (j *Job) index(h *Host) {
	for _, r := range h.Ranks {
		if missing := int(r.Rank) + 1 - len(j.ranks); missing > 0 {
			j.ranks = append(j.ranks, make([]placedRank, missing)...)
		}
		j.ranks[r.Rank] = placedRank{r, h}
	}
	for _, c := range h.Comms {
		if known := j.comms[c.ID]; known == nil || known.Name == "" && c.Name != "" {
			j.comms[c.ID] = c
		}
	}
	for i := range h.Sites {
		s := &h.Sites[i]
		if known := j.sites[s.ID]; s.ID != 0 && (known == nil || known.Line == 0 && (s.Line != 0 || known.Function == "")) {
			j.sites[s.ID] = s
		}
	}
}

// attachHistory gives each rank its chunks, from every part that recorded the same process.
func (j *Job) attachHistory(parts []*part) {
	j.histories = map[int32]history{}
	for _, p := range parts {
		for _, r := range p.host.Ranks {
			current := j.Rank(r.Rank)
			if r.PID != current.PID {
				continue
			}
			chunks := p.events[r.Rank]
			delete(p.events, r.Rank)
			for p.isFrozen && len(chunks) > 0 && chunks[len(chunks)-1].serial >= r.Ledger.Chunks {
				chunks = chunks[:len(chunks)-1]
			}
			h := j.histories[r.Rank]
			if h.chunks != nil {
				chunks = slices.Concat(h.chunks, chunks)
			}
			h.chunks, h.span = chunks, Span{current.Start, current.Progress}
			last := len(chunks) - 1
			h.cut = r.Ledger.Chunks > 0 && (last < 0 || chunks[last].part != p.host.Part || chunks[last].serial < r.Ledger.Chunks-1)
			j.histories[r.Rank] = h
		}
	}
}

// dropSuperseded leaves each rank with one host. A host that loses all of its ranks to a restarted
// agent leaves the job, and hands what it knew of the network to that agent's host.
func (j *Job) dropSuperseded() {
	j.Hosts = slices.DeleteFunc(j.Hosts, func(h *Host) bool {
		if len(h.Ranks) == 0 {
			return false
		}
		heir := j.Host(h.Ranks[0].Rank)
		h.Ranks = slices.DeleteFunc(h.Ranks, func(r *Rank) bool { return j.Rank(r.Rank) != r })
		if len(h.Ranks) == 0 && heir.Name == h.Name {
			heir.networkLogs = append(heir.networkLogs, h.networkLogs...)
			heir.Problems = append(heir.Problems, h.Problems...)
			heir.Network = cmp.Or(heir.Network, h.Network)
		}
		return len(h.Ranks) == 0
	})
	for _, h := range j.Hosts {
		slices.SortFunc(h.Ranks, func(x, y *Rank) int { return cmp.Compare(x.Rank, y.Rank) })
		slices.SortStableFunc(h.networkLogs, func(x, y chunk) int { return cmp.Compare(x.from, y.from) })
	}
	lowest := func(h *Host) int32 {
		if len(h.Ranks) == 0 {
			return maxRanks
		}
		return h.Ranks[0].Rank
	}
	slices.SortStableFunc(j.Hosts, func(x, y *Host) int { return cmp.Compare(lowest(x), lowest(y)) })
}

// start returns the earliest wall-clock time that the job's hosts sampled.
func (j *Job) start() int64 {
	start := int64(math.MaxInt64)
	for _, h := range j.Hosts {
		if len(h.Clock) > 0 {
			start = min(start, h.Clock[0].Wall)
		}
	}
	return start
}
