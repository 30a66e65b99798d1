package process

import (
	"encoding/binary"
	"io"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"mpitrace/internal/record/stacks/unwind"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// Dying returns the thread that waits to end a rank, and the fault behind that if there is one. A
// signal of handled is that fault only if the thread has not left its handler.
func Dying(pid int, death shm.Moment, handled []shm.Moment) (*trace.Task, *trace.Fault, []trace.Site) {
	t := &thread{tid: int(death.Tid)}
	rank := openTarget(pid, t.tid)
	defer rank.close()
	cause := death
	frames, whole := rank.stackAt(death)
	if first, found := rank.unfinished(death, frames, handled); found {
		cause = first
		frames, whole = rank.stackAt(first)
	}
	signal := unix.Signal(cause.Signal)
	switch {
	case signal == 0:
		for len(frames) > 0 && (isOurs(frames[0]) || hasPrefix(filepath.Base(frames[0].Module), "ld-")) {
			frames = frames[1:]
		}
	case signal != unix.SIGABRT && cause.Code <= 0 && cause.Sender == 0: // a handler may have raised its signal anew
		frames = frames[1+slices.IndexFunc(frames, func(f unwind.Frame) bool { return f.Signal }):]
	}

	task := &trace.Task{TID: t.tid}
	if rank.err != nil {
		task.NoStack = rank.err.Error()
	} else if !whole {
		task.NoStack = "it passes through code without unwind tables, is damaged, or is over a million frames deep"
	}
	t.python = rank.pythonStack(t.tid)
	sites := rank.setStack(task, t.withPython(rank, task, frames), nil)
	if signal == 0 || signal == unix.SIGABRT && death.Signal == cause.Signal && cause.Sender == 0 {
		return task, nil, sites
	}
	return task, rank.describeFault(cause), sites
}

// Uncaught returns the frames of the Python traceback at an address, innermost first.
func Uncaught(pid int, traceback uint64) (ids []trace.SiteID, sites []trace.Site) {
	rank := openTarget(pid, pid)
	defer rank.close()
	if rank.python != nil {
		sites = pythonSites(rank.python.TracebackAt(traceback))
	}
	for _, site := range sites {
		ids = append(ids, site.ID)
	}
	return ids, sites
}

func (t *target) stackAt(moment shm.Moment) (frames []unwind.Frame, whole bool) {
	pc, registers := unwind.FromContext(moment.Registers[:])
	if frames, whole = t.Stack(t.Memory, pc, registers); len(frames) == 0 && moment.Code > 0 && moment.Address == pc {
		return t.StackOfBadCall(registers)
	}
	return frames, whole
}

// unfinished returns the outermost signal whose handler is on the stack. One that was raised anew in
// its handler arrives as that returns, with the registers of the first.
func (t *target) unfinished(death shm.Moment, frames []unwind.Frame, handled []shm.Moment) (shm.Moment, bool) {
	for _, frame := range slices.Backward(frames) {
		if !frame.Signal {
			continue
		}
		var saved shm.Moment
		registers := saved.Registers[:unwind.ContextWords]
		if binary.Read(io.NewSectionReader(t.Memory, int64(frame.SP+unwind.ContextAt), 8*unwind.ContextWords), binary.LittleEndian, registers) != nil {
			continue
		}
		if i := slices.IndexFunc(handled, func(m shm.Moment) bool { return m.Registers == saved.Registers }); i >= 0 {
			return handled[i], true
		}
	}
	for _, m := range handled {
		if death.Code <= 0 && m.Signal == death.Signal && m.Registers == death.Registers {
			return m, true
		}
	}
	return shm.Moment{}, false
}
