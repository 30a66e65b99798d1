package trace

import (
	"time"

	"mpitrace/shim/calls"
)

// Requests and ledgers are most of a trace's state, and must load for 100,000 ranks in a moment.
// So they are not CBOR, but lists of varints that share the references of a dictionary.

func writeList[T any](w *dictionaryWriter, list []T, write func(*dictionaryWriter, *T)) {
	w.unsigned(uint64(len(list)))
	for i := range list {
		write(w, &list[i])
	}
}

// readList reads elements that take at least elementSize bytes each.
func readList[T any](r *dictionaryReader, elementSize int, read func(*dictionaryReader, *T)) []T {
	n := r.length(elementSize)
	if n == 0 {
		return nil
	}
	list := make([]T, n)
	for i := 0; i < n && !r.failed; i++ {
		read(r, &list[i])
	}
	return list
}

// The keys of the added fields of tables.
const keyUncounted = 1

func (w *dictionaryWriter) tables(r *Rank) {
	l := &r.Ledger
	writeList(w, r.Requests, (*dictionaryWriter).request)
	writeList(w, l.Totals, (*dictionaryWriter).total)
	writeList(w, l.Traffic, (*dictionaryWriter).traffic)
	writeList(w, l.Comms, (*dictionaryWriter).commUse)
	writeList(w, l.Rejected, (*dictionaryWriter).rejected)
	w.unsigned(l.Lost, flag(l.Inexact, 1), uint64(l.Chunks))
	if u := &l.Uncounted; u.flags() != 0 || u.Requests > 0 || len(u.Abandoned) > 0 {
		w.field(keyUncounted, func(value *dictionaryWriter) { value.uncounted(u) })
	}
	w.endRow()
}

func (r *dictionaryReader) tables(rank *Rank) {
	rank.Requests = readList(r, 9, (*dictionaryReader).request)
	rank.Ledger = Ledger{
		Totals:   readList(r, 8, (*dictionaryReader).total),
		Traffic:  readList(r, 3, (*dictionaryReader).traffic),
		Comms:    r.commUses(),
		Rejected: readList(r, 3, (*dictionaryReader).rejected),
		Lost:     r.unsigned(), Inexact: r.unsigned() != 0, Chunks: uint32(r.unsigned()),
	}
	r.fields(func(key uint64, value *dictionaryReader) {
		if key == keyUncounted {
			rank.Ledger.Uncounted = value.uncounted()
		}
	})
}

func (w *dictionaryWriter) request(q *Request) {
	w.op(&q.Op)
	w.unsigned(uint64(q.Since), q.Place, flag(q.Cancelling, 1))
	w.endRow()
}

func (r *dictionaryReader) request(q *Request) {
	r.op(&q.Op)
	q.Since, q.Place, q.Cancelling = r.time(), r.count(), r.unsigned() != 0
	r.skipFields()
}

func (w *dictionaryWriter) total(t *Total) {
	w.name(t.Func.String())
	w.id(uint64(t.Site))
	w.id(uint64(t.Comm))
	w.unsigned(uint64(t.SizeClass), t.Calls, t.Polls, t.Bytes, uint64(t.Time))
	w.endRow()
}

func (r *dictionaryReader) total(t *Total) {
	t.Func, t.Site, t.Comm = calls.Lookup(r.name()), SiteID(r.id()), CommID(r.id())
	t.SizeClass, t.Calls = uint8(min(r.unsigned(), 63)), r.count()
	t.Polls, t.Bytes, t.Time = min(r.unsigned(), t.Calls), r.unsigned(), time.Duration(r.time())
	r.skipFields()
}

func (w *dictionaryWriter) traffic(t *Traffic) {
	w.signed(int64(t.Peer))
	w.unsigned(t.Messages, t.Bytes)
	w.endRow()
}

func (r *dictionaryReader) traffic(t *Traffic) {
	*t = Traffic{Peer: r.int32(), Messages: r.count(), Bytes: r.unsigned()}
	r.skipFields()
}

func (w *dictionaryWriter) commUse(use *CommUse) {
	w.id(uint64(use.ID))
	w.unsigned(flag(use.Freed, 1), use.Collectives)
	writeList(w, use.Recent, func(w *dictionaryWriter, s **Signature) { w.signature(*s) })
	writeList(w, use.Calls, (*dictionaryWriter).callCount)
	writeList(w, use.Sent, (*dictionaryWriter).channel)
	writeList(w, use.Received, (*dictionaryWriter).channel)
	writeList(w, use.Sources, (*dictionaryWriter).peer)
	writeList(w, use.Destinations, (*dictionaryWriter).peer)
	w.endRow()
}

func (r *dictionaryReader) commUses() []CommUse { return readList(r, 9, (*dictionaryReader).commUse) }

func (r *dictionaryReader) commUse(use *CommUse) {
	*use = CommUse{
		ID: CommID(r.id()), Freed: r.unsigned() != 0, Collectives: r.count(),
		Recent:       readList(r, 1, func(r *dictionaryReader, s **Signature) { *s = r.signature() }),
		Calls:        readList(r, 3, (*dictionaryReader).callCount),
		Sent:         readList(r, 7, (*dictionaryReader).channel),
		Received:     readList(r, 7, (*dictionaryReader).channel),
		Sources:      readList(r, 1, (*dictionaryReader).peer),
		Destinations: readList(r, 1, (*dictionaryReader).peer),
	}
	use.Recent = use.Recent[uint64(len(use.Recent))-min(use.Collectives, uint64(len(use.Recent))):]
	r.skipFields()
}

func (w *dictionaryWriter) peer(peer *int32) { w.signed(int64(*peer)) }

func (r *dictionaryReader) peer(peer *int32) { *peer = r.int32() }

func (w *dictionaryWriter) callCount(c *CallCount) {
	w.signature(c.Last)
	w.unsigned(uint64(c.At), c.Count)
	w.endRow()
}

func (r *dictionaryReader) callCount(c *CallCount) {
	*c = CallCount{Last: r.signature(), At: r.time(), Count: r.count()}
	r.skipFields()
}

func (w *dictionaryWriter) channel(c *Channel) {
	w.signed(int64(c.Peer), int64(c.Tag))
	w.unsigned(flag(c.Folded, 1), c.Messages, uint64(c.Largest), uint64(c.At))
	w.signature(c.Last)
	w.endRow()
}

func (r *dictionaryReader) channel(c *Channel) {
	*c = Channel{
		Peer: r.int32(), Tag: r.int32(), Folded: r.unsigned() != 0, Messages: r.count(),
		Largest: int64(min(r.unsigned(), maxBytes)), At: r.time(), Last: r.signature(),
	}
	r.skipFields()
}

func (w *dictionaryWriter) rejected(c *Rejected) {
	w.signature(c.Call)
	w.signed(int64(c.Result))
	w.unsigned(uint64(c.At))
	w.endRow()
}

func (r *dictionaryReader) rejected(c *Rejected) {
	*c = Rejected{Call: r.signature(), Result: r.int32(), At: r.time()}
	r.skipFields()
}

const (
	sendsExact = 1 << iota
	receivesExact
	requestsOpen
)

func (u *Uncounted) flags() uint64 {
	return flag(u.SendsExact, sendsExact) | flag(u.ReceivesExact, receivesExact) | flag(u.RequestsOpen, requestsOpen)
}

func (w *dictionaryWriter) uncounted(u *Uncounted) {
	w.unsigned(u.flags(), u.Requests)
	writeList(w, u.Abandoned, func(w *dictionaryWriter, a *Abandoned) {
		w.id(uint64(a.Comm))
		w.signed(int64(a.Peer), int64(a.TagGroup))
		w.unsigned(a.Messages)
	})
}

func (r *dictionaryReader) uncounted() Uncounted {
	flags := r.unsigned()
	return Uncounted{
		SendsExact: flags&sendsExact != 0, ReceivesExact: flags&receivesExact != 0, RequestsOpen: flags&requestsOpen != 0,
		Requests: r.count(),
		Abandoned: readList(r, 4, func(r *dictionaryReader, a *Abandoned) {
			*a = Abandoned{Comm: CommID(r.id()), Peer: r.int32(), TagGroup: r.int32(), Messages: r.count()}
		}),
	}
}
