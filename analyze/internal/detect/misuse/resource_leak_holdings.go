package misuse

import (
	"cmp"
	"slices"
	"time"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// openRequest is the kind of the requests that a wait would end.
const openRequest trace.HandleKind = "request"

// handleRules says how each kind of handle is given back, and where the standard does.
var handleRules = map[trace.HandleKind]struct{ freed, call, section string }{
	trace.CommHandle:       {"freed", "MPI_Comm_free", "Communicator Destructors"},
	trace.WindowHandle:     {"freed", "MPI_Win_free", "Window Destruction"},
	trace.FileHandle:       {"closed", "MPI_File_close", "Closing a File"},
	trace.PersistentHandle: {"freed", "MPI_Request_free", "Persistent Communication Requests"},
	trace.GroupHandle:      {"freed", "MPI_Group_free", "Group Destructors"},
	trace.TypeHandle:       {"freed", "MPI_Type_free", "Commit and Free"},
	trace.OpHandle:         {"freed", "MPI_Op_free", "User-Defined Reduction Operations"},
	openRequest:            {"completed", "MPI_Wait", "Communication Completion"},
}

// holding is what one rank holds of the handles that one line made.
type holding struct {
	rank *trace.Rank
	kind trace.HandleKind
	line handleLine
	call *trace.Signature
	live uint64
	// growing counts those of live that came steadily up to now, in so many steps, over span.
	growing, steps uint64
	span           time.Duration
}

// handleLine is the same for all the ways by which the program came to a line.
type handleLine struct {
	function calls.Func
	place    trace.SourceLine
	offset   uint64
}

func lineOfHandles(stack frames.Stack, function calls.Func) handleLine {
	line := handleLine{function: function}
	if lead := stack.Lead(); lead != nil {
		line.place = trace.SourceLine{Function: lead.Function, File: lead.File, Line: lead.Line}
		if lead.Line == 0 {
			line.offset = lead.Offset
		}
	}
	return line
}

// holdingsOf returns a rank's handles by line, the most first.
func holdingsOf(m *model.Model, r *trace.Rank) (all []*holding) {
	byLine := map[handleLine]*holding{}
	add := func(kind trace.HandleKind, call *trace.Signature, live uint64) *holding {
		line := lineOfHandles(m.FramesOfCall(call), call.Func)
		if byLine[line] == nil {
			byLine[line] = &holding{rank: r, kind: kind, line: line, call: call}
			all = append(all, byLine[line])
		}
		byLine[line].live += live
		return byLine[line]
	}
	now := m.Processes[r.Rank].Now
	for _, h := range r.Handles {
		if _, known := handleRules[h.Kind]; !known {
			continue
		}
		held := add(h.Kind, &trace.Signature{Func: h.Func, Site: h.Site, Peer: trace.NoPeer}, uint64(h.Live))
		if growsSteadily(h) {
			held.growing, held.steps = held.growing+uint64(h.Live), held.steps+uint64(h.Rises)
			held.span = max(held.span, time.Duration(now-h.Since))
		}
	}
	if !r.Finalized && r.RequestsAreOpen() && len(r.Requests) >= threshold.ManyHandles { // leftovers has those of a finished job
		requests := slices.DeleteFunc(slices.Clone(r.Requests), func(q trace.Request) bool { return q.Origin == nil || q.Origin.Func.Info().Has(calls.Persistent) })
		for _, group := range model.GroupBy(requests, func(q trace.Request) trace.SiteID { return q.Origin.Site }) {
			held := add(openRequest, group[0].Origin, uint64(len(group)))
			if m.Live && !m.Stalled && pileUp(group, now) {
				held.growing, held.steps, held.span = held.live, held.live, time.Duration(now-group[0].Since)
			}
		}
	}
	slices.SortStableFunc(all, mostFirst)
	return all
}

func mostFirst(a, b *holding) int { return cmp.Compare(b.live, a.live) }

// growsSteadily reports whether a count is near its peak, reached that lately, and has not slowed
// down as a cache does that fills.
func growsSteadily(h trace.Handles) bool {
	whole, late := float64(h.First.CallsAgo), float64(h.Midway.CallsAgo)
	if float64(h.Live) < 0.75*float64(h.Peak.Count) || float64(h.Peak.CallsAgo) > max(whole/4, threshold.ClosingCalls) {
		return false
	}
	lateRise := float64(h.Peak.Count) - float64(h.Midway.Count)
	return late <= threshold.ClosingCalls || lateRise*(whole-late) >= float64(h.Midway.Count)*late/2
}

// pileUp reports whether each quarter of the time since the oldest request has left its share of them.
func pileUp(requests []trace.Request, now trace.Time) bool {
	var quarters [4]int
	oldest := requests[0].Since
	for _, q := range requests {
		quarters[min(max(int(4*float64(q.Since-oldest)/float64(max(now-oldest, 1))), 0), 3)]++
	}
	return slices.Min(quarters[:]) >= len(requests)/8
}

// leaks reports whether the growth is beyond what a program is likely to need.
func (h *holding) leaks(m *model.Model) bool {
	beyond := func(least int) bool { return h.growing >= uint64(least+threshold.HandlesPerRank*m.Job.Size) }
	if !h.rank.Finalized {
		return beyond(threshold.ManyHandles) && h.steps >= threshold.LeakingSteps && h.span >= threshold.LeastGrowthTime
	}
	return beyond(threshold.LeakedHandles) && h.steps >= threshold.LeakingSteps || beyond(threshold.CountlessHandles)
}
