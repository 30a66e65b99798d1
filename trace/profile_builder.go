package trace

import (
	"cmp"
	"maps"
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

// outerPart returns as much of a stack's outer end as the tree has, and the frames inside that.
func (t *stackTree) outerPart(sites []SiteID) (known StackID, inner []SiteID) {
	for len(sites) > 0 {
		id := t.ids[StackNode{sites[len(sites)-1], known}]
		if id == 0 {
			break
		}
		known, sites = id, sites[:len(sites)-1]
	}
	return known, sites
}

// ProfileBuilder gathers a host's samples, as sums of bounded size and as logs. Its zero value is
// ready. It is not safe for concurrent use.
type ProfileBuilder struct {
	// Profile is for the sources to fill in, but for its Stacks.
	Profile Profile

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
	if len(b.tree.nodes) > maxStackNodes || len(b.sums) > b.maxSums() {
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

// fold makes room, and loses no time. The costliest sums stay whole. The next keep their innermost
// frame and the callers that they share with those, then only that frame, and the rest no detail.
func (b *ProfileBuilder) fold() {
	old, sums, maxSums := b.tree.nodes, b.sums, b.maxSums()
	slices.SortStableFunc(sums, func(x, y rankSum) int { return cmp.Compare(y.Time, x.Time) })
	b.tree, b.sums = stackTree{}, nil
	clear(b.index)
	for _, sum := range sums {
		sites := old.Sites(sum.Stack)
		known, inner := b.tree.outerPart(sites)
		switch eighths := max(8*len(b.tree.nodes)/maxStackNodes, 8*len(b.sums)/maxSums); {
		case eighths < 3 || eighths < 4 && len(inner) <= 2:
			sum.Stack = b.tree.add(known, inner...)
		case eighths < 4:
			sum.Stack = b.tree.add(known, inner[0], 0)
		default:
			sum.Stack = 0
			if len(sites) > 0 {
				sites = []SiteID{sites[0], 0}
			}
			if eighths < 7 {
				sum.Stack = b.tree.add(0, sites...)
			} else if known, inner = b.tree.outerPart(sites); len(inner) == 0 {
				sum.Stack = known
			}
			if sum.In == 0 {
				sum.Site = 0
			}
			if _, present := b.index[rankSpot{sum.rank, sum.Spot}]; !present && eighths >= 7 {
				sum.Spot = Spot{Doing: Doing{Worker: sum.Worker, In: sum.In, State: sum.State, Syscall: sum.Syscall}}
			}
		}
		b.addSum(sum)
	}
}

// AddTo gives a snapshot the Profile, and its ranks their Samples. They share nothing that Add changes.
func (b *ProfileBuilder) AddTo(h *Host) {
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

// Sites returns the sites that the sums name, in order.
func (b *ProfileBuilder) Sites() []SiteID {
	named := map[SiteID]bool{}
	for _, node := range b.tree.nodes {
		named[node.Site] = true
	}
	for _, sum := range b.sums {
		named[sum.Site] = true
	}
	delete(named, 0)
	return slices.Sorted(maps.Keys(named))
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
