package trace

import (
	"cmp"
	"math"
	"slices"
	"time"
)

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
		h.networkLogs, h.sampleLogs = p.networkLogs, p.sampleLogs
		j.Hosts = append(j.Hosts, h)
		j.index(p)
		if !p.isFrozen {
			continue
		}
		if at := h.WallClock().Time(h.At); at.After(j.Frozen) {
			j.Frozen = at
		}
	}
	j.breakParentCycles()
	j.breakCallerCycles()
	world := Comm{ID: World, Kind: Communicator, Name: "MPI_COMM_WORLD"}
	if recorded := j.comms[World]; recorded != nil {
		world.Name = cmp.Or(recorded.Name, world.Name)
	}
	if j.Size > 0 {
		world.Members = Members{{Step: 1, Count: int32(j.Size)}}
	}
	j.comms[World] = &world
}

// sortParts orders parts by the time of tsuccessor snapshots. Those of one host share a clock.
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

// index enters a part. Its ranks replace those of earlier parts, unless those were frozen.
func (j *Job) index(p *part) {
	h := p.host
	inherited := inheritedSamples{heir: h}
	for _, r := range h.Ranks {
		if missing := int(r.Rank) + 1 - len(j.ranks); missing > 0 {
			j.ranks = append(j.ranks, make([]placedRank, missing)...)
		}
		if placed := &j.ranks[r.Rank]; placed.frozen && !p.isFrozen {
			placed.endLater(r.End)
		} else {
			if placed.Rank != nil && placed.PID == r.PID && placed.host.Part != h.Part {
				inherited.add(r, *placed)
			}
			*placed = placedRank{r, h, p.isFrozen}
		}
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

// breakParentCycles sees that every chain of parents ends.
func (j *Job) breakParentCycles() {
	breakCycles(j.comms, func(c *Comm) *CommID { return &c.Parent })
}

// breakCycles clears each link that leads back into its own chain.
func breakCycles[ID ~uint64, T any](byID map[ID]*T, link func(*T) *ID) {
	reachedFrom := map[ID]ID{}
	for _, first := range sortedKeys(byID) {
		for id := first; byID[id] != nil && reachedFrom[id] == 0; id = *link(byID[id]) {
			reachedFrom[id] = first
			if next := link(byID[id]); reachedFrom[*next] == first {
				*next = 0
			}
		}
	}
}

// boundComms leaves out communicators, and returns how many, where a few bytes claim so many
// members that going through them would take long.
func (j *Job) boundComms() (dropped int) {
	left := 1 << 26
	for range j.Ranks {
		left += 1 << 12
	}
	for _, id := range sortedKeys(j.comms) {
		if left -= j.comms[id].Members.Len() + j.comms[id].Remote.Len(); left < 0 {
			delete(j.comms, id)
			dropped++
		}
	}
	return dropped
}

// attachHistory gives each rank its chunks, from every part that recorded the same process.
func (j *Job) attachHistory(parts []*part) {
	j.histories = map[int32]history{}
	for _, p := range parts {
		for _, r := range p.host.Ranks {
			current := j.placed(r.Rank)
			if r.PID != current.PID || current.frozen && !p.isFrozen {
				continue
			}
			chunks := p.events[r.Rank]
			delete(p.events, r.Rank)
			for p.isFrozen && len(chunks) > 0 && chunks[len(chunks)-1].serial >= r.Ledger.Chunks {
				chunks = slices.Clip(chunks[:len(chunks)-1])
			}
			h := j.histories[r.Rank]
			if first, continues := p.host.Continues[r.Rank]; continues {
				h.chunks = slices.DeleteFunc(slices.Clone(h.chunks), func(c chunk) bool { return c.serial >= first })
			}
			if h.chunks != nil {
				chunks = append(h.chunks, chunks...)
			}
			h.chunks, h.span = chunks, Span{current.Start, current.Progress}
			last := len(chunks) - 1
			h.cut = r.Ledger.Chunks > 0 && (last < 0 || chunks[last].serial < r.Ledger.Chunks-1)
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
		successor := j.Host(h.Ranks[0].Rank)
		h.Ranks = slices.DeleteFunc(h.Ranks, func(r *Rank) bool { return j.Rank(r.Rank) != r })
		if len(h.Ranks) == 0 && successor.Name == h.Name {
			successor.networkLogs = append(successor.networkLogs, h.networkLogs...)
			successor.sampleLogs = append(successor.sampleLogs, h.sampleLogs...)
			for _, problem := range h.Problems {
				if !slices.Contains(successor.Problems, problem) {
					successor.Problems = append(successor.Problems, problem)
				}
			}
			successor.Network = cmp.Or(successor.Network, h.Network)
		}
		return len(h.Ranks) == 0
	})
	for _, h := range j.Hosts {
		slices.SortFunc(h.Ranks, func(x, y *Rank) int { return cmp.Compare(x.Rank, y.Rank) })
		for _, logs := range [][]chunk{h.networkLogs, h.sampleLogs} {
			slices.SortStableFunc(logs, func(x, y chunk) int { return cmp.Compare(x.from, y.from) })
		}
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
