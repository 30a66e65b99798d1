// Package unbuffered replays a run as if the library buffered nothing, so that a standard send
// returned only once its receive had been posted. A cycle in that replay is a deadlock that the
// real run escaped by luck.
//
// The replay lags behind the real run. Each rank has a queue of the needs that the replay has not
// met yet, and stands at the call of the first. A need that is forgotten can hide a cycle but
// never make one, so the queues are bounded by forgetting.
package unbuffered

import (
	"math"
	"slices"

	"mpitrace/trace"
)

// Later is the Until of a need whose receive has not been posted yet.
const Later = math.MaxUint64

const maxCycles = 8

// Need says that a rank's call cannot return until a peer has begun one of its own.
// Calls are numbered in each rank's order.
type Need struct {
	Call   uint64
	Until  uint64
	Origin *trace.Signature // of the operation that has the need
	Peer   int32
	Send   bool // only a library that buffers nothing has this need
}

// Link is one rank of a cycle. It needs the next.
type Link struct {
	Rank int32
	Need
}

// Ticket names a Need, so that its Until can be given later. The zero Ticket names none.
type Ticket uint64

type queue struct {
	needs      []Need // a ring, whose length is a power of two
	head, tail uint64
	unsafe     *trace.Signature // its first send that was part of a cycle
	visit      uint64           // the search that has it on its path
}

func (q *queue) at(i uint64) *Need { return &q.needs[i&uint64(len(q.needs)-1)] }

// Replay is the state of the replay.
type Replay struct {
	queues   []queue
	limit    int
	searches uint64
	path     []int32
	// Cycles has the first few that differ in their call sites.
	Cycles [][]Link
}

// New returns a replay of ranks that are numbered from zero.
func New(ranks int) *Replay {
	limit := 8
	for limit < 1024 && limit*ranks < 1<<19 {
		limit *= 2
	}
	return &Replay{queues: make([]queue, ranks), limit: limit}
}

// Lags reports whether the replay has yet to bring a rank to a call, which may be Later.
func (r *Replay) Lags(rank int32, call uint64) bool {
	q := &r.queues[rank]
	return call == Later || q.head != q.tail && r.stopsBefore(q, call)
}

func (r *Replay) stopsBefore(q *queue, call uint64) bool {
	return q.at(q.head).Call < call && r.advance(q) && q.at(q.head).Call < call
}

// advance drops the needs that are plainly met, and reports whether any are left.
func (r *Replay) advance(q *queue) bool {
	for ; q.head != q.tail; q.head++ {
		if !r.met(q.at(q.head)) {
			return true
		}
	}
	return false
}

func (r *Replay) met(n *Need) bool {
	peer := &r.queues[n.Peer]
	return n.Until != Later && (peer.head == peer.tail || peer.at(peer.head).Call >= n.Until)
}

// Add records a need of the call that a rank has just left. It is needless unless the peer Lags.
func (r *Replay) Add(rank int32, n Need) Ticket {
	q := &r.queues[rank]
	if int(q.tail-q.head) == len(q.needs) {
		r.makeRoom(rank)
	}
	*q.at(q.tail) = n
	q.tail++
	return Ticket(q.tail)
}

// Posted gives the Until of an earlier need.
func (r *Replay) Posted(rank int32, t Ticket, until uint64) {
	if q := &r.queues[rank]; uint64(t) > q.head {
		q.at(uint64(t) - 1).Until = until
	}
}

// Forget drops the needs of a rank.
func (r *Replay) Forget(rank int32) { r.queues[rank].head = r.queues[rank].tail }

// Finish takes the replay as far as it goes.
func (r *Replay) Finish() {
	for rank := range r.queues {
		// A message that was never received is a fault of another kind.
		for q := &r.queues[rank]; r.settle(int32(rank), len(r.queues)); {
			q.head++
		}
	}
}

func (r *Replay) makeRoom(rank int32) {
	q := &r.queues[rank]
	if len(q.needs) < r.limit {
		if r.advance(q); int(q.tail-q.head) < len(q.needs) {
			return
		}
		old := *q
		q.needs = make([]Need, max(2, 2*len(q.needs)))
		for i := q.head; i != q.tail; i++ {
			*q.at(i) = *old.at(i)
		}
		return
	}
	r.settle(rank, 64*r.limit)
	q.head = max(q.head, q.tail-uint64(len(q.needs)/2))
}

// settle follows the needs of a rank from peer to peer, and breaks the cycles that it finds. It
// reports whether the rank is left waiting for a receive that has not been posted, or at the end of
// a chain longer than depth.
func (r *Replay) settle(rank int32, depth int) bool {
	r.searches++
	r.path = append(r.path[:0], rank)
	for len(r.path) > 0 {
		top := len(r.path) - 1
		q := &r.queues[r.path[top]]
		q.visit = r.searches
		if !r.advance(q) || top > 0 && r.met(r.first(r.path[top-1])) {
			q.visit, r.path = 0, r.path[:top]
			continue
		}
		switch need := q.at(q.head); {
		case need.Until == Later || top > depth:
			// Forgetting it keeps later searches from walking the same chain.
			if top == 0 {
				return true
			}
			q.head++
		case r.queues[need.Peer].visit == r.searches:
			r.record(r.path[slices.Index(r.path, need.Peer):])
			q.head++
		default:
			r.path = append(r.path, need.Peer)
		}
	}
	return false
}

func (r *Replay) first(rank int32) *Need { return r.queues[rank].at(r.queues[rank].head) }

// Unsafe returns the first send of a rank that was part of any cycle, or nil.
func (r *Replay) Unsafe(rank int32) *trace.Signature { return r.queues[rank].unsafe }

func (r *Replay) record(ranks []int32) {
	for _, rank := range ranks {
		if q, need := &r.queues[rank], r.first(rank); q.unsafe == nil && need.Send {
			q.unsafe = need.Origin
		}
	}
	if len(r.Cycles) == maxCycles {
		return
	}
	novel := func(rank int32) bool {
		need := r.first(rank)
		return need.Send && !slices.ContainsFunc(r.Cycles, func(cycle []Link) bool {
			return slices.ContainsFunc(cycle, func(l Link) bool { return l.Send && l.Origin.Site == need.Origin.Site })
		})
	}
	if !slices.ContainsFunc(ranks, novel) {
		return
	}
	cycle := make([]Link, len(ranks))
	for i, rank := range ranks {
		cycle[i] = Link{rank, *r.first(rank)}
	}
	r.Cycles = append(r.Cycles, cycle)
}
