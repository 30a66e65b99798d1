package history

import "reflect"

const (
	// ringBudget is the memory that all rings together may grow by, beyond freeSlots each.
	ringBudget = 48 << 20
	freeSlots  = 8
	maxSlots   = 1 << 16
)

// ring holds records that are numbered in order, and mostly freed soon. When it cannot grow, a
// record gives way to a later one: what has waited that long for its partner kept no one waiting.
type ring[T any] struct {
	slots []slot[T]
	// floor is the first number whose record can be complete. Earlier ones touch a gap in the history.
	floor uint64
}

type slot[T any] struct {
	held   uint64 // the record's number plus one, or zero
	record T
}

// slot returns where a record belongs, whatever is there, or nil if there are no slots yet.
func (r *ring[T]) slot(n uint64) *slot[T] {
	if i := n & uint64(len(r.slots)-1); i < uint64(len(r.slots)) {
		return &r.slots[i]
	}
	return nil
}

// find returns a record, or nil.
func (r *ring[T]) find(n uint64) *T {
	if i := n & uint64(len(r.slots)-1); i < uint64(len(r.slots)) && r.slots[i].held == n+1 {
		return &r.slots[i].record
	}
	return nil
}

// add returns a place for a record that find lacks, or nil. It may hold what an earlier record left.
func (r *ring[T]) add(n uint64, spareBytes *int) *T {
	for {
		if len(r.slots) > 0 {
			s := &r.slots[n&uint64(len(r.slots)-1)]
			if s.held <= r.floor || !r.canGrow(n, *spareBytes) {
				if s.held > n {
					return nil
				}
				s.held = n + 1
				return &s.record
			}
		}
		r.grow(spareBytes)
	}
}

func (r *ring[T]) canGrow(n uint64, spareBytes int) bool {
	return n >= r.floor && (len(r.slots) < freeSlots || len(r.slots) < maxSlots && spareBytes > 0)
}

func (r *ring[T]) grow(spareBytes *int) {
	old := r.slots
	r.clear(spareBytes)
	r.slots = make([]slot[T], max(1, 2*len(old)))
	*spareBytes -= r.cost()
	for _, s := range old {
		if s.held != 0 {
			r.slots[(s.held-1)&uint64(len(r.slots)-1)] = s
		}
	}
}

func (r *ring[T]) cost() int {
	return max(0, len(r.slots)-freeSlots) * int(reflect.TypeFor[slot[T]]().Size())
}

// free drops a record that find has.
func (r *ring[T]) free(n uint64) { r.slots[n&uint64(len(r.slots)-1)].held = 0 }

func (r *ring[T]) clear(spareBytes *int) {
	*spareBytes += r.cost()
	r.slots = nil
}

// all yields the records with their numbers, in no order.
func (r *ring[T]) all(yield func(uint64, *T) bool) {
	for i := range r.slots {
		if s := &r.slots[i]; s.held != 0 && !yield(s.held-1, &s.record) {
			return
		}
	}
}
