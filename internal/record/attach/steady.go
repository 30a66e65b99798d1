package attach

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/prometheus/procfs"

	"mpitrace/trace"
)

// A rank that makes a million short calls can be in the same one at every sample. But between
// calls it writes to its stack: other return addresses, counters, saved registers. So the stack's
// memory is read many times, which needs no stop, to tell the frames that stand still.

const (
	watchFor, watchEvery = time.Second, 500 * time.Microsecond
	leastReads           = 100
	// mostSearched bounds the stack that is searched for frames, and mostWatched what is watched of each.
	mostSearched, mostWatched = 64 << 20, 16 << 10
	// savedRegisters is the room under a return address in which a function keeps its caller's registers.
	savedRegisters = 48
	// leastRunTime is the CPU time in which a rank that advances is sure to be caught between calls.
	leastRunTime = 20 * time.Millisecond
)

// stackWatch follows the stack of one main thread.
type stackWatch struct {
	task       *trace.Task
	memory     *os.File
	slots      []int64 // by frame: where its return address lies, or zero
	windows    []window
	buffer     []byte
	changed    int64         // the highest address that has
	ran, delay time.Duration // as of the start
	failed     bool
}

// window is a part of a stack, as it was at first.
type window struct {
	from  int64
	first []byte
}

// watchStacks sets Steady in the main thread of each rank whose memory can be read.
func watchStacks(ctx context.Context, host *trace.Host) {
	sites := map[trace.SiteID]trace.Site{}
	for _, site := range host.Sites {
		sites[site.ID] = site
	}
	var watches []*stackWatch
	for _, r := range host.Ranks {
		i := slices.IndexFunc(r.Process.Tasks, func(t trace.Task) bool { return t.TID == r.PID && len(t.Stack) > 0 })
		memory, err := os.Open(fmt.Sprintf("/proc/%d/mem", r.PID))
		if err != nil {
			continue
		}
		defer memory.Close()
		if i >= 0 {
			if w := (&stackWatch{task: &r.Process.Tasks[i], memory: memory}); w.locate(r.PID, sites) {
				w.ran, w.delay = w.schedule()
				watches = append(watches, w)
			}
		}
	}
	for reads, end := 0, time.Now().Add(watchFor); reads < leastReads || time.Now().Before(end); reads++ {
		if ctx.Err() != nil || len(watches) == 0 {
			return
		}
		for _, w := range watches {
			w.read()
		}
		time.Sleep(watchEvery)
	}
	for _, w := range watches {
		w.conclude()
	}
}

// locate finds each frame's return address on the stack. Of several copies it takes the innermost,
// which errs towards seeing a change.
func (w *stackWatch) locate(pid int, sites map[trace.SiteID]trace.Site) bool {
	proc, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	areas, _ := proc.ProcMaps() // none, if it has just ended
	bases := map[string]uint64{}
	var start, end int64
	for _, area := range slices.Backward(areas) {
		if bases[area.Pathname] = uint64(area.StartAddr); area.Pathname == "[stack]" {
			start, end = int64(area.StartAddr), int64(area.EndAddr) //nolint:gosec // user addresses have 57 bits
		}
	}
	start = max(start, end-mostSearched)
	stack := make([]byte, end-start)
	if _, err := w.memory.ReadAt(stack, start); err != nil || end == 0 {
		return false
	}
	w.slots = make([]int64, len(w.task.Stack))
	for i, id := range w.task.Stack {
		site := sites[id]
		address := site.Offset
		if base := bases[site.Module]; address < base { // else the program is not position-independent
			address += base
		}
		if at := bytes.Index(stack, binary.NativeEndian.AppendUint64(nil, address)); at >= 0 && id != 0 && !site.Python {
			w.slots[i] = start + int64(at)
		}
	}
	known := slices.DeleteFunc(slices.Sorted(slices.Values(w.slots)), func(slot int64) bool { return slot == 0 })
	for i, slot := range known {
		from, to := max(slot-savedRegisters, start), slot+8
		if i+1 < len(known) {
			to = min(known[i+1], slot+mostWatched)
		}
		if n := len(w.windows) - 1; n >= 0 && from <= w.windows[n].from+int64(len(w.windows[n].first)) {
			from, w.windows = w.windows[n].from, w.windows[:n]
		}
		w.windows = append(w.windows, window{from, stack[from-start : to-start]})
	}
	for i := range w.windows {
		w.windows[i].first = bytes.Clone(w.windows[i].first) // lets go of the rest
	}
	return len(known) > 0
}

func (w *stackWatch) read() {
	for _, window := range w.windows {
		w.buffer = slices.Grow(w.buffer[:0], len(window.first))[:len(window.first)]
		if _, err := w.memory.ReadAt(w.buffer, window.from); err != nil {
			w.failed = true
		}
		for i := len(w.buffer) - 1; i >= 0 && window.from+int64(i) > w.changed; i-- {
			if w.buffer[i] != window.first[i] {
				w.changed = window.from + int64(i)
			}
		}
	}
}

// schedule returns how long the thread has had a core and has waited for one, or zeros.
func (w *stackWatch) schedule() (ran, delay time.Duration) {
	proc, _ := procfs.NewProc(w.task.TID) // if it is gone, reading its memory fails too
	stat, _ := proc.Schedstat()
	return time.Duration(stat.RunningNanoseconds), time.Duration(stat.WaitingNanoseconds) //nolint:gosec // centuries fit
}

func (w *stackWatch) conclude() {
	ran, delay := w.schedule()
	w.task.Starved = ran-w.ran < leastRunTime && delay-w.delay > leastRunTime
	if w.task.Watched = !w.failed; w.failed {
		return
	}
	if i := slices.IndexFunc(w.slots, func(slot int64) bool { return slot != 0 && slot-savedRegisters > w.changed }); i >= 0 {
		w.task.Steady = len(w.slots) - i
	}
}
