package trace

import (
	"math/bits"
	"time"

	"mpitrace/shim/calls"
)

// SkipSum is Skip for calls of different sizes, which moved so many bytes together. The call has no
// Ops and no size. With a count of zero, the bytes are those of requests that it had made earlier.
func (r *Recorder) SkipSum(call *Call, count, bytes uint64, spent time.Duration, at Time) {
	r.Skip(call, count, spent, at)
	r.Skip(&Call{}, 1, 0, at)
	key := totalKey{comm: call.Comm, site: call.Site, function: call.Func}
	if bytes > 0 && count > 0 {
		// Skip has filed the calls as ones without bytes.
		empty := r.book.totals[key]
		if empty.Calls, empty.Time = empty.Calls-count, empty.Time-spent; *empty == (Total{}) {
			delete(r.book.totals, key)
		}
		key.sizeClass = uint8(bits.Len64(bytes / count))
		total := obtain(&r.book.totals, key)
		total.Calls, total.Time = total.Calls+count, total.Time+spent
	}
	if bytes == 0 {
		return
	}
	obtain(&r.book.totals, key).Bytes += bytes
	if call.Func.Info().Class == calls.OneSided && call.Peer >= 0 {
		obtain(&r.book.traffic, call.Peer).Bytes += bytes
	}
}

// SkippedMessages sums messages that will never reach the history: all to one peer or all from it,
// and all with tags of one group.
type SkippedMessages struct {
	Last      Op   // the last of them; Cancelled takes the sends back
	MixedTags bool // not all have the tag of Last
	Messages  uint64
	Bytes     uint64
	Largest   int64 // of those that ended
}

// SkipMessages is Skip for messages of which only sums are known. It counts no call.
func (r *Recorder) SkipMessages(m *SkippedMessages, at Time) {
	op := &m.Last
	if op.Peer < 0 || op.Origin.Comm == 0 {
		return
	}
	r.Skip(&Call{}, 1, 0, at)
	comm := r.book.comm(op.Origin.Comm)
	peers := &comm.received
	if op.Kind == OpSend {
		peers = &comm.sent
	}
	peer := obtain(peers, op.Peer)
	if m.MixedTags && !peer.folded {
		peer.fold()
	}
	channel := peer.channel(op.Tag)
	channel.Largest = max(channel.Largest, m.Largest)
	messages, bytes := m.Messages, m.Bytes
	if op.Cancelled {
		messages, bytes = -messages, -bytes
		channel.Messages += messages
	} else if messages > 0 {
		channel.count(op, &entry{count: messages, at: at})
	}
	if op.Kind == OpSend {
		traffic := obtain(&r.book.traffic, op.Peer)
		traffic.Messages, traffic.Bytes = traffic.Messages+messages, traffic.Bytes+bytes
	}
}
