package process

import (
	"os"
	"slices"
	"strings"
	"testing"

	"mpitrace/internal/record/stacks/unwind"
	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

// capturedSubject returns a process that waits, and a copy of its stack that nothing backs.
func capturedSubject(t testing.TB, program string) (*subject, *target, *capture) {
	s := start(t, program, "poll")
	s.await(t, trace.Blocked, wholeStack...)
	rank := openTarget(s.pid, s.pid)
	t.Cleanup(rank.close)
	c, err := captureThread(s.pid, rank)
	mpitest.Must(t, err)
	c.stack.Rest = nil
	return s, rank, c
}

func TestACopiedStackIsUnwoundAsFarAsItReaches(t *testing.T) {
	_, rank, c := capturedSubject(t, compile(t, "-O2"))
	all, whole := rank.Stack(&c.stack, c.pc, c.registers)
	if !whole {
		t.Fatalf("the stack is broken: %+v", all)
	}
	for i := range all[1:] {
		if all[i].CFA != all[i+1].SP || all[i].SP > all[i].CFA {
			t.Errorf("frame %d does not end where its caller's begins: %+v", i, all)
		}
	}
	c.stack.Bytes = c.stack.Bytes[:all[2].SP-c.stack.Start]
	if frames, whole := rank.Stack(&c.stack, c.pc, c.registers); whole || len(frames) != 3 || frames[2].Offset != all[2].Offset {
		t.Errorf("want the first three of %+v, got %+v", all, frames)
	}
}

func TestAReplacedProgramKeepsItsOwnTables(t *testing.T) {
	program := compile(t, "-O0")
	old := start(t, program, "poll")
	old.await(t, trace.Blocked, wholeStack...)
	before, _ := Tasks(old.pid, nil, nil)
	mpitest.Must(t, os.Rename(compile(t, "-O2"), program))
	start(t, program, "poll").await(t, trace.Blocked, wholeStack...)
	mpitest.Eventually(t, stopLimit*60, "the old program's stack", func() bool {
		after, sites := Tasks(old.pid, nil, nil)
		return after[0].NoStack == "" && len(after[0].Stack) == len(before[0].Stack) &&
			slices.ContainsFunc(sites, func(s trace.Site) bool { return strings.HasPrefix(s.Module, program) })
	})
}

// A running thread is caught anywhere: in prologues, in the vDSO, and in PLTs with and without tables.
func TestEveryStopOfARunningThreadGivesAWholeStack(t *testing.T) {
	for _, flags := range []string{"-O2", "-O2 -Wl,--no-ld-generated-unwind-info"} {
		s := start(t, compile(t, strings.Fields(flags)...), "calls")
		s.await(t, trace.Computing, wholeStack...)
		rank := openTarget(s.pid, s.pid)
		defer rank.close()
		for range 200 {
			c, err := captureThread(s.pid, rank)
			mpitest.Must(t, err)
			if frames, whole := rank.Stack(&c.stack, c.pc, c.registers); !whole {
				t.Fatalf("with %s the stack ends early: %+v", flags, frames)
			}
		}
		s.signal(t, finishSignal)
		s.wantUndisturbed(t)
	}
}

func TestOurOwnFramesAreDropped(t *testing.T) {
	libc, mpi, program := unwind.Frame{Module: "/lib/libc.so.6"}, unwind.Frame{Module: "/lib/libmpi.so.40"}, unwind.Frame{Module: "/a.out"}
	shim, preload := unwind.Frame{Module: "/lib/libmpitrace-shim.so"}, unwind.Frame{Module: "/lib/libmpitrace-preload.so"}
	inside, outside := splitAtShim([]unwind.Frame{libc, shim, mpi, shim, preload, program, libc})
	if len(inside) != 2 || inside[1] != mpi || len(outside) != 2 || outside[0] != program {
		t.Errorf("got %v inside MPI, and %v outside", inside, outside)
	}
}

func BenchmarkUnwindCopiedStack(b *testing.B) {
	_, rank, c := capturedSubject(b, compile(b, "-O2"))
	var frames []unwind.Frame
	for b.Loop() {
		frames, _ = rank.Stack(&c.stack, c.pc, c.registers)
	}
	b.ReportMetric(float64(len(frames)), "frames")
}
