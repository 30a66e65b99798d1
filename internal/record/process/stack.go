package process

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/internal/record/stacks/unwind"
	"mpitrace/trace"
)

// mostTries bounds the looks at a thread whose stack comes out broken, as it may at some moments only.
const mostTries = 3

var errWoke = errors.New("the thread woke while its stack was read")

// waitingStack first unwinds from the two registers that /proc shows, which needs no stop. Where a
// frame depends on another register, it stops the thread if that leaves no mark.
func (t *thread) waitingStack(rank *target, w *wait, mayWake bool) ([]unwind.Frame, error) {
	var registers unwind.Registers
	registers.Set(unwind.StackPointer, w.sp)
	frames, whole := rank.Stack(rank.Memory, w.pc, registers)
	t.python = rank.pythonStack(t.tid)
	if again, _ := t.dir.wait(); again == nil || again.sp != w.sp || again.pc != w.pc {
		return nil, errWoke
	}
	switch {
	case whole || t.tid != rank.pid && isHelper(frames):
		return frames, nil
	case !mayWake:
		return frames, errors.New("the thread is suspended or in uninterruptible sleep, so it was not stopped")
	case slices.ContainsFunc(frames, inMPILibrary) && rank.mpiResumes(w):
	case !rank.resumes(w) || t.countWaits() > t.waits+1: // one that wakes often may be in another call by now
		return frames, fmt.Errorf("the thread was not stopped, since that could cut short its %s", cmp.Or(w.kind().name, "wait"))
	}
	all, err := t.stoppedStack(rank)
	if len(all) < len(frames) {
		return frames, err
	}
	return all, err
}

// resumes says whether a stop would go unnoticed. A read does on a pipe, where it has taken nothing yet.
func (t *target) resumes(w *wait) bool { return w.kind().resumes || t.reads(w, os.ModeNamedPipe) }

// mpiResumes adds the waits of MPI libraries for their launcher and for events. A stop can only begin
// the timeouts of these anew.
func (t *target) mpiResumes(w *wait) bool {
	return t.resumes(w) || t.reads(w, os.ModeSocket) || undoesInterruptions && strings.HasPrefix(w.kind().name, "epoll_")
}

func (t *target) reads(w *wait, kind os.FileMode) bool {
	if w.number != unix.SYS_READ {
		return false
	}
	info, err := os.Stat(t.descriptorPath(w.args[0]))
	return err == nil && info.Mode()&kind != 0
}

// runningStack stops only a thread that computes in its own code. One that keeps entering the kernel
// might be caught in a call that a stop cuts short, so its stack is read when it next waits.
func (t *thread) runningStack(rank *target, task *trace.Task, now stat) ([]unwind.Frame, error) {
	inKernel := now.system-t.before.system > now.user-t.before.user
	if t.before.state == running && t.countWaits() == t.waits && !inKernel {
		return t.stoppedStack(rank)
	}
	for deadline := time.Now().Add(observation); time.Now().Before(deadline); time.Sleep(observation / 50) {
		if w, _ := t.dir.wait(); w != nil {
			if t.sleepsInLoop() {
				rank.describeWait(task, w)
			}
			if frames, err := t.waitingStack(rank, w, true); len(frames) > 0 {
				return frames, err
			}
		}
	}
	return nil, errors.New("the thread is busy with system calls, which a stop could cut short")
}

// stackInMPI stops a thread that spins, even through the kernel: a call that never waits, such as
// sched_yield or a poll, can't be cut short. One that does wait, as for a file, is read in its wait.
func (t *thread) stackInMPI(rank *target, mayWake bool) ([]unwind.Frame, error) {
	if rank.err != nil {
		return nil, rank.err
	}
	spins := t.before.state == running && t.countWaits() == t.waits
	for deadline := time.Now().Add(observation); ; time.Sleep(observation / 50) {
		w, err := t.dir.wait()
		late := time.Now().After(deadline)
		switch {
		case err != nil:
			return nil, denied(err)
		case w != nil:
			frames, err := t.waitingStack(rank, w, mayWake)
			if errors.Is(err, errWoke) && rank.mpiResumes(w) { // a loop of short sleeps
				return t.stoppedStack(rank)
			}
			if err == nil || late || t.before.state != running && t.countWaits() == t.waits {
				return frames, err
			}
		case spins || late:
			return t.stoppedStack(rank)
		}
	}
}

func (t *thread) stoppedStack(rank *target) (frames []unwind.Frame, err error) {
	for range mostTries {
		c, err := captureThread(t.tid, rank)
		if err != nil {
			return frames, err
		}
		var whole bool
		t.python = c.python
		if frames, whole = rank.Stack(&c.stack, c.pc, c.registers); whole {
			return frames, nil
		}
	}
	return frames, errors.New("it passes through code without unwind tables, changed while it was read, or is over a million frames deep")
}
