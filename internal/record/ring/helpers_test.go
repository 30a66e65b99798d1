package ring

import (
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"

	"mpitrace/internal/record/parts"
	"mpitrace/shim/calls"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

const (
	jobSize   = 4
	firstTick = 1000
	reversed  = 7 // a communicator with the ranks of the job in reverse order
)

// writer stands in for the shim of rank 1, and has a Reader on its memory.
type writer struct {
	*Memory
	thread *shm.Thread
	ring   []uint64
	reader *Reader
	store  *parts.Store
	dir    string
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newMemory(t testing.TB, size int64, version byte) (*Memory, error) {
	fd, err := unix.MemfdCreate("test", unix.MFD_CLOEXEC)
	must(t, err)
	must(t, unix.Ftruncate(fd, size))
	_, err = unix.Pwrite(fd, []byte{version}, 0)
	must(t, err)
	_, err = unix.Pwrite(fd, []byte("0\x00/app\x00\x00\x00\x00PMI_JOBID=1\x00PMI_RANK=1\x00PMI_SIZE=4"), shm.HelloAt)
	must(t, err)
	return Map(fd, 0)
}

func newWriter(t testing.TB) *writer {
	twoThreads, _ := shm.ThreadRegion(2)
	memory, err := newMemory(t, twoThreads, shm.Version)
	must(t, err)
	t.Cleanup(memory.Close)
	w := &writer{Memory: memory, dir: t.TempDir()}
	w.thread, w.ring, err = memory.mapThread(0)
	must(t, err)
	*w.header = shm.Header{Version: shm.Version, Rank: 1, Size: jobSize, Threading: 1, Threads: 1, Requests: 1, Started: firstTick}
	w.thread.Left = firstTick
	w.note(shm.NoteModule, 0, 0x1000, 0x9000)
	w.note(shm.NoteComm, uint64(trace.World), 0, 0, 0, 1, 0, 0, 0, 1, jobSize)
	w.note(shm.NoteComm, reversed, uint64(trace.World), 0, 0, 1, 0, 0, 0, (jobSize-1)<<32|0xffffffff, jobSize)

	w.store = parts.Create(w.dir, parts.Options{Job: "job", Host: "host", NoSync: true})
	w.reader = NewReader(memory, NewClock(false), w.store.Recorder(1))
	return w
}

func (w *writer) note(kind uint64, body ...uint64) {
	for _, word := range append([]uint64{kind<<48 | uint64(len(body))}, body...) {
		w.notes[w.header.Note_head%shm.NoteWords] = word
		w.header.Note_head++
	}
}

func (w *writer) put(words ...uint64) {
	for _, word := range words {
		w.ring[w.thread.Head%uint64(len(w.ring))] = word
		w.thread.Head++
	}
}

func message(function string, comm uint64, peer, tag int32, bytes int64) shm.Signature {
	return shm.Signature{Function: uint16(calls.Lookup(function)), Site: 0x1234, Comm: comm, Peer: peer, Tag: tag, Count: bytes, Bytes: bytes}
}

func (w *writer) define(slot uint64, s shm.Signature) {
	w.thread.Slots[slot] = shm.Slot{Key: 1, Announced: 1, Signature: s}
	w.put(shm.TagDefine<<48 | slot)
	w.put(unsafe.Slice((*uint64)(unsafe.Pointer(&s)), signatureWords)...)
	w.put(0)
}

// call logs a call that began a gap after the last one, after the records that describe it.
func (w *writer) call(slot, gap, duration uint64, details ...uint64) {
	w.put(details...)
	if enter := w.thread.Left + gap; w.thread.Left == firstTick {
		w.put(shm.TagLongCall<<48|slot, enter, enter+duration)
	} else {
		w.put(slot<<48 | gap<<24 | duration)
	}
	w.thread.Left += gap + duration
}

// exchange logs a send, a wildcard receive through a request with polls, and then a wait that hangs.
func (w *writer) exchange() {
	w.define(1, message("MPI_Send", reversed, 0, 5, 64))
	w.call(1, 10, 20)
	receive := message("MPI_Irecv", reversed, trace.AnySource, trace.AnyTag, 100)
	w.define(2, receive)
	w.call(2, 5, 5, shm.TagBegin<<48|1)
	w.define(3, message("MPI_Test", 0, trace.NoPeer, 0, 0))
	w.put(shm.TagPolls<<48|3, 500, w.thread.Left, w.thread.Left+100)
	w.thread.Left += 100
	w.define(4, message("MPI_Wait", 0, trace.NoPeer, 0, 0))
	w.call(4, 1, 9, shm.TagEnd<<48|1, shm.TagStatus<<48|48, 1<<32|9)

	w.call(2, 5, 5, shm.TagBegin<<48|1)
	w.requests[1] = shm.Request{Handle: 0xabc, Flags: shm.RequestActive, Since: w.thread.Left, Signature: receive}
	w.header.Requests = 2
	w.thread.Awaited[0], w.thread.Awaiting = 0xabc, 1
	w.thread.Open, w.thread.Entered = 4+1, w.thread.Left+50
}

// saved returns the job as a user would get it, from the disk.
func (w *writer) saved(t testing.TB) *trace.Job {
	state := w.reader.State()
	_, size := w.reader.Identity()
	must(t, w.store.WriteState(&trace.Host{
		JobSize: size, Ranks: []*trace.Rank{state}, Comms: w.reader.Comms(), Sites: w.reader.TakeSites(), Setups: []trace.Setup{{}},
	}))
	must(t, w.store.Close())
	opened, err := trace.Open(w.dir)
	must(t, err)
	t.Cleanup(func() { must(t, opened.Close()) })
	return opened.Jobs[0]
}

func eventsOf(job *trace.Job, rank int32) (events []trace.Event) {
	cursor := job.Events(rank)
	for batch := cursor.Next(); batch != nil; batch = cursor.Next() {
		events = append(events, batch.Events...)
	}
	return events
}
