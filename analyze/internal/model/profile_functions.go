package model

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// FunctionTime is the time outside MPI in which a function was the innermost.
type FunctionTime struct {
	frames.Function
	// Frames is its costliest stack through the user's line that has most of its time.
	Frames       frames.Stack
	Time, OffCPU time.Duration
	Count        uint64
}

// Site returns that line, or without one the function's own.
func (f *FunctionTime) Site() report.Site { return f.Frames.Lead().Value() }

// Statement reads "smooth (grid.c:40)", or for a library's "dgemm_ in OpenBLAS, from solve (app.c:7)".
func (f *FunctionTime) Statement() report.Statement {
	user := f.Frames.User()
	if user != nil && user.Function == f.Name && user.Line > 0 {
		return report.Say("%s", user.Value())
	}
	name := f.String()
	if user == nil || user.Line == 0 && (user.Function == "" || user.Function == f.Name) {
		return report.Say("%s", name)
	}
	if f.Library == "" && f.Frames[0] == user {
		return report.Say("%s, at %s", name, user.Value())
	}
	return report.Say("%s, from %s", name, user.Value())
}

// functionSums adds up samples by function.
type functionSums struct {
	index *frames.Index
	sums  map[frames.Function]*functionSum
}

type functionSum struct {
	FunctionTime
	lines map[trace.LineKey]*lineSum
}

type lineSum struct {
	time, costliest time.Duration
	frames          frames.Stack
}

func (t *functionSums) add(spent []Spent) {
	for _, s := range spent {
		if !s.Works() {
			continue
		}
		function, stack := t.index.Running(s.Stack)
		if function.Name = cmp.Or(function.Name, s.Syscall); function.Name == "" {
			continue
		}
		sum := t.sums[function]
		if sum == nil {
			sum = &functionSum{FunctionTime{Function: function}, map[trace.LineKey]*lineSum{}}
			t.sums[function] = sum
		}
		sum.Time, sum.Count = sum.Time+s.Time, sum.Count+s.Count
		if s.State == trace.OffCPU {
			sum.OffCPU += s.Time
		}
		key := stack.Lead().Key()
		line := cmp.Or(sum.lines[key], &lineSum{})
		if sum.lines[key], line.time = line, line.time+s.Time; s.Time >= line.costliest {
			line.costliest, line.frames = s.Time, stack
		}
	}
}

func (t *functionSums) sorted() []FunctionTime {
	list := make([]FunctionTime, 0, len(t.sums))
	for _, sum := range t.sums {
		sum.Frames = slices.MaxFunc(slices.Collect(maps.Values(sum.lines)), func(a, b *lineSum) int {
			return cmp.Or(cmp.Compare(a.time, b.time), cmp.Compare(b.frames.Lead().Value().String(), a.frames.Lead().Value().String()))
		}).frames
		list = append(list, sum.FunctionTime)
	}
	slices.SortFunc(list, func(a, b FunctionTime) int {
		return cmp.Or(cmp.Compare(b.Time, a.Time), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Library, b.Library), cmp.Compare(a.File, b.File))
	})
	return list
}

func (m *Model) newFunctionSums() *functionSums {
	return &functionSums{m.Frames, map[frames.Function]*functionSum{}}
}

// FunctionsOf returns the functions that samples show at work, the costliest first.
func (m *Model) FunctionsOf(spent []Spent) []FunctionTime {
	sums := m.newFunctionSums()
	sums.add(spent)
	return sums.sorted()
}

// FunctionsIn returns the functions that a rank's main thread ran within a span of its host's time.
func (m *Model) FunctionsIn(rank int32, span trace.Span) []FunctionTime {
	return m.FunctionsOf(MainThread(m.SamplesIn(map[int32][]trace.Span{rank: {span}})[rank]))
}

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
	return m.excess(rank, m.somePeers(rank, peers), m.Samples)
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
	spent := m.SamplesIn(spans)
	return m.excess(rank, peers, func(r int32) []Spent { return spent[r] })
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

func (m *Model) excess(rank int32, peers []int32, samples func(int32) []Spent) (found []Excess) {
	if len(peers) == 0 {
		return nil
	}
	ofPeers := make([]*functionSums, len(peers))
	for i, peer := range peers {
		ofPeers[i] = m.newFunctionSums()
		ofPeers[i].add(MainThread(samples(peer)))
	}
	var all time.Duration
	for _, f := range m.FunctionsOf(MainThread(samples(rank))) {
		times := make([]time.Duration, len(peers))
		for i, sums := range ofPeers {
			if sum := sums.sums[f.Function]; sum != nil {
				times[i] = sum.Time
			}
		}
		slices.Sort(times)
		e := Excess{f, times[len(times)/2]}
		all += max(e.Over(), 0)
		// Counts of samples vary by their square root.
		weight := f.Time.Seconds() / float64(max(f.Count, 1))
		if e.Over().Seconds() > threshold.ExcessDeviations*math.Sqrt(weight*(e.Time+e.Peers).Seconds()) {
			found = append(found, e)
		}
	}
	slices.SortStableFunc(found, func(a, b Excess) int { return cmp.Compare(b.Over(), a.Over()) })
	return slices.DeleteFunc(found, func(e Excess) bool { return e.Over().Seconds() < threshold.LeastExcessShare*all.Seconds() })
}
