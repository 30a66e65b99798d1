package tables

import (
	"cmp"
	"maps"
	"slices"

	"mpitrace/export/internal/digest"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

type total struct {
	*history
	digest.Key
	*digest.Total
}

var totals = define("totals", true, []field[total]{
	{"rank", Integer, func(t *total) cell { return integer(t.Rank) }},
	{"host", Text, func(t *total) cell { return text(t.host(t.Rank)) }},
	{"call", Text, func(t *total) cell { return text(t.Func.String()).when(t.Func != 0) }},
	{"site", Text, func(t *total) cell { return text(t.site(t.Site)) }},
	{"communicator", Text, func(t *total) cell { return text(t.comm(t.Comm)) }},
	{"part", Text, func(t *total) cell { return text(partNames[t.Part]) }},
	{"calls", Integer, func(t *total) cell { return integer(t.Calls) }},
	{"bytes", Integer, func(t *total) cell { return integer(t.Bytes) }},
	{"time_ns", Integer, func(t *total) cell { return integer(t.Time) }},
	{"waiting_ns", Integer, func(t *total) cell { return integer(t.Waiting) }},
	{"caused_waiting_ns", Integer, func(t *total) cell { return integer(t.Caused) }},
})

var partNames = [...]string{digest.Returned: "returned", digest.Open: "open", digest.Before: "before"}

func (h *history) addTotals(sums *digest.Totals) {
	for _, key := range slices.SortedFunc(maps.Keys(sums.Sums), func(a, b digest.Key) int {
		return cmp.Or(cmp.Compare(a.Rank, b.Rank), cmp.Compare(a.Func, b.Func), cmp.Compare(a.Site, b.Site), cmp.Compare(a.Comm, b.Comm), cmp.Compare(a.Part, b.Part))
	}) {
		totals.add(h.Writer, &total{h, key, sums.Sums[key]})
	}
}

type gap struct {
	rank int32
	digest.Hole
}

var gaps = define("gaps", true, []field[gap]{
	{"rank", Integer, func(g *gap) cell { return integer(g.rank) }},
	{"calls", Integer, func(g *gap) cell { return integer(g.Calls) }},
	{"start_ns", Integer, func(g *gap) cell { return integer(g.Spans[0][0]) }},
	{"end_ns", Integer, func(g *gap) cell { return integer(g.Spans[len(g.Spans)-1][1]) }},
})

type gapVisitor struct{ *Writer }

func (gapVisitor) Call(*digest.Call) {}

func (v gapVisitor) EndRank(r *trace.Rank, hole digest.Hole) {
	if len(hole.Spans) > 0 {
		gaps.add(v.Writer, &gap{r.Rank, hole})
	}
}

func (w *Writer) addGaps(job *digest.Job) (notices []string) {
	if tally := job.Replay(nil, gapVisitor{w}); tally.Unheld > 0 {
		return []string{"the trace's history lacks " + words.Count(tally.Unheld, "call") + "; the table gaps says where"}
	}
	return nil
}
