package model

import (
	"cmp"
	"slices"

	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

func Those(waits []*waitfor.Wait, pick func(*waitfor.Wait) bool) []*waitfor.Wait {
	return slices.DeleteFunc(slices.Clone(waits), func(w *waitfor.Wait) bool { return !pick(w) })
}

func InFinalize(w *waitfor.Wait) bool { return IsFinalize(w.Call) }

func IsFinalize(call *trace.Signature) bool { return call.Func.Info().Class == calls.Finalize }

// MostTelling returns a thread in the commonest call, passing over MPI_Finalize if it can.
func MostTelling(waits []*waitfor.Wait) *waitfor.Wait {
	return cmp.Or(Commonest(Those(waits, func(w *waitfor.Wait) bool { return w.Call != nil && !InFinalize(w) })), Commonest(waits))
}

// NeedOf returns a thread's unmet need of a rank, or else its most telling one, or nil.
func NeedOf(w *waitfor.Wait, peer int32) *waitfor.Need {
	for need := range w.Unmet {
		if need.Peer == peer {
			return need
		}
	}
	if len(w.Needs) == 0 {
		return nil
	}
	return &w.Needs[0]
}

// GroupBy returns the items that share a key, the largest group first.
func GroupBy[T any, K comparable](items []T, key func(T) K) [][]T {
	var groups [][]T
	index := map[K]int{}
	for _, item := range items {
		k := key(item)
		i, known := index[k]
		if !known {
			i, index[k], groups = len(groups), len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], item)
	}
	slices.SortStableFunc(groups, func(a, b []T) int { return len(b) - len(a) })
	return groups
}

// LastCall returns the latest call that returned to any thread of a rank, or nil.
func LastCall(r *trace.Rank) *trace.Signature {
	var last *trace.Thread
	for i := range r.Threads {
		if t := &r.Threads[i]; t.Last != nil && (last == nil || t.Since > last.Since) {
			last = t
		}
	}
	if last == nil {
		return nil
	}
	return last.Last
}

// OperationOf returns what a thread waits for: its call, or in a wait the most telling request.
func OperationOf(w *waitfor.Wait) *trace.Signature {
	if len(w.Needs) > 0 {
		return w.Needs[0].Origin
	}
	return w.Call
}

// Commonest returns a thread in the call and at the line that most of the threads are at, or nil.
func Commonest(waits []*waitfor.Wait) *waitfor.Wait {
	type line struct {
		function calls.Func
		site     trace.SiteID
	}
	counts, firsts := map[line]int{}, map[line]*waitfor.Wait{}
	var best line
	for _, w := range waits {
		if w.Call == nil {
			continue
		}
		l := line{w.Call.Func, w.Call.Site}
		if counts[l]++; counts[l] == 1 {
			firsts[l] = w
		}
		if counts[l] > counts[best] {
			best = l
		}
	}
	return firsts[best]
}

func RanksOf(waits []*waitfor.Wait) []int32 {
	ranks := make([]int32, len(waits))
	for i, w := range waits {
		ranks[i] = w.Rank
	}
	return report.RankSet(ranks)
}

// HostsOf returns the names of the ranks' hosts, each once.
func (m *Model) HostsOf(ranks []int32) []string {
	var names []string
	seen := map[string]bool{}
	for _, rank := range ranks {
		if h := m.Job.Host(rank); h != nil && !seen[h.Name] {
			seen[h.Name] = true
			names = append(names, h.Name)
		}
	}
	return names
}

// InCalls returns the threads that are in MPI calls or poll.
func (m *Model) InCalls() []*waitfor.Wait {
	return m.Graph.Select(func(w *waitfor.Wait) bool { return w.Call != nil })
}
