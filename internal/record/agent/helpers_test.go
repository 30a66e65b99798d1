package agent

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"mpitrace/internal/record/parts"
	"mpitrace/internal/record/ring"
	"mpitrace/shim/calls"
	"mpitrace/shim/config"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("waited in vain for " + what)
		}
	}
}

func newRecording(t *testing.T, stallAfter time.Duration) config.Recording {
	return config.Recording{Parts: t.TempDir(), Agent: "/bin/false", StallAfter: stallAfter, BPF: "off"}
}

func startSleep(t *testing.T) *os.Process {
	child := exec.Command("sleep", "600")
	must(t, child.Start())
	t.Cleanup(func() { _, _ = child.Process.Kill(), child.Wait() })
	return child.Process
}

func openJob(t *testing.T, dir string) *trace.Job {
	opened, err := trace.Open(dir)
	must(t, err)
	t.Cleanup(func() { must(t, opened.Close()) })
	return opened.Jobs[0]
}

// slowStore is a real store whose disk hangs while it is locked.
type slowStore struct {
	store
	disk           sync.RWMutex
	pulses, frozen atomic.Int64
}

func (s *slowStore) awaitDisk() {
	s.disk.RLock()
	defer s.disk.RUnlock()
}

func (s *slowStore) Append(chunk []byte, calls uint64) {
	s.awaitDisk()
	s.store.Append(chunk, calls)
}

func (s *slowStore) WriteState(host *trace.Host) error {
	s.awaitDisk()
	return s.store.WriteState(host)
}

func (s *slowStore) WritePulse(pulse *trace.Pulse) error {
	s.awaitDisk()
	defer s.pulses.Add(1)
	return s.store.WritePulse(pulse)
}

func (s *slowStore) Frozen() bool {
	frozen := s.store.Frozen()
	if frozen {
		s.frozen.Add(1)
	}
	return frozen
}

func newSlowStore(dir string) *slowStore {
	return &slowStore{store: parts.Create(dir, parts.Options{Job: "job", Host: "host", NoSync: true})}
}

// testSource counts its reports. With a gate, it gathers until that is closed.
type testSource struct {
	gate    chan struct{}
	reports atomic.Int64
}

func (s *testSource) prepare(*agent, occasion) bool { return true }
func (s *testSource) report(*agent)                 { s.reports.Add(1) }

func (s *testSource) gather() {
	if s.gate != nil {
		<-s.gate
	}
}

// testJob is a running agent with one rank: a sleeping process, whose shim the test plays.
type testJob struct {
	dir     string
	store   *slowStore
	process *os.Process
	stopped chan error

	connection net.Conn
	header     *shm.Header
	thread     *shm.Thread
	ring       []uint64
	calls      uint64
	answered   atomic.Bool
}

func startJob(t *testing.T, stallAfter time.Duration, sources ...source) *testJob {
	a := newAgent(newRecording(t, stallAfter))
	j := &testJob{dir: a.recording.Parts, store: newSlowStore(a.recording.Parts), process: startSleep(t), stopped: make(chan error, 1)}
	a.job, a.clock = "job", ring.NewClock(false)
	a.start(j.store)
	for _, s := range sources {
		a.sources = append(a.sources, &runner{source: s, subject: "a test's source"})
	}
	a.admit(j.arrive(t, uint64(a.clock.Now())))
	_, err := j.connection.Read(make([]byte, 256)) // the welcome
	must(t, err)
	go func() {
		a.run(nil)
		j.stopped <- a.close()
	}()
	return j
}

func (j *testJob) arrive(t *testing.T, now uint64) arrival {
	fd, err := unix.MemfdCreate("test", unix.MFD_CLOEXEC)
	must(t, err)
	threadAt, words := shm.ThreadRegion(0)
	size, _ := shm.ThreadRegion(1)
	must(t, unix.Ftruncate(fd, size))
	data, err := unix.Mmap(fd, 0, int(size), unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	must(t, err)
	t.Cleanup(func() { must(t, unix.Munmap(data)) })
	copy(data[shm.HelloAt:], "0\x00/app\x00\x00\x00\x00PMI_JOBID=1\x00PMI_RANK=0\x00PMI_SIZE=1")
	j.header, j.thread = (*shm.Header)(unsafe.Pointer(&data[0])), (*shm.Thread)(unsafe.Pointer(&data[threadAt]))
	j.ring = unsafe.Slice((*uint64)(unsafe.Pointer(&data[threadAt+shm.ThreadSize])), words)
	*j.header = shm.Header{Version: shm.Version, Size: 1, Threading: 1, Threads: 1, Started: now}

	barrier := shm.Signature{Function: uint16(calls.Lookup("MPI_Barrier")), Comm: uint64(trace.World), Peer: trace.NoPeer}
	j.put(shm.TagDefine<<48 | 1)
	j.put(unsafe.Slice((*uint64)(unsafe.Pointer(&barrier)), unsafe.Sizeof(barrier)/8)...)
	j.put(0, shm.TagLongCall<<48|1, now, now)
	j.calls++

	memory, err := ring.Map(fd, j.process.Pid)
	must(t, err)
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	must(t, err)
	var ends [2]net.Conn
	for i, fd := range pair {
		file := os.NewFile(uintptr(fd), fmt.Sprint("end ", i))
		ends[i], err = net.FileConn(file)
		must(t, err)
		must(t, file.Close())
	}
	j.connection = ends[0]
	return arrival{connection: ends[1], memory: memory}
}

func (j *testJob) put(words ...uint64) {
	head := atomic.LoadUint64(&j.thread.Head)
	for i, word := range words {
		j.ring[(head+uint64(i))%uint64(len(j.ring))] = word
	}
	atomic.StoreUint64(&j.thread.Head, head+uint64(len(words)))
}

// fillQuarter logs a quarter of a ring of calls, and waits until the agent has made room again.
func (j *testJob) fillQuarter(t *testing.T) {
	words := make([]uint64, len(j.ring)/4)
	for i := range words {
		words[i] = 1<<48 | 1
	}
	j.put(words...)
	j.calls += uint64(len(words))
	j.tell(t, shm.Drain)
	eventually(t, "room in the ring", func() bool {
		return atomic.LoadUint64(&j.thread.Head)-atomic.LoadUint64(&j.thread.Tail) < uint64(len(words))
	})
}

func (j *testJob) tell(t *testing.T, request byte) {
	_, err := j.connection.Write([]byte{request})
	must(t, err)
}

func (j *testJob) beginExit(t *testing.T) {
	atomic.StoreUint32(&j.header.Exiting, 1)
	j.tell(t, shm.Flush)
	go func() {
		_, err := j.connection.Read(make([]byte, 1))
		j.answered.Store(err == nil)
	}()
}

func (j *testJob) end(t *testing.T) {
	_, _ = j.process.Kill(), j.connection.Close()
	eventually(t, "the agent's end", func() bool { return len(j.stopped) > 0 })
	must(t, <-j.stopped)
}
