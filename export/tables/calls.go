package tables

import (
	"time"

	"mpitrace/analyze"
	"mpitrace/export/internal/digest"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

type call struct {
	digest.Call
	*arguments
	host          string
	time, waiting time.Duration
	waitedFor     int32
	afterGap      bool
}

var calls = define("calls", true, []field[call]{
	{"rank", Integer, func(c *call) cell { return integer(c.Rank) }},
	{"seq", Integer, func(c *call) cell { return integer(c.ID.Index) }},
	{"thread", Integer, func(c *call) cell { return integer(c.Thread) }},
	{"host", Text, func(c *call) cell { return text(c.host) }},
	{"call", Text, func(c *call) cell { return text(c.Func.String()) }},
	{"site", Text, func(c *call) cell { return text(c.site) }},
	{"start_ns", Integer, func(c *call) cell { return integer(c.Enter) }},
	{"end_ns", Integer, func(c *call) cell { return integer(c.Exit) }},
	{"calls", Integer, func(c *call) cell { return integer(c.Count) }},
	{"time_ns", Integer, func(c *call) cell { return integer(c.time) }},
	{"waiting_ns", Integer, func(c *call) cell { return integer(c.waiting).when(!c.Open) }},
	{"waited_for", Integer, func(c *call) cell { return integer(c.waitedFor).when(c.waiting > 0 && c.waitedFor >= 0) }},
	{"bytes", Integer, func(c *call) cell { return integer(c.moved) }},
	{"peer", Integer, func(c *call) cell { return c.peer }},
	{"root", Integer, func(c *call) cell { return c.root }},
	{"tag", Integer, func(c *call) cell { return c.tag }},
	{"communicator", Text, func(c *call) cell { return c.communicator }},
	{"op", Text, func(c *call) cell { return c.op }},
	{"error_code", Integer, func(c *call) cell { return integer(c.Result).when(c.Result != 0) }},
	{"failed_polls", Boolean, func(c *call) cell { return boolean(c.Folded) }},
	{"returned", Boolean, func(c *call) cell { return boolean(!c.Open) }},
	{"after_gap", Boolean, func(c *call) cell { return boolean(c.afterGap) }},
})

// arguments has what the events of one trace.Call share.
type arguments struct {
	site                              string
	moved                             int64
	peer, root, tag, communicator, op cell
}

func argumentsOf(job *digest.Job, c *trace.Call) *arguments {
	a := &arguments{site: job.SiteName(c.Site), moved: c.Moved()}
	numbers := map[string]*cell{"peer": &a.peer, "root": &a.root, "tag": &a.tag}
	names := map[string]*cell{"communicator": &a.communicator, "op": &a.op}
	for _, fact := range job.Arguments(c) {
		// Constants such as MPI_ANY_SOURCE are text, and so leave their column null.
		if n, ok := fact.Value.(int64); ok && numbers[fact.Name] != nil {
			*numbers[fact.Name] = integer(n)
		} else if name, ok := fact.Value.(string); ok && names[fact.Name] != nil {
			*names[fact.Name] = text(name)
		}
	}
	return a
}

// memo remembers a bounded number of a function's results.
func memo[K comparable, V any](compute func(K) V) func(K) V {
	const most = 1 << 16
	known := make(map[K]V)
	return func(key K) V {
		value, ok := known[key]
		if !ok {
			if len(known) == most {
				clear(known)
			}
			value = compute(key)
			known[key] = value
		}
		return value
	}
}

// history makes the rows of one walk through a job.
type history struct {
	*Writer
	job       *digest.Job
	arguments func(*trace.Call) *arguments
	site      func(trace.SiteID) string
	comm      func(trace.CommID) string
	host      func(int32) string

	call      call
	message   message
	unmatched uint64
}

func (w *Writer) addHistory(job *digest.Job) (notices []string) {
	wantsCalls, wantsMessages, wantsTotals := w.wants(&calls.Table), w.wants(&messages.Table), w.wants(&totals.Table)
	if !wantsCalls && !wantsMessages && !wantsTotals {
		return nil
	}
	h := &history{
		Writer: w, job: job, site: memo(job.SiteName), comm: memo(job.CommName), host: memo(job.HostName),
		arguments: memo(func(c *trace.Call) *arguments { return argumentsOf(job, c) }),
	}
	sums := job.Totals(false)
	w.err = job.Walk(func(step *analyze.Step) error {
		if wantsCalls && job.Source.Ranks.Has(step.Rank) {
			h.addCall(step)
		}
		if wantsMessages {
			h.addMessages(step)
		}
		if wantsTotals {
			sums.Add(step)
		}
		return w.err
	})
	for _, r := range job.Ranks {
		h.addOpenCalls(r)
	}
	h.addTotals(sums)
	if h.unmatched > 0 {
		notices = append(notices, "the send of "+words.Count(h.unmatched, "message")+" was not found in the history, so its columns are null")
	}
	return notices
}

func (h *history) addCall(step *analyze.Step) {
	e := step.Event
	h.call = call{
		Call:      digest.Call{Call: e.Call, ID: digest.ID{Rank: step.Rank, Index: step.Index}, Enter: step.Enter, Exit: step.Exit, Count: e.Count},
		arguments: h.arguments(e.Call), host: h.host(step.Rank), waiting: step.Waiting, waitedFor: digest.CauseOf(step), afterGap: step.AfterGap,
	}
	h.call.time = timeInMPI(&h.call.Call)
	for _, s := range step.Suspensions {
		h.call.time -= time.Duration(s.To - s.From)
	}
	calls.add(h.Writer, &h.call)
}

func (h *history) addOpenCalls(r *trace.Rank) {
	for _, c := range h.job.OpenCalls(r) {
		calls.add(h.Writer, &call{Call: c, arguments: argumentsOf(h.job, c.Call), host: h.host(r.Rank), time: timeInMPI(&c)})
	}
}

// timeInMPI is that of the whole call, even where the selection has only a part.
func timeInMPI(c *digest.Call) time.Duration {
	if c.Folded {
		return 0
	}
	return c.Exit - c.Enter
}
