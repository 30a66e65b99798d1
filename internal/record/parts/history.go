package parts

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"syscall"

	"mpitrace/trace"
	"mpitrace/trace/layout"
)

// History is cut into about so many segments. Past the bound, the first few stay, as do those
// around stalls up to their share, and the oldest of the others goes.
const (
	segmentsInBound = 32
	startSegments   = 4
	stallSegments   = 12
	maxSegmentSize  = 256 << 20
)

// history is the segments of one part.
type history struct {
	folder  *folder
	maxSize int64
	room    int64 // a bound that, unlike maxSize, not even the open segment may pass
	durable bool

	segments []segment // oldest first
	size     int64
	file     *os.File // of the last segment, while that is open
	unsynced bool
	stretch  int // rises when a segment ends or a chunk is lost
	made     int // segments
	inStall  int // how many segments from now on belong to the last stall
}

type segment struct {
	number int
	size   int64
	stall  bool
}

func (s segment) name() string { return fmt.Sprintf("%s%06d", layout.HistoryPrefix, s.number) }

// segmentSize leaves room under "ulimit -f" for the chunk that ends a segment.
func (h *history) segmentSize() int64 {
	return min(h.maxSize/segmentsInBound, maxSegmentSize, fileSizeLimit()/4)
}

var fileSizeLimit = sync.OnceValue(func() int64 {
	limit := syscall.Rlimit{Cur: unlimited}
	_ = syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit)
	return int64(min(limit.Cur, unlimited))
})

func (h *history) append(chunk []byte) error {
	needed := int64(len(trace.Preamble) + len(chunk))
	for needed <= h.room && h.size+needed > h.maxSize && h.dropOne() {
	}
	err := error(errReserved)
	if h.size+needed <= h.room {
		err = h.write(chunk)
	}
	if err != nil {
		h.stretch++
		return err
	}
	if h.segments[len(h.segments)-1].size >= h.segmentSize() {
		return h.endSegment()
	}
	return nil
}

func (h *history) write(chunk []byte) error {
	if h.file == nil {
		f, err := h.folder.create(segment{number: h.made + 1}.name(), os.O_TRUNC)
		if err != nil {
			return err
		}
		h.made++
		h.file, h.segments = f, append(h.segments, segment{number: h.made, stall: h.inStall > 0})
		h.inStall = max(h.inStall-1, 0)
	}
	last := &h.segments[len(h.segments)-1]
	if last.size == 0 {
		chunk = slices.Concat([]byte(trace.Preamble), chunk)
	}
	if _, err := h.file.WriteAt(chunk, last.size); err != nil {
		_ = h.file.Truncate(last.size) // failing that, the next chunk overwrites what was written
		return err
	}
	last.size += int64(len(chunk))
	h.size += int64(len(chunk))
	h.unsynced = h.durable
	return nil
}

// takeUnsynced returns the open segment if it needs a sync, which the caller then owes.
func (h *history) takeUnsynced() *os.File {
	if !h.unsynced {
		return nil
	}
	h.unsynced = false
	return h.file
}

func (h *history) endSegment() error {
	if h.file == nil {
		return nil
	}
	err := h.file.Close()
	h.file, h.unsynced = nil, false
	h.stretch++
	return err
}

// markStall keeps the last two segments and the next.
func (h *history) markStall() {
	for i := max(len(h.segments)-2, 0); i < len(h.segments); i++ {
		h.segments[i].stall = true
	}
	h.inStall = 1
}

// dropOne removes the segment that is worth least, and reports false if only the open one is left.
func (h *history) dropOne() bool {
	closed := h.segments
	if h.file != nil {
		closed = closed[:len(closed)-1]
	}
	if len(closed) == 0 {
		return false
	}
	h.drop(h.leastWorth(closed))
	return true
}

// leastWorth chooses among closed segments. Shares are of bytes, since under a small bound one
// chunk can be larger than a segment should be.
func (h *history) leastWorth(closed []segment) int {
	share := func(segments int64) int64 { return h.maxSize / segmentsInBound * segments }
	start, size := 0, int64(0)
	for start < len(closed) && closed[start].number == start+1 && (start == 0 || size+closed[start].size <= share(startSegments+1)) {
		size += closed[start].size
		start++
	}
	var stalls []int
	plain := -1
	size = 0
	for i := start; i < len(closed); i++ {
		if closed[i].stall {
			stalls, size = append(stalls, i), size+closed[i].size
		} else if plain < 0 {
			plain = i
		}
	}
	switch {
	case len(stalls) > 0 && (size > share(stallSegments) || plain < 0):
		// The first stall and the latest ones tell most.
		return stalls[min(3, len(stalls)/2)]
	case plain >= 0:
		return plain
	}
	return len(closed) - 1
}

func (h *history) drop(i int) {
	h.folder.remove(h.segments[i].name())
	h.size -= h.segments[i].size
	h.segments = slices.Delete(h.segments, i, i+1)
}

// forget goes on in a new segment, without those that were taken away.
func (h *history) forget(gone func(segment) bool) {
	_ = h.endSegment()
	h.segments, h.size = slices.DeleteFunc(h.segments, gone), 0
	for _, s := range h.segments {
		h.size += s.size
	}
}

// dropForSpace gives up a segment, the open one if need be, and reports false if there is none.
func (h *history) dropForSpace() bool {
	if len(h.segments) == 1 {
		_ = h.endSegment()
	}
	return h.dropOne()
}
