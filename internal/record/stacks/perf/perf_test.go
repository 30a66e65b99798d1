package perf

import (
	"crypto/sha512"
	"errors"
	"runtime"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/internal/test/mpitest"
)

// compute goes by the thread's CPU time, which a loaded machine does not shorten.
func compute(span time.Duration) {
	used := func() time.Duration {
		var now unix.Timespec
		_ = unix.ClockGettime(unix.CLOCK_THREAD_CPUTIME_ID, &now)
		return time.Duration(now.Nano())
	}
	for data, end := make([]byte, 1<<16), used()+span; used() < end; {
		sha512.Sum512(data)
	}
}

func TestAFullRingTellsOfItsLoss(t *testing.T) {
	err := Check()
	mpitest.Need(t, err == nil, "%v", err)
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for size := smallest; size <= largest; size *= 2 {
		event, err := Open(unix.Gettid(), size, time.Millisecond, false)
		mpitest.Must(t, err)
		// The second filling wraps around the ring, and tells of what the first has lost.
		var lost uint64
		for deadline := time.Now().Add(time.Minute); lost == 0 && time.Now().Before(deadline); {
			count := 0
			compute(20 * time.Millisecond)
			lost = event.Read(func(s *Sample) {
				if count++; s.PC == 0 || s.Stack.Start == 0 || len(s.Stack.Bytes) > size.stack() {
					t.Errorf("a sample has pc %x and %d bytes at %x", s.PC, len(s.Stack.Bytes), s.Stack.Start)
				}
			})
			if count > size.Samples()+1 {
				t.Errorf("a ring of %d bytes held %d samples", size, count)
			}
		}
		if event.Close(); lost == 0 {
			t.Errorf("a ring of %d bytes never told of a loss", size)
		}
	}
}

func TestTheBudgetLeavesMostLockedMemoryToTheJob(t *testing.T) {
	var limit unix.Rlimit
	mpitest.Must(t, unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit))
	defer func() { _ = unix.Setrlimit(unix.RLIMIT_MEMLOCK, &limit) }()
	mpitest.Must(t, unix.Setrlimit(unix.RLIMIT_MEMLOCK, &unix.Rlimit{Cur: 64 << 10, Max: limit.Max}))
	if err := Check(); Budget() != 8<<10 || !errors.Is(err, ErrLockedMemory) {
		t.Errorf("under ulimit -l 64 the budget is %d, and the check says %v", Budget(), err)
	}
}
