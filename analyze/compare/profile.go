package compare

import (
	"cmp"
	"maps"
	"math"
	"math/bits"
	"path"
	"slices"
	"time"

	"mpitrace/analyze/frames"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// profile is where the time of a run went.
type profile struct {
	rows     map[rowKey]*row
	frames   *frames.Index
	named    map[site]site // the sites that have a name, by their bare address
	traced   int           // ranks that the trace has
	lifetime float64       // seconds of all ranks, start-up included
	held     uint64        // calls that the history has
	cut      bool          // it lacks others
	faults   []string      // why some of it could not be read
}

func (p *profile) perRank(seconds float64) float64 { return seconds / float64(max(p.traced, 1)) }

type rowKey struct {
	call      string
	site      site
	sizeClass int
	startup   bool
}

var outside = rowKey{call: OutsideMPI}

// site is a place in the program without what a rebuild changes, as far as it has lines.
type site struct {
	function, file string
	position       uint64 // the line, or else the address
	text           string
}

func siteOf(s *trace.Site) site {
	switch {
	case s == nil:
		return site{text: words.Site(s)}
	case s.Line > 0:
		return site{s.Function, path.Base(s.File), uint64(s.Line), words.Site(s)}
	}
	return site{s.Function, "", s.Offset, words.Site(s)}
}

func compareSites(a, b site) int {
	return cmp.Or(cmp.Compare(a.file, b.file), cmp.Compare(a.position, b.position), cmp.Compare(a.text, b.text))
}

type sum struct{ calls, bytes, seconds float64 }

func (s sum) plus(o sum) sum { return sum{s.calls + o.calls, s.bytes + o.bytes, s.seconds + o.seconds} }

func (s sum) perCall() float64 { return s.seconds / max(s.calls, 1) }

func (s sum) meanBytes() int64 { return int64(math.Round(s.bytes / max(s.calls, 1))) }

// stages is into how many parts, in order of time, each rank's calls of a row are cut. A change that
// shows in nearly all of them is no accident of a few calls.
const stages = 8

type row struct {
	sum
	stages [stages]sum
}

// series holds one rank's calls of one row in a bounded number of buckets, whose size doubles as they fill.
type series struct {
	buckets []sum
	size    float64
}

func (s *series) add(call sum) {
	const most = 8 * stages
	if last := len(s.buckets) - 1; last >= 0 && s.buckets[last].calls < s.size {
		s.buckets[last] = s.buckets[last].plus(call)
		return
	}
	if len(s.buckets) == most {
		for i := range most / 2 {
			s.buckets[i] = s.buckets[2*i].plus(s.buckets[2*i+1])
		}
		s.buckets, s.size = s.buckets[:most/2], 2*max(s.size, 1)
	}
	s.buckets = append(s.buckets, call)
}

func (s *series) total() (total sum) {
	for _, bucket := range s.buckets {
		total = total.plus(bucket)
	}
	return total
}

func profileOf(job *trace.Job, index *frames.Index) profile {
	p := profile{rows: map[rowKey]*row{outside: {}}, frames: index, named: map[site]site{}}
	for rank := range job.Ranks {
		p.traced++
		p.addRank(job, rank)
	}
	return p
}

func (p *profile) row(key rowKey) *row {
	if p.rows[key] == nil {
		p.rows[key] = &row{}
	}
	return p.rows[key]
}

// addRank takes each site's total from the ledger, which is exact, and its split by size and stage
// from the history, which may have gaps.
func (p *profile) addRank(job *trace.Job, rank *trace.Rank) {
	history, life := p.readHistory(job, rank)
	held, exact, inCalls := map[rowKey]sum{}, map[rowKey]sum{}, 0.0
	for key, s := range history {
		key.sizeClass = 0
		held[key] = held[key].plus(s.total())
	}
	for _, total := range rank.Ledger.Totals {
		key := p.keyOf(total.Func, total.Site)
		s := sum{float64(total.Calls - min(total.Polls, total.Calls)), float64(total.Bytes), total.Time.Seconds()}
		exact[key], inCalls = exact[key].plus(s), inCalls+s.seconds
		if key.sizeClass = int(total.SizeClass); s.calls > 0 && held[p.keyOf(total.Func, total.Site)].calls == 0 {
			p.row(key).sum = p.row(key).plus(s)
		}
	}
	for key, s := range history {
		r := p.row(key)
		for i, bucket := range s.buckets {
			stage := &r.stages[i*stages/len(s.buckets)]
			*stage = stage.plus(bucket)
		}
		if key.sizeClass = 0; key != outside {
			r.sum = r.plus(scaled(s.total(), held[key], exact[key]))
		}
	}
	lifetime := time.Duration(life.To - life.From).Seconds()
	p.lifetime += lifetime
	p.rows[outside].sum = p.rows[outside].plus(sum{calls: 1, seconds: max(0, lifetime-inCalls)})
}

// scaled returns the share of exact that part is of whole.
func scaled(part, whole, exact sum) sum {
	calls := max(exact.calls/whole.calls, 1)
	if part.calls, part.bytes = part.calls*calls, part.bytes*calls; whole.seconds > 0 && exact.seconds > 0 {
		part.seconds *= exact.seconds / whole.seconds
	}
	return part
}

func (p *profile) keyOf(function calls.Func, id trace.SiteID) rowKey {
	class := function.Info().Class
	s := p.frames.Site(id).Site
	key := rowKey{call: function.String(), site: siteOf(s), startup: class == calls.Init || class == calls.Finalize}
	if s != nil && !s.Python && (s.Line > 0 || s.Function != "") {
		p.named[siteOf(&trace.Site{Module: s.Module, Offset: s.Offset})] = key.site
	}
	return key
}

// shareNames gives a bare address the name that it has in another run, whose program could be read.
func shareNames(runs []*Run) {
	named := map[site]site{}
	for _, run := range runs {
		maps.Copy(named, run.named)
	}
	for _, run := range runs {
		for _, key := range slices.SortedFunc(maps.Keys(run.rows), compareKeys) {
			bare := run.rows[key]
			name, known := named[key.site]
			if !known {
				continue
			}
			delete(run.rows, key)
			key.site = name
			r := run.row(key) // a line may have several addresses
			r.sum = r.plus(bare.sum)
			for i := range stages {
				r.stages[i] = r.stages[i].plus(bare.stages[i])
			}
		}
	}
}

// readHistory returns a rank's calls by row, with the pauses between them, and the time
// from its first call to its last.
func (p *profile) readHistory(job *trace.Job, rank *trace.Rank) (history map[rowKey]*series, life trace.Span) {
	type target struct {
		*series
		bytes float64
	}
	pauses := &series{}
	history = map[rowKey]*series{outside: pauses}
	var targets []target
	var end trace.Time
	joined, afterGap, start := false, false, rank.Start
	cursor := job.Events(rank.Rank)
	for batch := cursor.Next(); batch != nil; batch = cursor.Next() {
		if joined = joined && batch.Gap == nil; batch.NewCalls {
			targets = make([]target, len(batch.Calls))
		}
		afterGap = afterGap || batch.Gap != nil
		for _, event := range batch.Events {
			if p.held += event.Count; event.Call.Folded {
				continue
			}
			t := &targets[event.Call.Index()]
			if t.series == nil {
				key, bytes := p.keyOf(event.Call.Func, event.Call.Site), event.Call.Moved()
				if key.sizeClass = bits.Len64(uint64(bytes)); history[key] == nil {
					history[key] = &series{}
				}
				*t = target{history[key], float64(bytes)}
				if end == 0 && key.startup && !afterGap {
					start = event.Enter // Start is before mpitrace's own set-up
				}
			}
			t.add(sum{1, t.bytes, float64(event.Exit-event.Enter) / 1e9})
			if joined {
				pauses.add(sum{calls: 1, seconds: float64(max(event.Enter-end, 0)) / 1e9})
			}
			end, joined = event.Exit, true
		}
	}
	p.cut = p.cut || afterGap
	if err := cursor.Err(); err != nil {
		p.faults = append(p.faults, err.Error())
	}
	return history, trace.Span{From: start, To: max(end, rank.Progress)}
}
