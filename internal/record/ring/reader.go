// Package ring reads what a rank logs to shared memory, which shim/shm lays out, and turns it into
// the events and the state of a trace. A program with a wild pointer can write anything there, so
// every number is checked before it is used.
package ring

import (
	"errors"
	"sync/atomic"

	"mpitrace/shim/calls"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

var errDamaged = errors.New("its shared memory is damaged, perhaps by a stray write of the program")

// Reader follows one rank. It is not safe for concurrent use.
type Reader struct {
	*Memory
	clock    *Clock
	recorder *trace.Recorder
	err      error // once set, the rings are left alone

	threads    []*thread
	comms      commTable
	sites      siteTable
	signatures signatureTable
	patterns   patternTable
	abandoned  map[trace.Abandoned]uint64 // the keys have no count
	windows    windowTable
	skips      skipTable
	adopted    *trace.Ledger // what an earlier agent had saved, if this one took over

	bookmarks bookmarks

	drains   uint64
	events   uint64
	ready    trace.Time
	progress trace.Time
	inexact  bool

	keepsTimelines bool

	identified bool // Hello has the library's rank and size
}

// NewReader returns a Reader that adds the rank's calls to a recorder.
func NewReader(memory *Memory, clock *Clock, recorder *trace.Recorder) *Reader {
	r := &Reader{Memory: memory, clock: clock, recorder: recorder, comms: commTable{byID: map[trace.CommID]*comm{}}}
	r.sites = newSiteTable(memory.Hello.Program)
	r.progress = clock.at(memory.header.Started)
	recorder.Describe = r.comms.describe
	return r
}

// Err says why the rank's history has ended early, if it has.
func (r *Reader) Err() error { return r.err }

// Identity returns the rank and the size of its job: the library's word once MPI has started,
// and before that the launcher's.
func (r *Reader) Identity() (rank int32, size int) {
	// It is read once, so that a later stray write can't change who the rank is.
	if !r.identified && atomic.LoadUint32(&r.header.Threading) != 0 {
		r.Hello.Rank, r.Hello.Size, r.identified = int(r.header.Rank), int(r.header.Size), true
	}
	return int32(r.Hello.Rank), r.Hello.Size
}

// Drain records all that the rank has logged, and makes room for more.
func (r *Reader) Drain() {
	if r.err == nil {
		r.err = r.drain()
	}
}

func (r *Reader) drain() error {
	r.drains++
	// Whatever a call refers to was noted before the call was logged, so heads are read first.
	cut := r.clock.Now()
	if err := r.readHeads(); err != nil {
		return err
	}
	r.recorder.Rank, _ = r.Identity()
	if err := r.readNotes(); err != nil || r.adopted != nil {
		return err
	}
	if len(r.threads) == 1 {
		for t := r.threads[0]; t.next(); {
			r.record(t)
		}
	} else {
		r.mergeThreads(cut)
	}
	for _, t := range r.threads {
		if t.damaged {
			return errDamaged
		}
		t.releasePages()
	}
	if !r.holdsTails() {
		for _, t := range r.threads {
			atomic.StoreUint64(&t.shared.Tail, t.position)
		}
	}
	if len(r.comms.freed) > freedCommsKept {
		r.retireComms()
	}
	return nil
}

// readHeads starts over if a thread began meanwhile, since its calls may precede those that were found.
func (r *Reader) readHeads() error {
	for {
		if err := r.findThreads(); err != nil {
			return err
		}
		for _, t := range r.threads {
			t.head = atomic.LoadUint64(&t.shared.Head)
		}
		if r.threadCount() <= len(r.threads) {
			return nil
		}
	}
}

func (r *Reader) threadCount() int {
	return min(int(atomic.LoadUint32(&r.header.Threads)), shm.MaxThreads)
}

func (r *Reader) findThreads() error {
	for id, count := len(r.threads), r.threadCount(); id < count; id++ {
		shared, words, err := r.mapThread(id)
		if err != nil {
			return err
		}
		r.threads = append(r.threads, &thread{reader: r, id: uint16(id), shared: shared, ring: words})
	}
	return nil
}

// mergeThreads records in order of exit, because threads may take turns on one communicator. A
// call that ended after the cut waits for the next drain: an earlier one may not be logged yet.
func (r *Reader) mergeThreads(cut trace.Time) {
	var ready []*thread
	for _, t := range r.threads {
		if t.held || (t.next() && t.event.exit <= cut) {
			ready = append(ready, t)
		}
	}
	for len(ready) > 0 {
		first := 0
		for i, t := range ready {
			if t.event.exit < ready[first].event.exit {
				first = i
			}
		}
		t := ready[first]
		r.record(t)
		if !t.next() || t.event.exit > cut {
			ready = append(ready[:first], ready[first+1:]...)
		}
	}
}

func (r *Reader) record(t *thread) {
	e := &t.event
	t.held = false
	r.recorder.Add(&e.call.Call, e.enter, e.exit, e.count)
	r.events++
	t.extendTimeline(e)
	if r.ready == 0 && e.call.Func.Info().Class == calls.Init {
		r.ready = e.exit
	}
	if e.call.progresses {
		r.progress = max(r.progress, e.exit)
	}
	if !e.call.Folded {
		t.last, t.lastExit = e.call.Signature, e.exit
	}
}

// caughtUp reports whether nothing has been logged since the last drain.
func (r *Reader) caughtUp() bool {
	for _, t := range r.threads {
		if t.held || atomic.LoadUint64(&t.shared.Head) != t.head {
			return false
		}
	}
	return true
}
