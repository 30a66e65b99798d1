package trace

import (
	"cmp"
	"slices"
	"time"
)

// Sink takes the chunks of a Recorder.
type Sink interface {
	// Stretch names the stretch of history that the next chunk will join. A stretch is kept or
	// dropped whole, so a rank's first chunk in each carries a checkpoint.
	Stretch() int
	// Append takes a chunk that holds so many calls. The bytes are reused after it returns.
	Append(chunk []byte, calls uint64)
}

// Recorder turns the calls of one rank into chunks of history and a Ledger.
// It is not safe for concurrent use, but different Recorders may run at once.
type Recorder struct {
	// Rank may change until the first Flush.
	Rank int32
	// Describe returns a communicator, or nil, and the rank's destinations in its topology. It
	// tells whom the SendSizes of a call go to; without it they are left out of Ledger.Traffic.
	Describe func(CommID) (comm *Comm, destinations []int32)

	part    PartID
	sink    Sink
	stretch int
	serial  uint32
	book    *book

	// The chunk being built.
	entries    []entry
	dictionary dictionaryWriter
	columns    columns
	events     uint32
	previous   []Time // by thread: its last Exit in the chunk
	first      Time   // the earliest Enter
	latest     Time   // the latest Exit
	unordered  bool
	afterGap   bool
	freed      []CommID
}

// entry sums the events of one Call in the chunk being built.
type entry struct {
	call  *Call
	count uint64
	time  time.Duration
	at    Time   // of the last event
	last  uint32 // place of the last event
}

// maxDictionarySize ends a chunk early when its calls are large or all different.
const maxDictionarySize = 256 << 10

// NewRecorder returns a Recorder for one rank of a part.
func NewRecorder(part PartID, rank int32, sink Sink) *Recorder {
	r := &Recorder{Rank: rank, part: part, sink: sink, dictionary: newDictionaryWriter(), first: maxTime}
	r.book = newBook(r.receivers)
	return r
}

// Add records a call that returned, or count failed polls if the call is Folded. Calls should come
// in order of exit; they are sorted within a chunk only. It is fastest when repeats share one
// Call, which must not change afterwards, nor its Signatures, nor be given to another Recorder.
func (r *Recorder) Add(call *Call, enter, exit Time, count uint64) {
	if int(call.slot) >= len(r.entries) || r.entries[call.slot].call != call {
		r.define(call)
	}
	enter = max(enter, 0)
	exit = max(exit, enter)
	if !call.Folded {
		count = 1
	}
	e := &r.entries[call.slot]
	e.count += count
	e.time += time.Duration(exit - enter)
	e.at, e.last = exit, r.events

	previous := &r.previous[call.Thread]
	r.columns.append(call, enter, exit, *previous, count)
	*previous = exit
	if exit < r.latest {
		r.unordered = true
	}
	r.first, r.latest = min(r.first, enter), max(r.latest, exit)
	if r.events++; r.events == maxChunkEvents {
		r.Flush()
	}
}

func (r *Recorder) define(call *Call) {
	if len(r.dictionary.data) > maxDictionarySize {
		r.Flush()
	}
	call.slot = int32(len(r.entries))
	r.entries = append(r.entries, entry{call: call})
	r.dictionary.call(call)
	if missing := int(call.Thread) + 1 - len(r.previous); missing > 0 {
		r.previous = append(r.previous, make([]Time, missing)...)
	}
}

// Skip counts calls that will never reach the history: count of them, which took total together,
// the last returning at the given time. A Call without a Signature is no call, and only carries
// Ops. The calls of consecutive Skips may have been made in any order.
func (r *Recorder) Skip(call *Call, count uint64, total time.Duration, at Time) {
	if count == 0 {
		return
	}
	if r.events > 0 {
		r.Flush()
	}
	r.afterGap = true
	r.book.skip(&entry{call: call, count: count, time: total, at: at})
}

// SetSynchronised says whether all the calls given to Skip precede those that are added from now
// on, which is assumed at first. While they may not, gaps come without counts and Recent is empty.
func (r *Recorder) SetSynchronised(synchronised bool) {
	if r.book.ahead != synchronised {
		return
	}
	if r.events > 0 {
		r.Flush()
	}
	r.book.ahead, r.afterGap = !synchronised, true
}

// Free marks a communicator as freed, after the calls added so far. Once enough others have been
// freed it leaves the Ledger, so call this only when no request refers to it any more.
func (r *Recorder) Free(id CommID) {
	if r.events == 0 {
		r.book.free(id)
		return
	}
	r.freed = append(r.freed, id)
}

// Refers reports whether the Ledger, as of the last Flush, mentions a communicator.
func (r *Recorder) Refers(id CommID) bool { return r.book.refers(id) }

// Collectives flushes, and returns how many collectives the rank has begun on a communicator.
func (r *Recorder) Collectives(id CommID) uint64 {
	r.Flush()
	if comm := r.book.comms[id]; comm != nil {
		return comm.collectives
	}
	return 0
}

// Ledger flushes, and returns the sums of all calls so far. The result shares nothing with the
// Recorder but Signatures, so it may be changed, or encoded while further calls are added.
func (r *Recorder) Ledger() Ledger {
	r.Flush()
	ledger := r.book.ledger()
	ledger.Chunks = r.serial
	return ledger
}

// Flush hands the calls added so far to the Sink, as one chunk.
func (r *Recorder) Flush() {
	defer r.book.forgetFreed()
	if r.events == 0 && !r.afterGap {
		return
	}
	if r.unordered {
		r.sort()
	}
	r.emit()
	r.book.add(r.entries, r.columns.slots)
	for _, id := range r.freed {
		r.book.free(id)
	}

	clear(r.entries)
	clear(r.previous)
	r.entries, r.freed = r.entries[:0], r.freed[:0]
	r.dictionary.reset()
	r.columns.reset()
	r.events, r.first, r.latest, r.unordered, r.afterGap = 0, maxTime, 0, false, false
	r.serial++
}

// sort rewrites the columns in order of exit.
func (r *Recorder) sort() {
	calls := make([]*Call, len(r.entries))
	for i, e := range r.entries {
		calls[i], e.call.slot = e.call, int32(i)
	}
	var reader columnReader
	events := make([]Event, r.events)
	if !reader.start(r.columns, calls, len(events)) || !reader.read(events) {
		return
	}
	slices.SortStableFunc(events, func(a, b Event) int { return cmp.Compare(a.Exit, b.Exit) })
	r.columns.reset()
	clear(r.previous)
	for i, e := range events {
		r.columns.append(e.Call, e.Enter, e.Exit, r.previous[e.Call.Thread], e.Count)
		r.previous[e.Call.Thread] = e.Exit
		r.entries[e.Call.slot].at, r.entries[e.Call.slot].last = e.Exit, uint32(i)
	}
}

// emit writes the chunk. The book does not hold its events yet, so it is the chunk's checkpoint.
func (r *Recorder) emit() {
	h := header{kind: kindEvents, part: r.part, rank: r.Rank, serial: r.serial, events: r.events, from: r.first, to: r.latest}
	if r.events == 0 {
		h.from, h.to = r.book.skippedAt, r.book.skippedAt
	}
	if r.afterGap {
		h.flags |= flagAfterGap
	}
	var checkpoint []byte
	stretch := r.sink.Stretch()
	if (r.afterGap || stretch != r.stretch) && !r.book.ahead && !r.book.inexact {
		if checkpoint = r.book.checkpoint(); checkpoint != nil {
			h.flags |= flagCheckpoint
		}
	}
	r.stretch = stretch

	var calls uint64
	for i := range r.entries {
		calls += r.entries[i].count
	}
	buf := scratch.Get().(*[]byte)
	defer scratch.Put(buf)
	var err error
	if *buf, err = appendChunk((*buf)[:0], h, noisyColumns, joinEvents(len(r.entries), checkpoint, r.dictionary.data, &r.columns)...); err != nil {
		r.book.lost += calls
		r.stretch = -1
		return
	}
	r.sink.Append(*buf, calls)
}

// receivers returns the ranks that the SendSizes of a call stand for, and the rank itself.
func (r *Recorder) receivers(s *Signature, neighbours bool) (Members, int32) {
	if r.Describe == nil {
		return nil, r.Rank
	}
	comm, destinations := r.Describe(s.Comm)
	switch {
	case neighbours:
		return MembersOf(destinations...), r.Rank
	case comm == nil:
		return nil, r.Rank
	}
	return comm.Peers(r.Rank), r.Rank
}
