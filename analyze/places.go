package analyze

import (
	"cmp"
	"slices"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// placeKey is what the threads of one Place have in common.
type placeKey struct {
	activity         report.Activity
	function         calls.Func
	site, user, path string
	how              string
	culprit          bool
}

// places groups threads into the Places of a report.
type places struct {
	m        *model.Model
	culprits []int32
	index    map[placeKey]int
	list     []report.Place
	samples  []*trace.Signature // by place: an operation of it
	varied   []bool             // by place: its operations differ in their arguments
	uneven   map[int]bool       // by place: also in their sizes
}

// addPlaces draws the wait-for graph small enough to read, with a node for each line and not each rank.
func addPlaces(m *model.Model, r *report.Report) {
	r.Places, r.Waits = []report.Place{}, []report.Wait{}
	if r.Outcome == report.Completed {
		return
	}
	p := places{m: m, index: map[placeKey]int{}, uneven: map[int]bool{}}
	if len(r.Findings) > 0 && r.Findings[0].Severity == report.Error || r.Stalled && len(r.Findings) > 0 {
		p.culprits = r.Findings[0].Culprits
	}
	ofWait, ofRank := make([]int, len(m.Graph.Waits)), make([]int, len(m.Processes))
	for i := range m.Graph.Waits {
		ofWait[i] = p.addWait(&m.Graph.Waits[i])
	}
	for rank := range int32(len(m.Processes)) {
		ofRank[rank] = p.addEnded(rank)
	}
	for i := range p.list {
		p.describe(i)
	}
	order := make([]int, len(p.list))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return len(p.list[b].Ranks) - len(p.list[a].Ranks) })
	moved := make([]int, len(order))
	for to, from := range order {
		moved[from] = to
		r.Places = append(r.Places, p.list[from])
	}
	for _, edge := range m.Graph.Condense(ofWait, ofRank) {
		r.Waits = append(r.Waits, report.Wait{From: moved[edge[0]], To: moved[edge[1]]})
	}
	slices.SortFunc(r.Waits, func(a, b report.Wait) int { return cmp.Or(a.From-b.From, a.To-b.To) })
}

// at completes a key with where a thread is. Addresses within one line read alike.
func (key placeKey) at(site *frames.Frame, stack frames.Stack) placeKey {
	if site != nil {
		key.site = site.String()
	}
	if user := stack.User(); user != nil {
		key.user = user.String()
	}
	if path := stack.Path(key.function); len(path.Via) > 0 {
		key.path = path.String()
	}
	return key
}

func (p *places) add(key placeKey, rank int32, seconds float64, operation *trace.Signature) int {
	_, key.culprit = slices.BinarySearch(p.culprits, rank)
	i, ok := p.index[key]
	if !ok {
		i, p.index[key] = len(p.list), len(p.list)
		place := report.Place{Activity: key.activity, Detail: key.how, Site: key.site, UserSite: key.user, Path: key.path, Seconds: seconds, Culprit: key.culprit}
		if operation != nil {
			place.Call = key.function.String()
		}
		p.list, p.samples, p.varied = append(p.list, place), append(p.samples, operation), append(p.varied, false)
	}
	place := &p.list[i]
	if n := len(place.Ranks); n == 0 || place.Ranks[n-1] != rank {
		place.Ranks = append(place.Ranks, rank)
	}
	place.Seconds = min(place.Seconds, seconds)
	if s := p.samples[i]; operation != nil {
		place.Bytes = max(place.Bytes, operation.Bytes)
		if s.Bytes != operation.Bytes {
			p.uneven[i] = true
		}
		p.varied[i] = p.varied[i] || s.Func != operation.Func || s.Comm != operation.Comm || s.Peer != operation.Peer ||
			s.Tag != operation.Tag || s.Bytes != operation.Bytes || s.RecvPeer != operation.RecvPeer || s.Op != operation.Op
	}
	return i
}

// addWait returns -1 for a thread that is not worth showing.
func (p *places) addWait(w *waitfor.Wait) int {
	stack := p.m.FramesOf(w)
	if w.Call != nil {
		key := placeKey{activity: report.InCall, function: w.Call.Func}
		if w.Polls {
			key.activity = report.Polling
		}
		caller := p.m.Frames.OfSite(w.Call.Site)
		if len(caller) == 0 {
			caller = stack
		}
		return p.add(key.at(caller.Innermost(), stack), w.Rank, w.For.Seconds(), model.OperationOf(w))
	}
	if p.m.IsHelperThread(w) {
		return -1
	}
	key := placeKey{activity: report.Outside, how: p.m.ActivityOf(w).What}
	if own := stack.Own(); own != nil {
		key = key.at(own, stack)
	}
	return p.add(key, w.Rank, w.For.Seconds(), nil)
}

// addEnded returns -1 for a rank that has threads, or is missing.
func (p *places) addEnded(rank int32) int {
	switch r := p.m.Processes[rank]; {
	case r.Gone:
		return p.add(placeKey{activity: report.Ended, how: model.Ending(r.Rank).String()}, rank, 0, nil)
	case r.Rank != nil && r.Finalized && p.m.Graph.Finished(rank):
		return p.add(placeKey{activity: report.Ended, how: "finalized"}, rank, 0, nil)
	}
	return -1
}

func (p *places) describe(i int) {
	place, operation := &p.list[i], p.samples[i]
	if operation == nil {
		return
	}
	place.Detail = p.m.Arguments(operation).String()
	if p.varied[i] {
		place.Detail = ""
		if p.uneven[i] {
			place.Detail = "up to " + words.Size(place.Bytes)
		} else if place.Bytes > 0 {
			place.Detail = words.Size(place.Bytes) + " each"
		}
	}
	if name := operation.Func.String(); name != place.Call && place.Detail != "" && !p.varied[i] {
		place.Detail = name + ", " + place.Detail
	}
}
