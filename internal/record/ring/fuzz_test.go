package ring

import (
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"testing"
	"unsafe"

	"mpitrace/shim/shm"
)

// strayWrite is the length of one write's description: a region, a place in it, and eight bytes.
const strayWrite = 1 + 2 + 8

func bytesOf[T any](first *T, n int) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(first)), n*int(unsafe.Sizeof(*first)))
}

// scribble plays a program with a wild pointer, which hits only memory that is in use.
func (w *writer) scribble(writes []byte) {
	regions := [][]byte{
		bytesOf(w.header, 1)[:unsafe.Offsetof(w.header.Tasks)],
		bytesOf(w.header, 1)[unsafe.Offsetof(w.header.Started):][:64],
		bytesOf(&w.notes[0], int(w.header.Note_head)),
		bytesOf(&w.skipped[0], 1),
		bytesOf(&w.requests[1], 1),
		bytesOf(w.thread, 1)[:unsafe.Offsetof(w.thread.Slots)],
		bytesOf(&w.thread.Slots[4], 1),
		bytesOf(&w.ring[0], int(w.thread.Head)),
	}
	for ; len(writes) >= strayWrite; writes = writes[strayWrite:] {
		region, width := regions[int(writes[0])%len(regions)], 1<<(writes[0]>>6)
		copy(region[int(binary.LittleEndian.Uint16(writes[1:]))%len(region):], writes[3:][:width])
	}
}

// surviveStrayWrites checks that the agent lives, and that its part still opens with the rank in it.
func surviveStrayWrites(t *testing.T, writes []byte) {
	w := newWriter(t)
	w.reader.Activity()
	w.exchange()
	w.skipped[0] = shm.Skipped{Key: shm.SkipKey{Signature: message("MPI_Send", reversed, 0, 5, 8)}, Count: 3}
	w.header.Skipped, w.header.Overflows = 1, 1
	w.put(shm.TagResume<<48 | 1)
	w.note(shm.NoteComm, reversed+1, reversed, 0x1234, 0, 1, 1, 1, 1, 1, 2, 2<<32|1, 2, 0, 1)
	w.note(shm.NoteName, reversed, 'x')
	w.note(shm.NoteFree, reversed+1)
	w.scribble(writes)

	w.reader.Activity()
	w.reader.AnnouncedEnd()
	w.reader.TasksAtStart()
	job := w.saved(t)
	if job.Size != jobSize || job.Rank(1) == nil {
		t.Fatalf("the job has %d ranks, and rank 1 is %v", job.Size, job.Rank(1))
	}
	for _, e := range eventsOf(job, 1) {
		if e.Exit < e.Enter || e.Call.Peer >= jobSize {
			t.Errorf("impossible event: %+v", e)
		}
	}
}

func FuzzReader(f *testing.F) {
	f.Add([]byte{7, 6, 0, 0xff, 0, 0, 0, 0, 0, 0, 0})
	f.Fuzz(surviveStrayWrites)
}

func TestReaderSurvivesStrayWrites(t *testing.T) {
	for seed := range 400 {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			writes := make([]byte, strayWrite*(1+seed%4))
			_, _ = rand.NewChaCha8([32]byte{byte(seed), byte(seed >> 8)}).Read(writes)
			surviveStrayWrites(t, writes)
		})
	}
}
