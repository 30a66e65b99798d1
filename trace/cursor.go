package trace

import (
	"slices"
)

// Batch is a few consecutive events of one rank.
type Batch struct {
	// Gap is nil unless history is missing just before Events.
	Gap *Gap
	// Calls has the Call of every event, at its Index. Consecutive batches mostly share the list, and
	// NewCalls says that this one does not. Calls stay valid, and must not be changed.
	Calls    []*Call
	NewCalls bool
	// Events is in order of Exit, and is overwritten by the next batch. It is empty when the
	// history ends in a gap, or a gap follows another.
	Events []Event
}

// Gap is a place where a rank's history lacks calls: they overflowed, were dropped to bound the
// size, or lie in a damaged part of the file.
type Gap struct {
	Span
	// Synchronised says that Counts is known. If it is not, a later Gap may bring the counts, even
	// though no more calls are missing.
	Synchronised bool
	// Counts is Ledger.Comms as it was at the end of the gap, with only the numbers of collectives
	// and messages.
	Counts []CommUse
}

// Span is a stretch of one host's time.
type Span struct {
	From Time `json:"from"`
	To   Time `json:"to"`
}

// batchSize keeps a Cursor small, since an analysis has one for each rank.
const batchSize = 128

// Cursor streams the history of one rank. Different cursors may be used at once.
type Cursor struct {
	history   history
	valid     validator
	next      int  // index of the next chunk
	reached   Time // the end of what has been read
	broken    bool // the last chunk could not be read to its end
	uncounted bool // the last gap came without counts
	err       error

	payload []byte
	reader  columnReader
	left    int  // events of the chunk
	latest  Time // the last Exit read from it
	batch   Batch
}

// history is the chunks of one rank, in order.
type history struct {
	chunks []chunk
	span   Span // of the rank's calls, held or not
	cut    bool // chunks are missing at the end
}

// follows reports whether no call is missing before chunk i.
func (h *history) follows(i int) bool {
	c := &h.chunks[i]
	if c.flags&flagAfterGap != 0 {
		return false
	}
	if i == 0 {
		return c.serial == 0
	}
	return c.serial == h.chunks[i-1].serial+1
}

// Next returns the next batch, which is valid until the following call, or nil at the end.
func (c *Cursor) Next() *Batch {
	b := &c.batch
	b.Gap, b.NewCalls = nil, false
	for {
		if c.left == 0 && b.Gap == nil && !c.advance() {
			return c.end()
		}
		n := min(c.left, batchSize)
		b.Events = slices.Grow(b.Events[:0], n)[:n]
		c.left -= n
		if !c.reader.read(b.Events) || !c.inOrder(b.Events) {
			c.fail(errMalformed)
			b.Events = b.Events[:0]
		}
		if len(b.Events) > 0 || b.Gap != nil {
			return b
		}
	}
}

func (c *Cursor) inOrder(events []Event) bool {
	for i := range events {
		if events[i].Exit < c.latest {
			return false
		}
		c.latest = events[i].Exit
	}
	c.reached = max(c.reached, c.latest)
	return true
}

// end returns the gap that the history ends in, once, and then nil.
func (c *Cursor) end() *Batch {
	cut := c.history.cut || c.broken
	*c = Cursor{err: c.err, batch: Batch{Gap: &Gap{Span: Span{c.reached, max(c.reached, c.history.span.To)}}}}
	if !cut {
		return nil
	}
	return &c.batch
}

// Err returns the first fault that made the cursor pass over a chunk, as a Gap. Damage to the file
// is not one: that is found on opening, and is among the Warnings.
func (c *Cursor) Err() error { return c.err }

func (c *Cursor) fail(err error) {
	if c.err == nil {
		c.err = c.history.chunks[c.next-1].unreadable(err)
	}
	c.left, c.broken = 0, true
}

// advance loads the next readable chunk.
func (c *Cursor) advance() bool {
	for c.next < len(c.history.chunks) {
		c.next++
		err := c.load(c.next - 1)
		if err == nil {
			return true
		}
		c.fail(err)
	}
	return false
}

func (c *Cursor) load(i int) error {
	chunk := &c.history.chunks[i]
	var err error
	if c.payload, err = chunk.read(c.payload); err != nil {
		return err
	}
	content, err := chunk.splitEvents(c.payload)
	if err != nil || !c.reader.start(content.columns, content.calls, int(chunk.events)) {
		return errMalformed
	}
	c.valid.calls(content.calls, content.signatures)
	if c.broken || !c.history.follows(i) || c.uncounted && chunk.flags&flagCheckpoint != 0 {
		c.batch.Gap = c.gapBefore(chunk, content.checkpoint)
		c.broken, c.uncounted = false, !c.batch.Gap.Synchronised
	}
	c.batch.Calls, c.batch.NewCalls = content.calls, true
	c.left, c.latest = int(chunk.events), 0
	return nil
}

func (c *Cursor) gapBefore(chunk *chunk, checkpoint []byte) *Gap {
	gap := &Gap{Span: Span{c.reached, max(c.reached, chunk.from)}}
	c.reached = gap.To
	if chunk.flags&flagCheckpoint == 0 {
		return gap
	}
	r := chunk.reader(checkpoint)
	if counts := r.commUses(); !r.failed {
		c.valid.calls(nil, r.signatures)
		c.valid.commUses(counts)
		gap.Counts, gap.Synchronised = counts, true
	}
	return gap
}
