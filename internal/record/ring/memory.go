package ring

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"mpitrace/shim/fingerprint"
	"mpitrace/shim/shm"
)

var errTooShort = errors.New("a rank's shared memory is too short")

// Memory is what one rank shares with its agent.
type Memory struct {
	Hello       fingerprint.Process
	VersionText string // of MPI_Get_library_version

	fd       int
	mappings [][]byte
	segments [][]byte // of System V, in the place of mappings
	header   *shm.Header
	notes    []uint64
	skipped  []shm.Skipped
	coarse   []shm.Coarse
	requests []shm.Request

	outerTIDs map[int]int // nil unless the rank has a pid namespace of its own
	tidsLock  sync.Mutex
}

// Map maps a rank's memory. The descriptor is the Memory's from then on, also after an error. pid
// is the rank's as this process numbers it, or zero to take the rank's word.
func Map(fd, pid int) (*Memory, error) {
	m := &Memory{fd: fd}
	if err := m.mapFixedPart(pid); err != nil {
		m.Close()
		return nil, err
	}
	return m, nil
}

func (m *Memory) mapFixedPart(pid int) error {
	m.Hello.PID = pid
	data, err := m.mapRegion(0, 0, shm.ThreadsAt)
	if err != nil {
		return err
	}
	m.header = &view[shm.Header](data, 1)[0]
	if m.header.Version != shm.Version {
		return errors.New("the mpitrace command and its libraries come from different releases")
	}
	m.notes = view[uint64](data[shm.NotesAt:], shm.NoteWords)
	m.skipped = view[shm.Skipped](data[shm.SkippedAt:], shm.MaxSkipped)
	m.coarse = view[shm.Coarse](data[shm.CoarseAt:], shm.MaxCoarse)
	m.requests = view[shm.Request](data[shm.RequestsAt:], shm.MaxRequests)
	hello, err := shm.ParseHello(data[shm.HelloAt:shm.NotesAt])
	if err != nil {
		return err
	}
	if pid != 0 && pid != hello.PID {
		m.outerTIDs = map[int]int{}
	}
	hello.PID = cmp.Or(pid, hello.PID)
	m.Hello, m.VersionText = fingerprint.Of(hello), hello.VersionText
	return nil
}

// mapRegion checks the file's size first, since to touch a page past its end is a SIGBUS.
func (m *Memory) mapRegion(thread int, offset int64, size int) ([]byte, error) {
	var file unix.Stat_t
	err := unix.Fstat(m.fd, &file)
	if file.Size > 0 && file.Size <= segmentIDSize*shm.MaxThreads {
		return m.segmentRegion(thread, offset, size)
	}
	if err != nil || file.Size < offset+int64(size) {
		return nil, errors.Join(err, errTooShort)
	}
	data, err := unix.Mmap(m.fd, offset, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, fmt.Errorf("mapping a rank's memory: %w", err)
	}
	m.mappings = append(m.mappings, data)
	return data, nil
}

func (m *Memory) mapThread(id int) (*shm.Thread, []uint64, error) {
	offset, words := shm.ThreadRegion(id)
	data, err := m.mapRegion(id, offset, shm.ThreadSize+8*words)
	if err != nil {
		return nil, nil, err
	}
	return &view[shm.Thread](data, 1)[0], view[uint64](data[shm.ThreadSize:], words), nil
}

// UsesCounter reports whether the rank's ticks come from the CPU's counter.
func (m *Memory) UsesCounter() bool { return m.header.Counter != 0 }

// Close gives the memory back. Nothing that reads it may be used afterwards.
func (m *Memory) Close() {
	for _, data := range m.mappings {
		_ = unix.Munmap(data)
	}
	for _, data := range m.segments {
		_ = unix.SysvShmDetach(data)
	}
	_ = unix.Close(m.fd)
}

// view sees the start of a slice as n values of another type.
func view[T, From any](data []From, n int) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(data))), n)
}

func wordsAsText(words []uint64) []byte { return view[byte](words, 8*len(words)) }

// release drops pages of a ring from the agent's address space, so that its resident size does
// not grow with the number of ranks. Their contents stay.
func release(words []uint64) { _ = unix.Madvise(wordsAsText(words), unix.MADV_DONTNEED) }
