package process

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/internal/record/stacks/unwind"
	"mpitrace/trace"
)

// waitingStack first unwinds from the two registers that /proc shows, which needs no stop. Where a
// frame depends on another register, it stops the thread if that leaves no mark.
func (t *thread) waitingStack(rank *target, w *wait, mayWake bool) ([]unwind.Frame, error) {
	frames, whole := rank.Stack(w.pc, unwind.Registers{unwind.StackPointer: w.sp})
	t.python = rank.pythonStack(t.tid)
	if again, _ := t.dir.wait(); again == nil || again.sp != w.sp || again.pc != w.pc {
		return nil, errors.New("the thread woke while its stack was read")
	}
	switch {
	case whole || t.tid != rank.pid && isHelper(frames):
		return frames, nil
	case !mayWake:
		return frames, errors.New("the thread is suspended or in uninterruptible sleep, so it was not stopped")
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
func (t *target) resumes(w *wait) bool {
	if w.number == unix.SYS_READ {
		info, err := os.Stat(t.descriptorPath(w.args[0]))
		return err == nil && info.Mode()&os.ModeNamedPipe != 0
	}
	return w.kind().resumes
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
// sched_yield or a poll, can't be cut short.
func (t *thread) stackInMPI(rank *target, mayWake bool) (frames []unwind.Frame, err error) {
	if rank.err != nil {
		return nil, rank.err
	}
	w, err := t.dir.wait()
	switch {
	case err != nil:
		return nil, denied(err)
	case w != nil:
		if frames, err = t.waitingStack(rank, w, mayWake); err == nil || !mayWake || !rank.resumes(w) {
			return frames, err
		}
	}
	return t.stoppedStack(rank)
}

func (t *thread) stoppedStack(rank *target) ([]unwind.Frame, error) {
	c, err := captureThread(t.tid, rank)
	if err != nil {
		return nil, err
	}
	stopped := rank.Process
	stopped.Memory, t.python = c, c.python
	frames, whole := stopped.Stack(c.pc, c.registers)
	if !whole {
		return frames, errors.New("it passes through code without unwind tables, changed while it was read, or is over a million frames deep")
	}
	return frames, nil
}
