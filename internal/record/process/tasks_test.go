package process

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"mpitrace/internal/record/stacks/unwind"
	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

var wholeStack = []string{"inner", "outer", "main"}

func TestStacks(t *testing.T) {
	for _, flags := range []string{"-O0", "-O2", "-O2 -no-pie -fno-omit-frame-pointer"} {
		program := compile(t, strings.Fields(flags)...)
		for mode, want := range map[string]struct {
			activity trace.Activity
			stack    []string
		}{
			"spin":       {trace.Computing, []string{"spin", "inner", "outer", "main"}},
			"handler":    {trace.Computing, []string{"spin", "spin_in_handler", "inner", "outer", "main"}},
			"long-sleep": {trace.Sleeping, wholeStack},
			"read":       {trace.Blocked, wholeStack},
			"poll":       {trace.Blocked, wholeStack},
			"join":       {trace.AwaitingThread, wholeStack},
		} {
			t.Run(flags+" "+mode, func(t *testing.T) {
				s := start(t, program, mode)
				for range 2 { // a call that was resumed must look the same
					s.await(t, want.activity, want.stack...)
				}
			})
		}
	}
}

// Without optimisation the outer frames need a stop, so each of these waits is either stopped or spared.
func TestWaitsGoOnAsBefore(t *testing.T) {
	program := compile(t, "-O0")
	for mode, spared := range map[string]bool{"read": false, "poll": false, "epoll": true, "write": true} {
		t.Run(mode, func(t *testing.T) {
			s := start(t, program, mode)
			for range 3 {
				task := s.await(t, trace.Blocked, "inner")
				if spared && !strings.Contains(task.NoStack, "cut short its "+mode) {
					t.Errorf("want the reason why it was not stopped: %+v", task)
				}
			}
			s.wantUndisturbed(t)
		})
	}
	t.Run("sleep", func(t *testing.T) {
		s := start(t, program, "sleep")
		for range 50 {
			Tasks(s.pid, nil, nil)
		}
		s.wantUndisturbed(t)
	})
	t.Run("computing between waits", func(t *testing.T) {
		s := start(t, program, "flicker")
		for range 40 {
			Tasks(s.pid, nil, nil)
		}
		s.signal(t, finishSignal)
		s.wantUndisturbed(t)
	})
}

func TestLoopOfShortSleepsIsNotComputing(t *testing.T) {
	const looks = 40
	s, computing := start(t, compile(t, "-O2"), "doze"), 0
	s.await(t, trace.Sleeping, "inner")
	for range looks {
		if tasks, _ := Tasks(s.pid, nil, nil); tasks[0].Activity == trace.Computing {
			computing++
		}
	}
	if computing > looks/4 { // a crowded host may keep it from its next sleep
		t.Errorf("it computes in %d of %d looks", computing, looks)
	}
}

func TestStopThatCatchesAWaitIsUndone(t *testing.T) {
	if runtime.GOARCH != "amd64" {
		t.Skip("only x86-64 can repeat the call")
	}
	s := start(t, compile(t), "epoll")
	s.await(t, trace.Blocked)
	rank := openTarget(s.pid, s.pid)
	defer rank.close()
	_, err := captureThread(s.pid, rank)
	mpitest.Must(t, err)
	s.wantUndisturbed(t)
}

func TestNoSignalIsLost(t *testing.T) {
	const signals = 3000
	s := start(t, compile(t, "-O2"), "spin")
	rank := openTarget(s.pid, s.pid)
	defer rank.close()
	for i := range signals {
		s.signal(t, countSignal) // real-time signals queue
		if i%30 == 0 {
			_, err := captureThread(s.pid, rank)
			mpitest.Must(t, err)
		}
	}
	s.signal(t, finishSignal)
	if got := s.wantUndisturbed(t); got != "3000\n" {
		t.Errorf("it got %q of %d signals", got, signals)
	}
}

func TestDeadTracerLeavesNothingStopped(t *testing.T) {
	s := start(t, compile(t, "-O2"), "spin")
	var stop func(done chan<- error)
	stop = func(done chan<- error) {
		runtime.LockOSThread() // the thread ends with this goroutine, unless it is the main one
		if unix.Gettid() == os.Getpid() {
			other := make(chan error)
			go stop(other)
			done <- <-other
			runtime.UnlockOSThread()
			return
		}
		_, _ = unix.PtraceSeize(s.pid), unix.PtraceInterrupt(s.pid)
		_, err := awaitStop(s.pid)
		if process, _ := Process(s.pid, nil); process.Stopped {
			t.Error("our own stop counts as a suspension")
		}
		done <- err
	}
	done := make(chan error)
	go stop(done)
	mpitest.Must(t, <-done)
	s.signal(t, finishSignal)
	s.wantUndisturbed(t)
}

func TestBlockedOnWhat(t *testing.T) {
	program := compile(t, "-O2")
	file, err := os.Create(filepath.Join(t.TempDir(), "a lock"))
	mpitest.Must(t, err)
	defer file.Close()
	mpitest.Must(t, unix.Flock(int(file.Fd()), unix.LOCK_EX))
	mpitest.Must(t, unix.FcntlFlock(file.Fd(), unix.F_SETLK, &unix.Flock_t{Type: unix.F_WRLCK}))
	for _, call := range []string{"flock", "flock", "fcntl"} { // the second queues behind the first
		task := start(t, program, call, file.Name()).await(t, trace.Blocked, wholeStack...)
		if task.Syscall != call || task.On != file.Name() || task.HeldBy != os.Getpid() {
			t.Errorf("want %s on %s, held by %d: %+v", call, file.Name(), os.Getpid(), task)
		}
	}
	fifo := filepath.Join(t.TempDir(), "fifo")
	mpitest.Must(t, unix.Mkfifo(fifo, 0o600))
	if task := start(t, program, "fifo", fifo).await(t, trace.Blocked, wholeStack...); task.Syscall != "open" || task.On != fifo {
		t.Errorf("want open on %s: %+v", fifo, task)
	}
}

func TestThreadsToLeaveAlone(t *testing.T) {
	s := start(t, compile(t, "-O2"), "join")
	worker := s.await(t, trace.Computing, "spin", "worker")
	tasks, sites := Tasks(s.pid, []int{worker.TID}, []int{s.pid})
	if len(tasks) != 1 || tasks[0].TID != s.pid || tasks[0].Activity != "" || len(sites) == 0 {
		t.Errorf("want only the thread in MPI, with a stack and no activity: %+v", tasks)
	}
	libc, mpi, program := unwind.Frame{Module: "/lib/libc.so.6"}, unwind.Frame{Module: "/lib/libopen-pal.so.40"}, unwind.Frame{Module: "/a.out"}
	if !isHelper([]unwind.Frame{libc, mpi, libc}) || isHelper([]unwind.Frame{libc, mpi, program, libc}) {
		t.Error("a helper is a thread that began in the MPI library")
	}
}

func TestDeniedStackSaysWhy(t *testing.T) {
	s := start(t, compile(t, "-O2"), "undumpable")
	runtime.LockOSThread() // capabilities belong to the thread, which ends with the test
	mpitest.Must(t, unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &new([2]unix.CapUserData)[0]))
	tasks, _ := Tasks(s.pid, nil, nil)
	if len(tasks) != 1 || tasks[0].Activity == "" || !strings.Contains(tasks[0].NoStack, "ptrace is denied") {
		t.Errorf("want an activity and the reason: %+v", tasks)
	}
}

func TestCheckStacks(t *testing.T) {
	mpitest.Must(t, CheckStacks())
}

func TestADeepStackKeepsBothEnds(t *testing.T) {
	task := start(t, compile(t, "-O0"), "deep").await(t, trace.Computing, "spin", "descend", "inner", "outer", "main")
	if depth := len(task.Stack) + task.LeftOut; len(task.Stack) != 129 || task.Stack[96] != 0 || depth < 100_000 || depth > 100_020 {
		t.Errorf("got %d frames, and %d left out", len(task.Stack), task.LeftOut)
	}
}
