package trace

import "slices"

// Save flushes, and returns what another Recorder needs to go on from here.
func (r *Recorder) Save() []byte {
	w := newDictionaryWriter()
	w.tables(&Rank{Ledger: r.Ledger()})
	writeList(&w, r.FailedCollectives(), func(w *dictionaryWriter, f *FailedCollective) {
		w.signature(f.Last)
		w.unsigned(f.After, f.Count)
	})
	w.unsigned(flag(r.book.ahead, 1), uint64(r.book.skippedAt))
	return w.data
}

// Resume makes a new Recorder go on from where another was saved. It returns the number of the
// next chunk, for Host.Continues.
func (r *Recorder) Resume(saved []byte) (chunk uint32, err error) {
	var rank Rank
	reader := dictionaryReader{varints: varints{data: saved}}
	reader.tables(&rank)
	failed := readList(&reader, 3, func(r *dictionaryReader, f *FailedCollective) {
		*f = FailedCollective{Last: r.signature(), After: r.count(), Count: r.count()}
	})
	ahead, skippedAt := reader.unsigned() != 0, Time(reader.unsigned())
	if reader.failed || slices.ContainsFunc(failed, func(f FailedCollective) bool { return f.Last == nil }) {
		return 0, errMalformed
	}
	r.book.restore(rank.Ledger)
	for _, f := range failed {
		r.book.failed[f.Last.Comm] = append(r.book.failed[f.Last.Comm], f)
	}
	r.book.ahead, r.book.skippedAt = ahead, skippedAt
	if r.serial = rank.Ledger.Chunks; r.serial > 0 {
		r.stretch = -1 // the earlier history may be dropped apart from this
	}
	return r.serial, nil
}

// restore is the inverse of ledger.
func (b *book) restore(l Ledger) {
	b.rejected, b.lost, b.inexact = slices.Clone(l.Rejected), l.Lost, l.Inexact
	for _, total := range l.Totals {
		b.totals[totalKey{total.Comm, total.Site, total.Func, total.SizeClass}] = &total
	}
	for _, traffic := range l.Traffic {
		b.traffic[traffic.Peer] = &traffic
	}
	for _, use := range l.Comms {
		c := b.comm(use.ID)
		c.collectives = use.Collectives - uint64(len(use.Recent))
		for _, s := range use.Recent {
			c.begin(s, true)
		}
		for _, call := range use.Calls {
			c.countCall(call.Last, &entry{count: call.Count, at: call.At})
		}
		restoreChannels(&c.sent, use.Sent)
		restoreChannels(&c.received, use.Received)
		if use.Freed {
			b.free(use.ID)
		}
	}
}

func restoreChannels(peers *map[int32]*peerBook, list []Channel) {
	for _, c := range list {
		p := obtain(peers, c.Peer)
		p.folded = c.Folded
		*p.channel(c.Tag) = c
	}
}
