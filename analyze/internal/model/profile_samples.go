package model

import (
	"slices"
	"sort"
	"time"

	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// Spent is a rank's time in samples that are alike.
type Spent struct {
	trace.Doing
	Stack []trace.SiteID // innermost first, and shared
	Time  time.Duration
	Count uint64
}

// Samples returns a rank's samples of the whole run, from the state.
func (m *Model) Samples(rank int32) []Spent {
	p := m.Processes[rank]
	if p.Rank == nil {
		return nil
	}
	spent := make([]Spent, len(p.Samples))
	for i, sum := range p.Samples {
		spent[i] = Spent{sum.Doing, p.Host.Profile.Stacks.Sites(sum.Stack), sum.Time, sum.Count}
	}
	return spent
}

// SamplesIn returns the samples that the history holds of ranks within spans, which are on the
// clock of each rank's host, in order and apart. It reads each host's logs once.
func (m *Model) SamplesIn(spans map[int32][]trace.Span) map[int32][]Spent {
	reach := map[*trace.Host]trace.Span{}
	for rank, list := range spans {
		if h := m.Job.Host(rank); h != nil && len(list) > 0 {
			all := trace.Span{From: list[0].From, To: list[len(list)-1].To}
			if known, ok := reach[h]; ok {
				all = trace.Span{From: min(all.From, known.From), To: max(all.To, known.To)}
			}
			reach[h] = all
		}
	}
	spent := map[int32][]Spent{}
	for h, all := range reach {
		for log, err := range h.SampleLogs(all) {
			if err == nil { // a damaged log is like one that was dropped
				addSamples(spent, log, spans)
			}
		}
	}
	return spent
}

func addSamples(spent map[int32][]Spent, log *trace.SampleLog, spans map[int32][]trace.Span) {
	type alike struct {
		rank int32
		trace.Doing
		stack *trace.SiteID
	}
	index := map[alike]int{}
	for s := range log.Samples {
		list := spans[s.Rank]
		if i := sort.Search(len(list), func(i int) bool { return list[i].To >= s.At }); i == len(list) || list[i].From >= s.At {
			continue
		}
		key := alike{rank: s.Rank, Doing: s.Doing}
		if len(s.Stack) > 0 {
			key.stack = &s.Stack[0]
		}
		i, known := index[key]
		if !known {
			i = len(spent[s.Rank])
			index[key], spent[s.Rank] = i, append(spent[s.Rank], Spent{Doing: s.Doing, Stack: s.Stack})
		}
		spent[s.Rank][i].Time += s.Weight
		spent[s.Rank][i].Count++
	}
}

// StretchesBefore returns the spans that a rank spent between a call and its next one, where that is
// of a function and on the line of a site. A run of such polls is part of its span.
func (m *Model) StretchesBefore(rank int32, function calls.Func, site trace.SiteID) (spans []trace.Span) {
	line, left := m.Line(site), map[uint16]trace.Time{}
	var fits []bool
	cursor := m.Job.Events(rank)
	for batch := cursor.Next(); batch != nil; batch = cursor.Next() {
		if batch.Gap != nil {
			clear(left)
		}
		if batch.NewCalls {
			fits = fits[:0]
			for _, call := range batch.Calls {
				fits = append(fits, call.Func == function && m.Line(call.Site) == line)
			}
		}
		for _, e := range batch.Events {
			if from := left[e.Call.Thread]; fits[e.Call.Index()] && from != 0 {
				if n := len(spans); n > 0 {
					from = max(from, spans[n-1].To)
				}
				to := e.Enter
				if e.Call.Folded {
					to = e.Exit
				}
				spans = append(spans, trace.Span{From: from, To: max(from, to)})
			}
			left[e.Call.Thread] = e.Exit
		}
	}
	return spans
}

// MainThread drops the samples of other threads from a list.
func MainThread(spent []Spent) []Spent {
	return slices.DeleteFunc(spent, func(s Spent) bool { return s.Worker })
}
