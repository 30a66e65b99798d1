package trace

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
