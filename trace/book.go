package trace

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math/bits"
	"slices"

	"mpitrace/shim/calls"
)

// The bounds of a Ledger.
const (
	maxFreed    = 32 // communicators
	maxRecent   = 8  // collectives of each
	maxRejected = 8
)

// book keeps the sums that a Ledger shows.
type book struct {
	totals   map[totalKey]*Total
	traffic  map[int32]*Traffic
	comms    map[CommID]*commBook
	freed    []CommID // oldest first
	rejected []Rejected
	failed   map[CommID][]FailedCollective
	lost     uint64
	inexact  bool

	ahead     bool // the sums may include calls later than those being added
	gap       int  // numbers the runs of skips
	skippedAt Time
	receivers func(s *Signature, neighbours bool) (receivers Members, sender int32)
}

type totalKey struct {
	comm      CommID
	site      SiteID
	function  calls.Func
	sizeClass uint8
}

func newBook(receivers func(*Signature, bool) (Members, int32)) *book {
	return &book{
		totals: map[totalKey]*Total{}, traffic: map[int32]*Traffic{}, comms: map[CommID]*commBook{},
		failed: map[CommID][]FailedCollective{}, gap: 1, receivers: receivers,
	}
}

// obtain returns the value of a key, which is made if it is missing.
func obtain[K comparable, V any](m *map[K]*V, key K) *V {
	value := (*m)[key]
	if value == nil {
		if *m == nil {
			*m = map[K]*V{}
		}
		value = new(V)
		(*m)[key] = value
	}
	return value
}

// add enters a chunk: its entries, which it reorders, and the column that has their order.
func (b *book) add(entries []entry, slots []byte) {
	if len(entries) == 0 {
		return
	}
	b.gap++
	b.orderCollectives(entries, slots)
	slices.SortFunc(entries, func(x, y entry) int { return cmp.Compare(x.last, y.last) })
	for i := range entries {
		b.enter(&entries[i])
	}
}

func beginsCollective(op *Op) bool {
	return op.Kind == OpCollective && op.Begins && originOf(op).Comm != 0
}

// orderCollectives is the one part of the sums that depends on the order of all events.
func (b *book) orderCollectives(entries []entry, slots []byte) {
	type start struct {
		comm   *commBook // nil if the call failed
		origin *Signature
	}
	var starts [][]start
	for slot := range entries {
		ops := entries[slot].call.Ops
		if call := entries[slot].call; call.MayHaveTakenPlace() {
			if starts == nil {
				starts = make([][]start, len(entries))
			}
			starts[slot] = []start{{nil, call.Signature}}
		}
		for i := range ops {
			if beginsCollective(&ops[i]) {
				if starts == nil {
					starts = make([][]start, len(entries))
				}
				starts[slot] = append(starts[slot], start{b.comm(ops[i].Origin.Comm), ops[i].Origin})
			}
		}
	}
	for starts != nil && len(slots) > 0 {
		slot, n := binary.Uvarint(slots)
		slots = slots[n:]
		for _, s := range starts[slot] {
			if s.comm == nil {
				b.fail(s.origin, 1)
			} else {
				s.comm.begin(s.origin, !b.ahead)
			}
		}
	}
}

func (b *book) skip(e *entry) {
	if e.call.Signature != nil {
		b.lost += e.count
	}
	b.skippedAt = max(b.skippedAt, e.at)
	if e.call.MayHaveTakenPlace() {
		b.fail(e.call.Signature, e.count)
	}
	for i := range e.call.Ops {
		if op := &e.call.Ops[i]; beginsCollective(op) {
			b.comm(op.Origin.Comm).skip(op.Origin, e.count, b.gap, !b.ahead)
		}
	}
	b.enter(e)
}

func (b *book) comm(id CommID) *commBook { return obtain(&b.comms, id) }

// enter adds the events of one call to all sums but the order of collectives.
func (b *book) enter(e *entry) {
	for i := range e.call.Ops {
		b.enterOp(&e.call.Ops[i], e)
	}
	s, size := e.call.Signature, b.enterBytes(e)
	if s == nil {
		return
	}
	b.enterTotal(e, size)
	if e.call.Result != 0 {
		if len(b.rejected) < maxRejected && !slices.ContainsFunc(b.rejected, func(r Rejected) bool { return r.Call == s }) {
			b.rejected = append(b.rejected, Rejected{Call: s, Result: e.call.Result, At: e.at})
		}
		return
	}
	if e.call.Folded || s.Comm == 0 {
		return
	}
	switch s.Func.Info().Class {
	case calls.OneSided:
		b.send(s.Peer, s.Bytes, e.count)
	case calls.GroupCollective, calls.Lock, calls.Unlock, calls.Flush,
		calls.WinPost, calls.WinStart, calls.WinComplete, calls.WinWait:
		b.countCall(s, e)
	}
}

// enterBytes adds the bytes that count for an earlier call, and returns those of the call itself.
func (b *book) enterBytes(e *entry) (own uint64) {
	for origin, bytes := range e.call.Totals {
		if origin == e.call.Signature {
			own += bytes
		} else {
			obtain(&b.totals, totalKey{origin.Comm, origin.Site, origin.Func, 0}).Bytes += bytes * e.count
		}
	}
	return own
}

func (b *book) enterTotal(e *entry, size uint64) {
	call := e.call
	if call.Comm != 0 {
		b.comm(call.Comm)
	}
	total := obtain(&b.totals, totalKey{call.Comm, call.Site, call.Func, uint8(bits.Len64(size))})
	total.Calls += e.count
	total.Bytes += size * e.count
	if call.Folded {
		total.Polls += e.count
	} else {
		total.Time += e.time
	}
}

func (b *book) enterOp(op *Op, e *entry) {
	origin := originOf(op)
	if origin.Comm == 0 {
		return
	}
	switch {
	case beginsCollective(op):
		b.countCall(origin, e)
		// Creating a persistent collective states the sizes, and only its starts send them.
		if s := e.call.Signature; s == nil || !s.Func.Info().Has(calls.Persistent) {
			b.sendSizes(origin, e.count)
		}
	case op.Kind == OpSend && op.Peer >= 0:
		channel := obtain(&b.comm(origin.Comm).sent, op.Peer).channel(op.Tag)
		if op.Begins {
			channel.count(op, e)
			b.send(op.Peer, op.Bytes, e.count)
		}
		if op.Ends && op.Cancelled {
			channel.Messages -= e.count
			b.send(op.Peer, op.Bytes, -e.count)
		}
		channel.noteSize(op)
	case op.Kind == OpRecv && op.Ends && !op.Cancelled:
		if op.Peer == AnySource || op.Peer >= 0 && op.Tag == AnyTag {
			b.inexact = true // a wildcard receive was freed, and takes a message that cannot be named
		} else if op.Peer >= 0 {
			channel := obtain(&b.comm(origin.Comm).received, op.Peer).channel(op.Tag)
			channel.count(op, e)
			channel.noteSize(op)
		}
	}
}

// send adds to the traffic. The sums wrap around, so a negated count takes messages back.
func (b *book) send(peer int32, size int64, count uint64) {
	if peer >= 0 {
		traffic := obtain(&b.traffic, peer)
		traffic.Messages += count
		traffic.Bytes += uint64(max(size, 0)) * count
	}
}

func (b *book) sendSizes(s *Signature, count uint64) {
	sizes := s.SendSizes
	if len(sizes) == 0 && !s.Func.Info().Has(calls.BlockPerPeer) {
		return
	}
	receivers, rank := b.receivers(s, s.Func.Info().Flow == calls.Neighbors)
	if s.sendsToEach(rank) && receivers.Len() <= maxPeers {
		sizes = slices.Repeat([]int64{s.Bytes}, receivers.Len())
	}
	for peer := range receivers.All {
		if len(sizes) == 0 {
			break
		}
		if sizes[0] > 0 {
			b.send(peer, sizes[0], count)
		}
		sizes = sizes[1:]
	}
}

func (b *book) countCall(s *Signature, e *entry) {
	if !b.comm(s.Comm).countCall(s, e) {
		b.inexact = true
	}
}

func (b *book) free(id CommID) {
	comm := b.comms[id]
	if comm == nil || comm.freed {
		return
	}
	comm.freed = true
	b.freed = append(b.freed, id)
}

// forgetFreed lets many communicators leave at once, to spread the cost of going through the totals.
func (b *book) forgetFreed() {
	leaving := len(b.freed) - maxFreed
	if leaving < maxFreed {
		return
	}
	for _, old := range b.freed[:leaving] {
		delete(b.comms, old)
		delete(b.failed, old)
	}
	b.freed = slices.Delete(b.freed, 0, leaving)
	for key, total := range b.totals {
		if key.comm != 0 && b.comms[key.comm] == nil {
			delete(b.totals, key)
			key.comm = 0
			sum := obtain(&b.totals, key)
			sum.Calls, sum.Polls = sum.Calls+total.Calls, sum.Polls+total.Polls
			sum.Bytes, sum.Time = sum.Bytes+total.Bytes, sum.Time+total.Time
		}
	}
}

func (b *book) refers(id CommID) bool {
	return b.comms[id] != nil || slices.ContainsFunc(b.rejected, func(r Rejected) bool { return r.Call.Comm == id })
}

func sortedKeys[K cmp.Ordered, V any](m map[K]V) []K { return slices.Sorted(maps.Keys(m)) }

func (b *book) ledger() Ledger {
	l := Ledger{Rejected: slices.Clone(b.rejected), Lost: b.lost, Inexact: b.inexact}
	for key, sum := range b.totals {
		total := *sum
		total.Func, total.Site, total.Comm, total.SizeClass = key.function, key.site, key.comm, key.sizeClass
		l.Totals = append(l.Totals, total)
	}
	slices.SortFunc(l.Totals, func(x, y Total) int {
		return cmp.Or(cmp.Compare(x.Func, y.Func), cmp.Compare(x.Site, y.Site),
			cmp.Compare(x.Comm, y.Comm), cmp.Compare(x.SizeClass, y.SizeClass))
	})
	for _, peer := range sortedKeys(b.traffic) {
		if t := b.traffic[peer]; int64(t.Messages) > 0 {
			l.Traffic = append(l.Traffic, Traffic{Peer: peer, Messages: t.Messages, Bytes: t.Bytes})
		}
	}
	for _, id := range sortedKeys(b.comms) {
		l.Comms = append(l.Comms, b.comms[id].use(id))
	}
	return l
}

// checkpoint encodes the counts of channels and collectives, or returns nil if they are too many.
func (b *book) checkpoint() []byte {
	var counts []CommUse
	for _, id := range sortedKeys(b.comms) {
		use := b.comms[id].counts(id)
		for _, channels := range [][]Channel{use.Sent, use.Received} {
			for i, c := range channels {
				channels[i] = Channel{Peer: c.Peer, Tag: c.Tag, Folded: c.Folded, Messages: c.Messages}
			}
		}
		counts = append(counts, use)
	}
	w := newDictionaryWriter()
	if writeList(&w, counts, (*dictionaryWriter).commUse); len(w.data) > maxHistorySize/2 {
		return nil
	}
	return w.data
}
