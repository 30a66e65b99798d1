package process

import (
	"bytes"
	"math"
	"slices"
	"strings"
	"time"

	"mpitrace/internal/record/stacks/unwind"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// mapsHold is how long a stack that leaves the known code is no reason to read the mappings again.
const mapsHold = time.Second

// Walker unwinds the samples of one rank, for one goroutine, and never stops a thread.
type Walker struct {
	pid    int
	rank   *target // nil until it is needed
	opened time.Time

	ioURing bool
}

// Sampled is the stack of a sample, whose sites have no symbols yet.
type Sampled struct {
	Sites []trace.Site // innermost first, and zero where frames are left out or cut off
	// In is the MPI function among the frames, and Caller the site that called it.
	In     calls.Func
	Caller trace.SiteID
	Whole  bool // it reaches the thread's first function, so a zero In is sure
	Helper bool // the thread is one of the MPI library's own
	// PythonLate says that the thread may have gone on before its Python frames were read.
	PythonLate bool
}

// NewWalker opens nothing yet. Close it after use.
func NewWalker(pid int) *Walker { return &Walker{pid: pid} }

// Close forgets the rank's mappings. The next use reads them again.
func (w *Walker) Close() {
	if w.rank != nil {
		w.rank.close()
		w.rank = nil
	}
}

func (w *Walker) target(tid int) *target {
	if w.rank == nil {
		w.rank = openTarget(w.pid, tid)
		w.opened = time.Now()
		w.ioURing = w.ioURing || slices.ContainsFunc(w.rank.Mappings, func(m unwind.Mapping) bool { return namesIOURing(m.Path) })
		w.rank.keepOnlyCode()
	}
	return w.rank
}

// keepOnlyCode forgets the mappings that unwinding does not need, which for many ranks would fill the agent's memory.
func (t *target) keepOnlyCode() {
	var kept []unwind.Mapping
	for i, m := range t.Mappings {
		if m.Path != "" && (m.Offset == 0 || t.areas[i].Perms.Execute) {
			m.Path = strings.Clone(m.Path) // it was part of its line
			kept = append(kept, m)
		}
	}
	t.Mappings, t.areas = kept, nil
}

// Copied unwinds a stack that was copied a moment ago. Python's frames are not in the copy, so they
// are read now, and only if it is fresh.
func (w *Walker) Copied(tid int, pc uint64, registers unwind.Registers, stack *unwind.Copy, fresh bool) Sampled {
	var python pythonStack
	if fresh {
		python = w.target(tid).pythonStack(tid)
	}
	frames, whole := w.unwind(tid, pc, registers, stack)
	late := len(python.frames) > 0 && !w.rank.stillInCall(frames, stack)
	if len(frames) > 0 && !factsOf(frames[0].Module).hasLines {
		frames[0].Offset = w.rank.Representative(pc) // with no line to tell them apart, addresses only take room
	}
	s := w.rank.sampled(tid, frames, whole, python)
	s.PythonLate = late
	return s
}

// Waiting unwinds a blocked thread from the registers that /proc shows. The result holds only if the
// thread is in the same wait afterwards.
func (w *Walker) Waiting(tid int, pc, sp uint64) Sampled {
	var registers unwind.Registers
	registers.Set(unwind.StackPointer, sp)
	frames, whole := w.unwind(tid, pc, registers, nil)
	return w.rank.sampled(tid, frames, whole, w.rank.pythonStack(tid))
}

// unwind reads the stack from the rank if there is no copy. A walk that ends at an address of no
// module may have met a library that was loaded since the mappings were read.
func (w *Walker) unwind(tid int, pc uint64, registers unwind.Registers, copied *unwind.Copy) (frames []unwind.Frame, whole bool) {
	for {
		rank := w.target(tid)
		stack, end := rank.Memory, uint64(math.MaxUint64)
		if copied != nil {
			stack, end = copied, copied.Start+uint64(len(copied.Bytes))
		}
		frames, whole = rank.Stack(stack, pc, registers)
		strayed := len(frames) == 0 || frames[len(frames)-1].CFA != 0 && frames[len(frames)-1].CFA <= end
		if whole || !strayed || time.Since(w.opened) < mapsHold {
			return frames, whole
		}
		w.Close()
	}
}

// RunsPython reports whether an interpreter has been found in the rank.
func (w *Walker) RunsPython() bool { return w.rank != nil && w.rank.python != nil }

// stillInCall reports whether the thread is still in the call from Python into native code in which
// it was sampled. The interpreter's frames on the way hold its position and the arguments.
func (t *target) stillInCall(frames []unwind.Frame, stack *unwind.Copy) bool {
	if t.python == nil {
		return false
	}
	from, to := t.python.CallSpan(frames)
	if from >= to || from < stack.Start || to > stack.Start+uint64(len(stack.Bytes)) {
		return false
	}
	now := make([]byte, to-from)
	_, err := t.Memory.ReadAt(now, int64(from))
	return err == nil && bytes.Equal(now, stack.Bytes[from-stack.Start:to-stack.Start])
}

func (t *target) sampled(tid int, frames []unwind.Frame, whole bool, python pythonStack) Sampled {
	s := Sampled{Whole: whole, Helper: whole && tid != t.pid && isHelper(frames), In: wrappedCall(frames)}
	if !whole && len(frames) > 0 {
		frames = append(frames, unwind.Frame{LeftOut: 1})
	}
	if t.python != nil {
		frames = t.python.Merge(frames, python.frames)
	}
	inside, outside := splitAtShim(frames)
	s.Sites = append(sitesOf(inside), sitesOf(outside)...)
	if callers := s.Sites[len(inside):]; s.In != 0 && len(callers) > 0 {
		s.Caller = callers[max(slices.IndexFunc(callers, func(site trace.Site) bool { return site.Python }), 0)].ID
	}
	return s
}

// Threads lists those of a process, and none once it has ended.
func Threads(pid int) []int { return processDir(pid).numbered("task") }

// RunTime is the CPU time of a thread so far.
func RunTime(pid, tid int) time.Duration {
	dir := processDir(pid).thread(tid)
	if ran, _ := dir.schedule(); ran > 0 {
		return ran
	}
	s, _ := dir.stat() // some kernels keep no schedstat
	return s.user + s.system
}
