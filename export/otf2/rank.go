package otf2

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"mpitrace/export/internal/digest"
	"mpitrace/trace"
)

// rankWriter turns one rank's history into the events of its threads.
type rankWriter struct {
	*archive
	rank    *trace.Rank
	program uint32 // the region around all that a thread does
	threads map[uint16]*thread

	requests    map[requestKey]uint64 // those that have begun, with their numbers in the archive
	lastRequest uint64
}

// thread is a location whose events are being written.
type thread struct {
	*chunkedFile
	scratch fields
	// gap is missing history that is not yet written, since the thread's next call may have been entered before it.
	gap *[2]uint64
}

func ticks(d time.Duration) uint64 { return uint64(max(d, 0)) }

func (t *thread) record(at uint64, kind uint8, body fields) {
	t.scratch = t.scratch[:0].record(kind, body)
	t.event(at, t.scratch)
}

// request writes a record that ends with the number of a request.
func (t *thread) request(at uint64, kind uint8, body fields, request uint64) {
	var room [64]byte
	t.record(at, kind, append(fields(room[:0]), body...).u64(request))
}

// bare writes one of the records that are a single number, and have no length.
func (t *thread) bare(at uint64, kind uint8, number uint64) {
	t.attributed(at, kind, number, attributeSet{})
}

func (t *thread) attributed(at uint64, kind uint8, number uint64, attributes attributeSet) {
	t.scratch = attributes.appendTo(t.scratch[:0]).u8(kind).u64(number)
	t.event(at, t.scratch)
}

// writeRank leaves a rank that is absent or not selected without events: communicators still need its location.
func (a *archive) writeRank(number int32) error {
	r := &rankWriter{archive: a, rank: a.job.Job.Rank(number), threads: map[uint16]*thread{}, requests: map[requestKey]uint64{}}
	if r.rank == nil || !a.job.Source.Ranks.Has(number) {
		empty := location{rank: number}
		return a.closeLocation(empty, a.openLocation(empty))
	}
	r.program = a.regions.id(programRegion(cmp.Or(digest.Text(r.rank.Name()), "program")))
	r.threads[0] = &thread{chunkedFile: a.openLocation(location{rank: number})}
	if err := r.history(); err != nil {
		return err
	}
	for _, c := range a.job.OpenCalls(r.rank) {
		if !c.Folded || c.Stuck {
			a.open++
		}
		r.call(&c, a.encode(&c))
	}
	for _, id := range slices.Sorted(maps.Keys(r.threads)) {
		r.finish(id)
		if err := a.closeLocation(location{rank: number, thread: id}, r.threads[id].chunkedFile); err != nil {
			return err
		}
	}
	return nil
}

func (a *archive) openLocation(l location) *chunkedFile {
	return newChunkedFile(fmt.Sprintf("%s/%d.evt", a.base, l.id()), smallestChunk)
}

// closeLocation also writes the location's own definitions: there are none, but readers want the file.
func (a *archive) closeLocation(l location, events *chunkedFile) error {
	l.events, a.last = events.events, max(a.last, events.now)
	a.locations = append(a.locations, l)
	return cmp.Or(events.close(), newChunkedFile(fmt.Sprintf("%s/%d.def", a.base, l.id()), smallestChunk).close())
}

func (r *rankWriter) history() error {
	job, host := r.job, r.job.Job.Host(r.rank.Rank)
	cursor, c := job.Job.Events(r.rank.Rank), &digest.Call{ID: digest.ID{Rank: r.rank.Rank}, Exit: job.Since(r.rank.Rank, r.rank.Start)}
	spans, _ := job.Job.Spans(r.rank.Rank)
	var encoded []*encodedCall
	var held uint64
	whole := true
	for batch := cursor.Next(); batch != nil; batch = cursor.Next() {
		if gap := batch.Gap; gap != nil && (cursor.Err() != nil || !covers(spans, gap.Span)) {
			r.gap(job.Clocks.Since(host, gap.From), job.Clocks.Since(host, gap.To))
			whole = false
		}
		if batch.NewCalls {
			encoded = make([]*encodedCall, len(batch.Calls))
		}
		for _, e := range batch.Events {
			c.Call, c.Count, c.Enter, c.Exit = e.Call, e.Count, job.Clocks.Since(host, e.Enter), job.Clocks.Since(host, e.Exit)
			if held += e.Count; !job.Overlaps(c.Enter, c.Exit) {
				continue
			}
			if encoded[c.Call.Index()] == nil {
				encoded[c.Call.Index()] = r.encode(c)
			}
			if t := r.call(c, encoded[c.Call.Index()]); t.err != nil {
				return t.err
			}
		}
		if r.read += int64(len(batch.Events)); batch.NewCalls && job.Progress != nil {
			job.Progress(r.read, r.toRead)
		}
	}
	if whole && held < digest.CallsReturned(r.rank) { // the history ends before the state does
		r.gap(c.Exit, max(c.Exit, job.Clocks.Since(host, r.rank.Progress)))
	}
	return nil
}

// covers reports whether a gap lacks no call, and only brings the counts that an earlier one lacked.
func covers(spans []trace.Span, gap trace.Span) bool {
	i, _ := slices.BinarySearchFunc(spans, gap.To+1, func(s trace.Span, t trace.Time) int { return cmp.Compare(s.To, t) })
	return i < len(spans) && spans[i].From < gap.From
}

func (r *rankWriter) gap(from, to time.Duration) {
	clear(r.requests) // each may have ended in the gap, and its number been taken again
	if !r.job.Overlaps(from, to) {
		return
	}
	r.gaps++
	from, to = r.job.Clip(from, to)
	for _, t := range r.threads {
		if t.gap == nil {
			t.gap = &[2]uint64{ticks(from)}
		}
		t.gap[1] = ticks(to)
	}
}

// reach writes what a thread did before a moment at which it is outside MPI.
func (r *rankWriter) reach(id uint16, moment uint64) *thread {
	t := r.threads[id]
	if t == nil {
		t = &thread{chunkedFile: r.openLocation(location{rank: r.rank.Rank, thread: id})}
		r.threads[id] = t
	}
	if t.events == 0 {
		start := moment
		if born, _ := r.job.Life(r.rank); id == 0 {
			start = min(start, ticks(born))
		}
		r.first = min(r.first, start)
		t.bare(start, eventEnter, uint64(r.program))
	}
	if t.gap != nil {
		const on, off = 1, 2
		from, to, region := min(t.gap[0], moment), min(t.gap[1], moment), uint64(r.regions.id(gapRegion))
		t.record(from, eventMeasurement, fields{off})
		t.bare(from, eventEnter, region)
		t.bare(to, eventLeave, region)
		t.record(to, eventMeasurement, fields{on})
		t.gap = nil
	}
	return t
}

func (r *rankWriter) call(c *digest.Call, e *encodedCall) *thread {
	enter, exit, attributes := ticks(c.Enter), ticks(c.Exit), e.attributes
	if c.Folded {
		r.polls += c.Count
		attributes = attributes.with(attrFailedPolls, c.Count)
	}
	r.unplaced += e.unplaced
	t := r.reach(c.Thread, enter)
	t.attributed(enter, eventEnter, uint64(e.region), attributes)
	for i := range e.operations {
		r.begin(t, enter, &e.operations[i])
	}
	for i := range e.operations {
		r.end(t, exit, &e.operations[i])
	}
	t.bare(exit, eventLeave, uint64(e.region))
	return t
}

// finish ends thread 0 with its rank, and any other with the last that is known of it.
func (r *rankWriter) finish(id uint16) {
	t := r.threads[id]
	end := t.now
	if t.gap != nil {
		end = max(end, t.gap[1])
	}
	var attributes attributeSet
	if _, died := r.job.Life(r.rank); id == 0 {
		end = max(end, ticks(died))
		if ending := digest.Ending(r.rank); ending != "" && r.job.Overlaps(r.job.Since(r.rank.Rank, r.rank.End.At), died) {
			attributes = attributes.with(attrEnding, uint64(r.text(ending)))
		}
	}
	r.reach(id, end).attributed(end, eventLeave, uint64(r.program), attributes)
}
