package model

import (
	"cmp"
	"math"
	"slices"
	"time"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// Excess is a function in which a rank's main thread spends more than those of its peers.
type Excess struct {
	FunctionTime
	Peers time.Duration // their median
}

// Over returns the time beyond that of the peers.
func (e *Excess) Over() time.Duration { return e.Time - e.Peers }

// Excess returns the functions in which a rank exceeds its peers by more than chance, the greatest
// first. Without peers it takes all other ranks.
func (m *Model) Excess(rank int32, peers []int32) []Excess {
	return m.excess(rank, m.somePeers(rank, peers), m.Samples, m.Samples)
}

// ExcessBefore is Excess within the stretches that end at a call, as far as the history holds them.
func (m *Model) ExcessBefore(rank int32, peers []int32, function calls.Func, site trace.SiteID) []Excess {
	if peers = m.somePeers(rank, peers); len(peers) == 0 {
		return nil
	}
	spans := map[int32][]trace.Span{}
	for _, r := range append(peers, rank) {
		spans[r] = m.StretchesBefore(r, function, site)
	}
	within := m.sampledIn(spans)
	return m.excess(rank, peers, within, within)
}

// samplesOf returns some of a rank's samples.
type samplesOf func(rank int32) []Spent

func (m *Model) sampledIn(spans map[int32][]trace.Span) samplesOf {
	spent := m.SamplesIn(spans)
	return func(rank int32) []Spent { return spent[rank] }
}

// somePeers returns a few of the peers, evenly spread, whose samples were taken like those of the rank.
func (m *Model) somePeers(rank int32, peers []int32) (some []int32) {
	const most = 9
	if len(peers) == 0 {
		for r := range m.Job.Ranks {
			peers = append(peers, r.Rank)
		}
	}
	method := m.sampleMethod(rank)
	peers = slices.DeleteFunc(slices.Clone(peers), func(peer int32) bool { return peer == rank || method == "" || m.sampleMethod(peer) != method })
	for i := range min(len(peers), most) {
		some = append(some, peers[i*len(peers)/min(len(peers), most)])
	}
	return some
}

func (m *Model) sampleMethod(rank int32) trace.SampleMethod {
	if h := m.Job.Host(rank); h != nil && h.Profile != nil {
		return h.Profile.Method
	}
	return ""
}

// excess compares samples from a piece of code, all of whose samples are ofCode. It falls back on the
// user's functions, with all that libraries do for them, where the time is spread over too many
// functions for one to stand out.
func (m *Model) excess(rank int32, peers []int32, compared, ofCode samplesOf) []Excess {
	if len(peers) == 0 {
		return nil
	}
	for _, inclusive := range []bool{false, true} {
		sumsOf := func(samples samplesOf) (all []*functionSums) {
			for _, r := range append([]int32{rank}, peers...) {
				all = append(all, m.newFunctionSums(inclusive).add(MainThread(samples(r))))
			}
			return all
		}
		sums, inCode, inRun := sumsOf(compared), sumsOf(ofCode), sumsOf(m.Samples)
		// Peers that make other calls do the same work before one of those.
		doneElsewhere := func(e Excess) bool {
			elsewhere := make([]time.Duration, len(inRun))
			for i := range elsewhere {
				elsewhere[i] = inRun[i].timeOf(e.Function) - inCode[i].timeOf(e.Function)
			}
			return medianOf(elsewhere[1:])-elsewhere[0] > e.Over()/2
		}
		if found := slices.DeleteFunc(excessOver(sums[0], sums[1:]), doneElsewhere); len(found) > 0 {
			return found
		}
	}
	return nil
}

func (t *functionSums) timeOf(f frames.Function) time.Duration {
	if sum := t.sums[f]; sum != nil {
		return sum.Time
	}
	return 0
}

func medianOf(times []time.Duration) time.Duration {
	slices.Sort(times)
	return times[len(times)/2]
}

func excessOver(own *functionSums, peers []*functionSums) (found []Excess) {
	var all time.Duration
	for _, f := range own.sorted() {
		median := func(of func(*functionSum) time.Duration) time.Duration {
			times := make([]time.Duration, len(peers))
			for i, peer := range peers {
				if sum := peer.sums[f.Function]; sum != nil {
					times[i] = of(sum)
				}
			}
			return medianOf(times)
		}
		e := Excess{f, median(func(sum *functionSum) time.Duration { return sum.Time })}
		if all += max(e.Over(), 0); !e.beyondChance() {
			continue
		}
		// The line that calls a function most need not be the one that calls it more than the peers do.
		sum := own.sums[f.Function]
		usual := func(key userPlace) time.Duration {
			return median(func(peer *functionSum) time.Duration { return peer.timeAt(key) })
		}
		key := sum.heaviest(func(key userPlace) time.Duration { return sum.timeAt(key) - usual(key) })
		if there := (Excess{sum.places[key].FunctionTime, usual(key)}); key != placeOf(f.Frames) && there.Over() >= e.Over()/2 {
			e = there
		}
		found = append(found, e)
	}
	slices.SortStableFunc(found, func(a, b Excess) int { return cmp.Compare(b.Over(), a.Over()) })
	return slices.DeleteFunc(found, func(e Excess) bool { return e.Over().Seconds() < threshold.LeastExcessShare*all.Seconds() })
}

// beyondChance goes by the square root, by which counts of samples vary.
func (e *Excess) beyondChance() bool {
	weight := e.Time.Seconds() / float64(max(e.Count, 1))
	return e.Over().Seconds() > threshold.ExcessDeviations*math.Sqrt(weight*(e.Time+e.Peers).Seconds())
}
