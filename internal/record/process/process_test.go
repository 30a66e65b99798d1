package process

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

func (s *subject) awaitProcess(t *testing.T, what string, holds func(trace.Process) bool) {
	t.Helper()
	mpitest.Eventually(t, 20*time.Second, what, func() bool {
		process, err := Process(s.pid, []int{s.pid})
		mpitest.Must(t, err)
		return holds(process)
	})
}

func isStopped(p trace.Process) bool { return p.Stopped }

func TestProcessShowsBindingAndDelay(t *testing.T) {
	var allowed, one unix.CPUSet
	mpitest.Must(t, unix.SchedGetaffinity(0, &allowed))
	cpu := 0
	for !allowed.IsSet(cpu) {
		cpu++
	}
	one.Set(cpu)
	program := compile(t, "-O2")
	a, b := start(t, program, "spin"), start(t, program, "spin")
	mpitest.Must(t, unix.SchedSetaffinity(a.pid, &one))
	mpitest.Must(t, unix.SchedSetaffinity(b.pid, &one))
	a.awaitProcess(t, "CPU time and delay on a shared core", func(p trace.Process) bool {
		return p.CPUs == strconv.Itoa(cpu) && p.CPUTime > 50*time.Millisecond && p.RunDelay > 50*time.Millisecond && !p.Stopped
	})
}

func TestStoppedProcessStaysStopped(t *testing.T) {
	s := start(t, compile(t, "-O2"), "spin")
	s.signal(t, syscall.SIGSTOP)
	s.await(t, trace.Suspended)
	s.awaitProcess(t, "the stop", isStopped)
	s.signal(t, syscall.SIGCONT)
	s.await(t, trace.Computing, "spin")
}

func TestFrozenProcess(t *testing.T) {
	mpitest.NeedRoot(t)
	mounts, _ := filepath.Glob("/sys/fs/cgroup/unified")
	group, err := os.MkdirTemp(append(mounts, "/sys/fs/cgroup")[0], "mpitrace-test")
	mpitest.Need(t, err == nil, "it needs a cgroup: %v", err)
	t.Cleanup(func() {
		mpitest.Eventually(t, 20*time.Second, "the cgroup to empty", func() bool { return os.Remove(group) == nil })
	})
	s := start(t, compile(t, "-O2"), "spin")
	mpitest.Must(t, os.WriteFile(group+"/cgroup.procs", []byte(strconv.Itoa(s.pid)), 0))
	mpitest.Must(t, os.WriteFile(group+"/cgroup.freeze", []byte("1"), 0))
	s.awaitProcess(t, "the freeze", isStopped)
	s.await(t, trace.Suspended)
}

func TestWatch(t *testing.T) {
	program := compile(t, "-O2")
	await := func(w *Watcher) (end *trace.End) {
		mpitest.Eventually(t, 20*time.Second, "the end", func() (ended bool) {
			end, ended = w.Ended()
			return ended
		})
		return end
	}
	for _, pidfd := range []bool{true, false} {
		watch := func(mode string) (*subject, *Watcher) {
			s := start(t, program, mode)
			w := Watch(s.pid)
			if !pidfd {
				w.Close()
			}
			return s, w
		}

		s, w := watch("leave")
		s.await(t, trace.Computing, "worker")
		if end, ended := w.Ended(); ended {
			t.Errorf("a process whose main thread has left counts as ended: %+v", end)
		}
		mpitest.Must(t, s.parent.Process.Signal(syscall.SIGSTOP)) // so that it stays a zombie
		mpitest.Eventually(t, 20*time.Second, "the parent's stop", func() bool {
			parent, _ := Process(s.parent.Process.Pid, nil)
			return parent.Stopped
		})
		s.signal(t, syscall.SIGKILL)
		if end := await(w); *end != (trace.End{Kind: trace.Signaled, Signal: "SIGKILL"}) {
			t.Errorf("zombie: %+v", end)
		}

		w = Watch(s.pid)
		w.Close()
		w.Glimpse()
		mpitest.Must(t, s.parent.Process.Signal(syscall.SIGCONT))
		_ = s.parent.Wait()
		if end := await(w); end.Signal != "SIGKILL" {
			t.Errorf("glimpsed, and then collected by its parent: %+v", end)
		}

		s, w = watch("no such mode")
		_ = s.parent.Wait()
		if end := await(w); end.Kind != trace.Vanished && (!pidfd || *end != trace.End{Kind: trace.Exited, Status: 3}) {
			t.Errorf("collected by its parent, pidfd %v: %+v", pidfd, end)
		}
	}
	reused := Watch(os.Getpid())
	reused.Close()
	reused.started--
	if end := await(reused); end.Kind != trace.Vanished {
		t.Errorf("another process with the pid: %+v", end)
	}
}

func TestMachine(t *testing.T) {
	if m := Machine(); m.CPUModel == "" || m.CPUs < runtime.NumCPU() || m.Kernel == "" || m.Arch == "" || m.Boot == "" {
		t.Errorf("incomplete: %+v", m)
	}
	if got := cpuModel("processor\t: 0\nCPU implementer\t: 0x41\nCPU part\t: 0xd40\n"); got != "ARM implementer 0x41 part 0xd40" {
		t.Error(got)
	}
}

func TestCPUListsRoundTrip(t *testing.T) {
	random, file := rand.New(rand.NewPCG(1, 2)), filepath.Join(t.TempDir(), "cpulist")
	for range 200 {
		var set, outside unix.CPUSet
		for range random.IntN(300) {
			set.Set(random.IntN(200))
		}
		mpitest.Must(t, os.WriteFile(file, []byte(formatSet(&set)+"\n"), 0o600))
		if readCPUs(file) != set {
			t.Fatalf("%q does not read back", formatSet(&set))
		}
		outside.Set(200)
		if got := nodesOf(&outside, map[int]unix.CPUSet{0: set, 1: outside}); got != "1" {
			t.Fatalf("nodes %q", got)
		}
	}
}

func BenchmarkProcess(b *testing.B) {
	s := start(b, compile(b, "-O2"), "spin")
	for b.Loop() {
		_, _ = Process(s.pid, nil)
	}
}
