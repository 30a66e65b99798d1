package trace

import "encoding/binary"

// columns holds the events of a chunk, one list of varints for each field.
type columns struct {
	slots     []byte // places in the dictionary
	pauses    []byte // from the thread's previous Exit, or from zero, to Enter; signed
	durations []byte
	counts    []byte // of Folded calls only
}

func (c *columns) reset() {
	c.slots, c.pauses, c.durations, c.counts = c.slots[:0], c.pauses[:0], c.durations[:0], c.counts[:0]
}

// append adds an event, given the previous Exit of its thread.
func (c *columns) append(call *Call, enter, exit, previous Time, count uint64) {
	c.slots = binary.AppendUvarint(c.slots, uint64(call.slot))
	c.pauses = binary.AppendVarint(c.pauses, int64(enter-previous))
	c.durations = binary.AppendUvarint(c.durations, uint64(exit-enter))
	if call.Folded {
		c.counts = binary.AppendUvarint(c.counts, count)
	}
}

// columnReader turns untrusted columns back into events, a few at a time.
type columnReader struct {
	columns
	calls    []*Call
	lanes    []uint16 // for each call, the place of its thread in previous
	previous []Time
	latest   Time // Exit of the last event
}

func (r *columnReader) start(c columns, calls []*Call) {
	r.columns, r.calls, r.latest = c, calls, 0
	r.lanes = r.lanes[:0]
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
}

// maxFolded keeps sums of counts from overflowing.
const maxFolded = 1 << 48

// read fills events, and reports false if the columns are malformed.
func (r *columnReader) read(events []Event) bool {
	slots, pauses, durations := r.slots, r.pauses, r.durations
	for i := range events {
		slot, a := uvarint(slots)
		pause, b := uvarint(pauses)
		duration, c := uvarint(durations)
		if a <= 0 || b <= 0 || c <= 0 || slot >= uint64(len(r.calls)) {
			return false
		}
		slots, pauses, durations = slots[a:], pauses[b:], durations[c:]
		call, previous := r.calls[slot], &r.previous[r.lanes[slot]]
		enter := *previous + Time(unzigzag(pause))
		exit := enter + Time(duration)
		if uint64(enter)|duration|uint64(exit) >= maxTime {
			return false
		}
		*previous = exit
		count := uint64(1)
		if call.Folded {
			var n int
			if count, n = binary.Uvarint(r.counts); n <= 0 || count > maxFolded {
				return false
			}
			r.counts = r.counts[n:]
		}
		events[i] = Event{Call: call, Enter: enter, Exit: exit, Count: count}
	}
	r.slots, r.pauses, r.durations = slots, pauses, durations
	return true
}

func uvarint(b []byte) (uint64, int) { return binary.Uvarint(b) }
