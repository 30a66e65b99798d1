package trace

import (
	"slices"
	"time"
)

const (
	// maxStackNodes bounds a host's stacks. Its sums may be as many, and maxSumsPerRank for each rank.
	maxStackNodes  = 8192
	maxSumsPerRank = 128
	// maxLogSamples and maxLogNodes keep a log that nobody takes within the size of a chunk.
	maxLogSamples = 1 << 18
	maxLogNodes   = 1 << 17
)

// stackTree numbers stacks.
type stackTree struct {
	nodes Stacks
	ids   map[StackNode]StackID
}

func (t *stackTree) add(caller StackID, sites ...SiteID) StackID {
	if t.ids == nil {
		t.ids = map[StackNode]StackID{}
	}
	for _, site := range slices.Backward(sites) {
		node := StackNode{site, caller}
		if caller = t.ids[node]; caller == 0 {
			t.nodes = append(t.nodes, node)
			caller = StackID(len(t.nodes))
			t.ids[node] = caller
		}
	}
	return caller
}

// ProfileBuilder gathers a host's samples, as sums of bounded size and as logs. Its zero value is
// ready. It is not safe for concurrent use.
type ProfileBuilder struct {
	// Profile is for the sources to fill in, but for its Stacks.
	Profile Profile

	sites []Site // of the last snapshot
	kept  int    // sums, by the last fold
	tree  stackTree
	sums  []rankSum
	index map[rankSpot]int
	ranks map[int32]bool
	log   *logBuilder
}

type rankSpot struct {
	rank int32
	Spot
}

type rankSum struct {
	rank int32
	SampleSum
}

// Add counts a sample. It keeps no reference to the Stack.
func (b *ProfileBuilder) Add(s Sample) {
	stack := truncated(s.Stack, maxStack)
	b.addSum(rankSum{s.Rank, SampleSum{Spot{s.Doing, b.tree.add(0, stack...)}, s.Weight, 1}})
	if len(b.tree.nodes) > maxStackNodes || len(b.sums) > max(b.maxSums(), b.kept+b.maxSums()/8) {
		b.fold()
	}
	if b.log == nil {
		b.log = &logBuilder{SampleLog: SampleLog{From: s.At}, spots: map[Spot]uint32{}, threads: map[rankThread]*threadEnd{}}
	}
	b.log.add(s, stack)
}

func (b *ProfileBuilder) maxSums() int { return maxStackNodes + maxSumsPerRank*len(b.ranks) }

func (b *ProfileBuilder) addSum(sum rankSum) {
	if b.index == nil {
		b.index, b.ranks = map[rankSpot]int{}, map[int32]bool{}
	}
	key := rankSpot{sum.rank, sum.Spot}
	if i, known := b.index[key]; known {
		b.sums[i].Time += sum.Time
		b.sums[i].Count += sum.Count
		return
	}
	b.index[key], b.ranks[sum.rank], b.sums = len(b.sums), true, append(b.sums, sum)
}

// AddTo gives a snapshot the Profile, and its ranks their Samples. They share nothing that Add changes.
// The snapshot's Sites tell later folds which addresses lie in one function.
func (b *ProfileBuilder) AddTo(h *Host) {
	b.sites = h.Sites
	if b.Profile.Method == "" && b.Profile.Why == "" {
		return
	}
	profile := b.Profile
	profile.Stacks = slices.Clip(b.tree.nodes)
	h.Profile = &profile
	byRank := map[int32][]SampleSum{}
	for _, sum := range b.sums {
		byRank[sum.rank] = append(byRank[sum.rank], sum.SampleSum)
	}
	for _, r := range h.Ranks {
		r.Samples = byRank[r.Rank]
	}
}

// TakeLog returns the samples since it was last called, or nil for none.
func (b *ProfileBuilder) TakeLog() *SampleLog {
	log := b.log
	if b.log = nil; log == nil {
		return nil
	}
	log.Stacks = log.tree.nodes
	return &log.SampleLog
}

type logBuilder struct {
	SampleLog
	tree    stackTree
	spots   map[Spot]uint32
	threads map[rankThread]*threadEnd
	count   int
}

type rankThread struct {
	rank int32
	tid  int
}

type threadEnd struct {
	series int
	at     Time
}

func (l *logBuilder) add(s Sample, stack []SiteID) {
	if l.count++; l.count > maxLogSamples || len(l.tree.nodes)+len(l.Spots) > maxLogNodes {
		return
	}
	spot := Spot{s.Doing, l.tree.add(0, stack...)}
	seen, known := l.spots[spot]
	if !known {
		seen = uint32(len(l.Spots))
		l.spots[spot], l.Spots = seen, append(l.Spots, spot)
	}
	end := l.threads[rankThread{s.Rank, s.TID}]
	if end == nil {
		end = &threadEnd{series: len(l.Threads)}
		l.threads[rankThread{s.Rank, s.TID}], l.Threads = end, append(l.Threads, SampleSeries{Rank: s.Rank, TID: s.TID})
	}
	t := &l.Threads[end.series]
	t.Gaps, t.Weights, t.Seen = append(t.Gaps, time.Duration(s.At-end.at)), append(t.Weights, s.Weight), append(t.Seen, seen)
	end.at, l.From, l.To = s.At, min(l.From, s.At-Time(s.Weight)), max(l.To, s.At)
}
