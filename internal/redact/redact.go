// Package redact makes a copy of a trace that may be sent outside. classes.go says what happens to
// each field. Text stays only where it is known to be harmless, and all else gets an alias: a
// counter, which tells equal values from different ones and nothing more.
package redact

import (
	"cmp"
	"io"
	"reflect"
	"slices"

	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// Options says how far to go.
type Options struct {
	// Symbols also replaces the names of the user's functions and source files.
	Symbols bool
	// Progress is as in analyze.Options.
	Progress func(done, total int64)
}

// Counts says how many different values were replaced.
type Counts struct {
	Users, Hosts, Addresses, Names, Functions int
	OutputLines                               int // that were dropped or cut down
	Unreadable                                int // chunks that were left out
}

const damageNote = "the trace that this copy was made from is damaged, so parts of it are missing"

// write writes an unsealed copy of a trace, whose Verdicts it needs to tell which output matters.
func write(w io.Writer, t *trace.Trace, verdicts []Verdict, opts Options) (Counts, error) {
	r := newRedactor(opts)
	r.damaged = len(t.Warnings) > 0
	for i, job := range t.Jobs {
		r.deaths[job.ID] = verdicts[i].deaths()
	}
	if t.Run != nil {
		r.outputs = t.Run.Outputs
	}
	r.learn(t)
	unreadable, err := t.Rewrite(w, r)
	if err != nil {
		return Counts{}, err
	}
	return Counts{
		Users: len(r.users), Hosts: len(r.hosts), Addresses: len(r.addresses.known), Names: len(r.names),
		Functions: len(r.functions), OutputLines: r.outputLines, Unreadable: unreadable,
	}, nil
}

// redactor is the trace.Editor. Its memory grows with the different names, and not with the history.
type redactor struct {
	Options
	deaths      map[string][]report.Death // by job
	outputs     []trace.Output            // which a shared trace keeps in a file of its own
	damaged     bool
	outputLines int

	users, hosts, domains, jobs, batchJobs counter[string]
	names, numbers, functions, identities  counter[string]
	sites                                  counter[trace.SiteID]
	lids                                   counter[uint64]
	addresses                              addresses
	hostDigits                             int
	// private has, in lower case, the names to look for in other text, with their aliases.
	private map[string]string

	plans   map[reflect.Type][]step
	cache   map[classedText]string
	visited map[*trace.Signature]bool
	// inPublicModule says that the Site being changed lies in a well-known library.
	inPublicModule bool
}

func newRedactor(opts Options) *redactor {
	return &redactor{
		Options: opts, deaths: map[string][]report.Death{}, private: map[string]string{},
		plans: map[reflect.Type][]step{}, cache: map[classedText]string{}, visited: map[*trace.Signature]bool{},
	}
}

// counter numbers values from 1, as they come.
type counter[T comparable] map[T]int

func (c *counter[T]) of(value T) int {
	if *c == nil {
		*c = counter[T]{}
	}
	if (*c)[value] == 0 {
		(*c)[value] = len(*c) + 1
	}
	return (*c)[value]
}

func (r *redactor) Calls(calls []*trace.Call, checkpoint []trace.CommUse) {
	clear(r.visited)
	r.change(reflect.ValueOf(calls), nested)
	r.change(reflect.ValueOf(checkpoint), nested)
}

func (r *redactor) Record(record trace.Record) {
	clear(r.visited)
	switch record := record.(type) {
	case *trace.Run:
		record.Outputs = nil
		for _, o := range r.outputs {
			record.Outputs = append(record.Outputs, trace.Output{Job: o.Job, Text: r.output(string(o.Text), r.deaths[o.Job])})
		}
		r.change(reflect.ValueOf(record), nested)
	case *trace.Host:
		r.snapshot(record)
	default:
		r.change(reflect.ValueOf(record), nested)
	}
}

// snapshot also puts in a new order what was in that of site IDs. They are hashes of names, so their
// order alone would confirm a guess.
func (r *redactor) snapshot(h *trace.Host) {
	slices.SortStableFunc(h.Sites, func(x, y trace.Site) int { return cmp.Compare(r.sites[x.ID], r.sites[y.ID]) })
	r.change(reflect.ValueOf(h), nested)
	for _, rank := range h.Ranks {
		slices.SortStableFunc(rank.Ledger.Totals, func(x, y trace.Total) int {
			return cmp.Or(cmp.Compare(x.Func, y.Func), cmp.Compare(x.Site, y.Site))
		})
	}
	if r.damaged {
		h.Problems, r.damaged = append(h.Problems, damageNote), false
	}
}
