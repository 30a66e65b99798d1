package digest

import (
	"cmp"
	"slices"
)

// top keeps the items with the highest scores. It gathers half as many again as it keeps and then
// drops the worst, which costs less than a heap when most items are turned away at once.
type top[T any] struct {
	size  int
	items []scored[T]
	full  bool
	least int64 // once it is full, the score to beat
}

type scored[T any] struct {
	score int64
	item  T
}

func (t *top[T]) wants(score int64) bool { return t.size > 0 && (!t.full || score > t.least) }

// add takes an item whose score it wants.
func (t *top[T]) add(score int64, item T) {
	if t.items = append(t.items, scored[T]{score, item}); len(t.items)-t.size > t.size/2 {
		t.trim()
	}
}

func (t *top[T]) trim() {
	slices.SortFunc(t.items, func(a, b scored[T]) int { return cmp.Compare(b.score, a.score) })
	if len(t.items) > t.size {
		t.items, t.full, t.least = t.items[:t.size], true, t.items[t.size-1].score
	}
}

// best returns the items, the highest score first.
func (t *top[T]) best() []T {
	t.trim()
	items := make([]T, len(t.items))
	for i := range items {
		items[i] = t.items[i].item
	}
	return items
}
