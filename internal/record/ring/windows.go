package ring

import (
	"slices"
	"sync/atomic"
	"unsafe"

	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// windowTable has a rank's first windows and its latest.
type windowTable struct {
	list              []*window
	byID              map[trace.CommID]*window
	reaches, accesses int
}

type window struct {
	trace.WindowUse
	places map[shm.Reach]int // in Reaches; the keys have no displacements
}

var accessModes = []trace.AccessMode{trace.UnderFence, trace.UnderStart, trace.UnderShared, trace.UnderLockAll, trace.UnderExclusive}

// whole returns the body of a note as a value, or nil if its length is another.
func whole[T any](body []uint64) *T {
	var value T
	if uintptr(8*len(body)) != unsafe.Sizeof(value) {
		return nil
	}
	return &view[T](body, 1)[0]
}

func (r *Reader) applyWindowNote(kind uint64, body []uint64) (valid bool) {
	region, reach, access := whole[shm.Region](body), whole[shm.Reach](body), whole[shm.Access](body)
	switch {
	case kind == shm.NoteRegion && region != nil:
		r.addRegion(region)
	case kind == shm.NoteReach && reach != nil:
		r.addReach(*reach)
	case kind == shm.NoteAccess && access != nil && int(access.Mode) < len(accessModes) && access.Run_count <= trace.MostRuns:
		r.addAccess(access)
	case kind == shm.NotePost && len(body) >= 1:
		if w := r.windows.byID[trace.CommID(body[0])]; w != nil && len(w.Posts) < trace.MostPosts {
			w.Posts = append(w.Posts, strides(body[1:]))
		}
	default:
		return false
	}
	return true
}

func (r *Reader) addRegion(raw *shm.Region) {
	switch w := r.windows.byID[trace.CommID(raw.Call.Comm)]; {
	case raw.Unit != 0 && raw.Call.Function != 0:
		r.windows.add(trace.WindowUse{Made: r.side(raw.Call), Size: raw.Size, Unit: raw.Unit})
	case w != nil && len(w.Attached) < trace.MostRegions:
		w.Attached = append(w.Attached, trace.Region{Start: raw.Start, Size: raw.Size})
	case w != nil:
		w.MoreAttached = true
	}
}

func (t *windowTable) add(use trace.WindowUse) {
	if t.byID == nil {
		t.byID = map[trace.CommID]*window{}
	}
	if middle := trace.MostWindows / 2; len(t.list) == trace.MostWindows {
		old := t.list[middle]
		t.reaches, t.accesses = t.reaches-len(old.Reaches), t.accesses-len(old.Accesses)
		delete(t.byID, old.Made.Comm)
		t.list = slices.Delete(t.list, middle, middle+1)
	}
	w := &window{WindowUse: use, places: map[shm.Reach]int{}}
	t.list, t.byID[use.Made.Comm] = append(t.list, w), w
}

func (r *Reader) addReach(raw shm.Reach) {
	w := r.windows.byID[trace.CommID(raw.Call.Comm)]
	if w == nil || raw.Call.Function == 0 {
		return
	}
	key := raw
	key.Least, key.Most = 0, 0
	if i, known := w.places[key]; known {
		w.Reaches[i].Least, w.Reaches[i].Most = min(w.Reaches[i].Least, raw.Least), max(w.Reaches[i].Most, raw.Most)
	} else if r.windows.reaches < trace.MostReaches {
		r.windows.reaches++
		w.places[key] = len(w.Reaches)
		w.Reaches = append(w.Reaches, trace.Reach{Call: r.side(raw.Call), Least: raw.Least, Most: raw.Most, First: raw.First, End: raw.End})
	}
}

func (r *Reader) addAccess(raw *shm.Access) {
	w := r.windows.byID[trace.CommID(raw.Call.Comm)]
	if w == nil || raw.Call.Function == 0 || r.windows.accesses == trace.MostAccesses {
		return
	}
	passage := func(p shm.Place) trace.Passage {
		return trace.Passage{Comm: trace.CommID(p.Comm), Collectives: p.Collectives}
	}
	a := trace.Access{
		Call: r.side(raw.Call), Disp: raw.Disp, Stride: raw.Stride, Repeats: raw.Repeats, BasicType: raw.Basic_type, Element: raw.Element,
		Mode: accessModes[raw.Mode], Epoch: raw.Epoch, Issued: raw.Issued, Completed: raw.Completed,
		Knows: passage(raw.Knows), Outlasts: passage(raw.Outlasts),
	}
	if int(raw.Op) < len(opNames) {
		a.Call.Op = opNames[raw.Op]
	}
	for _, run := range raw.Runs[:raw.Run_count] {
		a.Runs = append(a.Runs, trace.Region{Start: run.Start, Size: run.Size})
	}
	r.windows.accesses++
	w.Accesses = append(w.Accesses, a)
}

// shownReaches leaves out any that the rank is replacing.
func (r *Reader) shownReaches() (shown []shm.Reach) {
	for i := range r.header.Reaches {
		s := &r.header.Reaches[i]
		changes := atomic.LoadUint64(&s.Changes)
		if changes == 0 || changes%2 == 1 {
			continue
		}
		words := view[uint64](unsafe.Slice(&s.Reach, 1), int(unsafe.Sizeof(s.Reach)/8))
		copied := make([]uint64, len(words))
		for j := range words {
			copied[j] = atomic.LoadUint64(&words[j])
		}
		if atomic.LoadUint64(&s.Changes) == changes {
			shown = append(shown, *whole[shm.Reach](copied))
		}
	}
	return shown
}

func (r *Reader) windowUses(shown []shm.Reach) (uses []trace.WindowUse) {
	for _, raw := range shown {
		r.addReach(raw)
	}
	for _, w := range r.windows.list {
		use := w.WindowUse
		use.Reaches = slices.Clone(use.Reaches) // the other lists only grow
		uses = append(uses, use)
	}
	return uses
}
