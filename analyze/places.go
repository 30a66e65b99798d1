package analyze

import (
	"cmp"
	"slices"
	"strings"

	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// placeKey is what the threads of one Place have in common.
type placeKey struct {
	activity Activity
	function calls.Func
	site     trace.SiteID
	how      string
	culprit  bool
}

// places groups threads into the Places of a report.
type places struct {
	m        *model
	culprits []int32
	index    map[placeKey]int
	lines    map[trace.Site]trace.SiteID
	list     []Place
	samples  []*trace.Signature // by place: an operation of it
	varied   []bool             // by place: its operations differ in their arguments
	uneven   map[int]bool       // by place: also in their sizes
}

// addPlaces draws the wait-for graph small enough to read, with a node for each line and not each rank.
func (m *model) addPlaces() {
	m.report.Places, m.report.Waits = []Place{}, []Wait{}
	if m.report.Outcome == Completed {
		return
	}
	p := places{m: m, index: map[placeKey]int{}, lines: map[trace.Site]trace.SiteID{}, uneven: map[int]bool{}}
	if len(m.report.Findings) > 0 && m.report.Findings[0].Severity == Error || m.report.Stalled && len(m.report.Findings) > 0 {
		p.culprits = m.report.Findings[0].Culprits
	}
	ofWait, ofRank := make([]int, len(m.graph.Waits)), make([]int, len(m.processes))
	for i := range m.graph.Waits {
		ofWait[i] = p.addWait(&m.graph.Waits[i])
	}
	for rank := range int32(len(m.processes)) {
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
		m.report.Places = append(m.report.Places, p.list[from])
	}
	for _, edge := range m.graph.Condense(ofWait, ofRank) {
		m.report.Waits = append(m.report.Waits, Wait{From: moved[edge[0]], To: moved[edge[1]]})
	}
	slices.SortFunc(m.report.Waits, func(a, b Wait) int { return cmp.Or(a.From-b.From, a.To-b.To) })
}

// sameLine returns one site for all that read alike, as do the addresses within a line.
func (p *places) sameLine(id trace.SiteID) trace.SiteID {
	site := p.m.job.Site(id)
	if site == nil || site.Line == 0 {
		return id
	}
	line := trace.Site{Function: site.Function, File: site.File, Line: site.Line}
	p.lines[line] = cmp.Or(p.lines[line], id)
	return p.lines[line]
}

func (p *places) add(key placeKey, rank int32, seconds float64, operation *trace.Signature) int {
	key.site = p.sameLine(key.site)
	_, key.culprit = slices.BinarySearch(p.culprits, rank)
	i, ok := p.index[key]
	if !ok {
		i, p.index[key] = len(p.list), len(p.list)
		place := Place{Activity: key.activity, Detail: key.how, Seconds: seconds, Culprit: key.culprit}
		if operation != nil {
			place.Call = key.function.String()
		}
		if p.m.job.Site(key.site) != nil {
			place.Site = p.m.site(key.site)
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
	switch {
	case w.Call != nil && w.Polls:
		return p.add(placeKey{activity: Polling, function: w.Call.Func, site: w.Call.Site}, w.Rank, w.For.Seconds(), operationOf(w))
	case w.Call != nil:
		return p.add(placeKey{activity: InCall, function: w.Call.Func, site: w.Call.Site}, w.Rank, w.For.Seconds(), operationOf(w))
	case p.m.bystander(w):
		return -1
	}
	doing := p.m.doing(w)
	return p.add(placeKey{activity: Outside, how: doing.what, site: doing.site}, w.Rank, w.For.Seconds(), nil)
}

// addEnded returns -1 for a rank that has threads, or is missing.
func (p *places) addEnded(rank int32) int {
	switch r := p.m.processes[rank]; {
	case r.Gone:
		return p.add(placeKey{activity: Ended, how: strings.TrimPrefix(howEnded(r.Rank, 1), "was ")}, rank, 0, nil)
	case r.Rank != nil && r.Finalized && p.m.graph.Finished(rank):
		return p.add(placeKey{activity: Ended, how: "finalized"}, rank, 0, nil)
	}
	return -1
}

func (p *places) describe(i int) {
	place, operation := &p.list[i], p.samples[i]
	if operation == nil {
		return
	}
	place.Detail = p.m.arguments(operation)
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
