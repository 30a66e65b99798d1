package history

import (
	"slices"
	"sync"

	"mpitrace/trace"
)

const (
	// readAhead is how many events, over all ranks, are decoded ahead of the pass by other cores.
	readAhead = 1 << 16
	// Blocks shorter than minBlock would cost more to hand over than to decode.
	minBlock, maxBlock = 128, 8192
	decoders           = 2
	// Past maxDecoded ranks, the blocks would take too much memory.
	maxDecoded = 2048
	// maxLookahead bounds a search of the events after the head.
	maxLookahead = 1024
)

// block is consecutive events of a rank, perhaps after a gap. It is empty, and has no gap, at the end.
type block struct {
	gap    *trace.Gap
	events []trace.Event
	calls  int // more than the Index of any of their calls
}

// reader streams the events of a rank.
type reader struct {
	events []trace.Event // of the present block
	next   int           // in events
	calls  int
	later  []block // that a lookahead has read

	cursor  *trace.Cursor
	held    *trace.Batch // begins with a gap, and so begins the next block
	size    int          // of a block
	spare   []trace.Event
	wanted  chan<- *reader
	decoded chan block // nil without decoders
}

// startDecoders has blocks decoded ahead of the pass, unless there are too many ranks for that.
// The result ends it.
func startDecoders(ranks []*rank) (stop func()) {
	size := min(max(readAhead/max(len(ranks), 1), minBlock), maxBlock)
	if len(ranks) > maxDecoded {
		return func() {}
	}
	wanted := make(chan *reader, len(ranks))
	var running sync.WaitGroup
	for range decoders {
		running.Go(func() {
			for r := range wanted {
				r.decoded <- r.decode()
			}
		})
	}
	for _, r := range ranks {
		r.size, r.wanted, r.decoded = size, wanted, make(chan block, 1)
		wanted <- &r.reader
	}
	return func() {
		close(wanted)
		running.Wait()
	}
}

// decode fills the spare buffer from the cursor.
func (r *reader) decode() block {
	b := block{events: slices.Grow(r.spare[:0], r.size+minBlock)}
	for len(b.events) < r.size {
		batch := r.held
		if r.held = nil; batch == nil {
			batch = r.cursor.Next()
		}
		if batch == nil {
			break
		}
		if batch.Gap != nil {
			if b.gap != nil || len(b.events) > 0 {
				r.held = batch
				break
			}
			b.gap = batch.Gap
		}
		b.events, b.calls = append(b.events, batch.Events...), max(b.calls, len(batch.Calls))
	}
	return b
}

// read returns the block after all that were read. It overwrites the events in reuse, and without
// decoders those of the last block.
func (r *reader) read(reuse []trace.Event) block {
	if r.decoded == nil {
		if batch := r.cursor.Next(); batch != nil {
			return block{batch.Gap, batch.Events, len(batch.Calls)}
		}
		return block{}
	}
	b := <-r.decoded
	r.spare = reuse
	r.wanted <- r
	return b
}

// refill reads on, across gaps, and reports whether there are more events.
func (p *pass) refill(r *rank) bool {
	for {
		var b block
		if len(r.later) > 0 {
			b, r.later = r.later[0], r.later[1:]
		} else {
			b = r.read(r.events)
		}
		if b.gap != nil {
			p.noteGap(r, b.gap)
			p.crossGap(r, b.gap)
		}
		if r.events, r.next, r.calls = b.events, 0, b.calls; len(r.events) > 0 {
			return true
		}
		if b.gap == nil {
			p.endDrift(r, r.exit)
			r.events, r.plans, r.plan, r.head = nil, nil, nil, nil
			return false
		}
	}
}

// ahead yields the next few events after the head, as far as the next gap.
func (r *rank) ahead(yield func(*trace.Event) bool) {
	events, left := r.events[r.next:], maxLookahead
	for n := 0; r.head != nil; n++ {
		for i := range events {
			if left--; left < 0 || !yield(&events[i]) {
				return
			}
		}
		if n == len(r.later) {
			r.readLater()
		}
		if events = r.later[n].events; len(events) == 0 || r.later[n].gap != nil {
			return
		}
	}
}

func (r *rank) readLater() {
	if r.decoded != nil {
		r.later = append(r.later, r.read(nil))
		return
	}
	r.events = slices.Clone(r.events)
	r.head = &r.events[r.next-1]
	b := r.read(nil)
	b.events = slices.Clone(b.events)
	r.later = append(r.later, b)
}
