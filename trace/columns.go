package trace

import "encoding/binary"

// columns holds the events of a chunk, field by field.
type columns struct {
	slots     []byte // varints: places in the dictionary
	pauses    planes // from the thread's previous Exit, or from zero, to Enter
	durations planes
	counts    []byte // varints, for Folded calls only
}

// planes holds times with their low bytes, which are mostly noise, apart from the rest, which
// compresses well. Unlike varints, they cost no branch that depends on the noise.
type planes struct {
	low  []byte
	high []byte // the time without its low byte, or escape
	rest []byte // varints, one for each escape
}

const escape = 0xff

// noisyColumns is the number of planes, which end the sections.
const noisyColumns = 4

// sections lists the columns in the order in which a chunk has them.
func (c *columns) sections() [8]*[]byte {
	return [...]*[]byte{
		&c.slots, &c.counts, &c.pauses.rest, &c.durations.rest,
		&c.pauses.high, &c.pauses.low, &c.durations.high, &c.durations.low,
	}
}

func (c *columns) reset() {
	for _, section := range c.sections() {
		*section = (*section)[:0]
	}
}

// append adds an event, given the previous Exit of its thread.
func (c *columns) append(call *Call, enter, exit, previous Time, count uint64) {
	if call.slot < 0x80 {
		c.slots = append(c.slots, byte(call.slot))
	} else {
		c.slots = binary.AppendUvarint(c.slots, uint64(call.slot))
	}
	c.pauses.append(uint64(enter - previous))
	c.durations.append(uint64(exit - enter))
	if call.Folded {
		c.counts = binary.AppendUvarint(c.counts, count)
	}
}

func (p *planes) append(v uint64) {
	p.low, p.high = append(p.low, byte(v)), append(p.high, byte(min(v>>8, escape)))
	if v>>8 >= escape {
		p.rest = binary.AppendUvarint(p.rest, v>>8)
	}
}

// take removes the first n times.
func (p *planes) take(n int) (low, high []byte) {
	low, high, p.low, p.high = p.low[:n], p.high[:n], p.low[n:], p.high[n:]
	return low, high
}

// columnReader turns untrusted columns back into events, a few at a time.
type columnReader struct {
	columns
	calls    []*Call
	lanes    []uint16 // for each call, the place of its thread in previous
	previous []Time
	failed   bool
}

// start reports false unless the columns can hold so many events.
func (r *columnReader) start(c columns, calls []*Call, events int) bool {
	r.columns, r.calls, r.lanes, r.failed = c, calls, r.lanes[:0], false
	laneOf := map[uint16]uint16{}
	for _, call := range calls {
		lane, known := laneOf[call.Thread]
		if !known {
			lane = uint16(len(laneOf))
			laneOf[call.Thread] = lane
		}
		r.lanes = append(r.lanes, lane)
	}
	r.previous = append(r.previous[:0], make([]Time, len(laneOf))...)
	return min(len(c.pauses.low), len(c.pauses.high), len(c.durations.low), len(c.durations.high)) >= events
}

// maxFolded keeps sums of counts from overflowing.
const maxFolded = 1 << 48

// read fills events, and reports false if the columns are malformed.
func (r *columnReader) read(events []Event) bool {
	pauseLow, pauseHigh := r.pauses.take(len(events))
	durationLow, durationHigh := r.durations.take(len(events))
	for i := range events {
		var slot uint64
		if len(r.slots) > 0 && r.slots[0] < 0x80 {
			slot, r.slots = uint64(r.slots[0]), r.slots[1:]
		} else {
			slot = r.varint(&r.slots)
		}
		if slot >= uint64(len(r.calls)) {
			return false
		}
		pause, duration := uint64(pauseHigh[i]), uint64(durationHigh[i])
		if pause == escape {
			pause = r.varint(&r.pauses.rest)
		}
		if duration == escape {
			duration = r.varint(&r.durations.rest)
		}
		pause, duration = pause<<8|uint64(pauseLow[i]), duration<<8|uint64(durationLow[i])

		e, previous := &events[i], &r.previous[r.lanes[slot]]
		e.Call, e.Count = r.calls[slot], 1
		e.Enter = *previous + Time(pause)
		e.Exit = e.Enter + Time(duration)
		*previous = e.Exit
		if e.Call.Folded {
			e.Count = r.varint(&r.counts)
		}
		if uint64(e.Enter)|duration|uint64(e.Exit) >= maxTime || e.Count > maxFolded {
			return false
		}
	}
	return !r.failed
}

func (r *columnReader) varint(column *[]byte) uint64 {
	v, n := binary.Uvarint(*column)
	if n <= 0 {
		r.failed = true
		return 0
	}
	*column = (*column)[n:]
	return v
}
