package ring

import (
	"bytes"
	"sync/atomic"
	"unsafe"

	"mpitrace/shim/shm"
	"mpitrace/trace"
)

const commNoteWords = int(unsafe.Sizeof(shm.CommNote{}) / 8)

func (r *Reader) readNotes() error {
	tail, head := atomic.LoadUint64(&r.header.Note_tail), atomic.LoadUint64(&r.header.Note_head)
	if head-tail > shm.NoteWords {
		return errDamaged
	}
	var body []uint64
	for tail != head {
		first := r.notes[tail%shm.NoteWords]
		length := first & payloadMask
		if tail++; length > head-tail {
			return errDamaged
		}
		for body = body[:0]; uint64(len(body)) < length; tail++ {
			body = append(body, r.notes[tail%shm.NoteWords])
		}
		if !r.applyNote(first>>48, body) {
			return errDamaged
		}
	}
	atomic.StoreUint64(&r.header.Note_tail, tail)
	return nil
}

func (r *Reader) applyNote(kind uint64, body []uint64) (valid bool) {
	switch {
	case kind == shm.NoteComm && len(body) >= commNoteWords:
		note := &view[shm.CommNote](body, 1)[0]
		return r.comms.add(note, r.sites.id(note.Site), body[commNoteWords:])
	case kind == shm.NoteName && len(body) >= 1:
		if c := r.comms.byID[trace.CommID(body[0])]; c != nil {
			c.Name = text(body[1:])
		}
	case kind == shm.NoteFree && len(body) == 1:
		r.comms.free(trace.CommID(body[0]), r.drains)
	case kind == shm.NoteBasic && len(body) >= 2:
		r.patterns.addBasic(body)
	case kind == shm.NotePattern && len(body) >= 1:
		r.patterns.addMixed(body)
	case kind == shm.NoteModule && len(body) >= 3:
		r.sites.modules = append(r.sites.modules, module{bias: body[0], start: body[1], end: body[2], path: text(body[3:])})
	case kind == shm.NoteLine && len(body) >= 2:
		r.sites.add(lineNote(body))
	case kind == shm.NoteCaller && len(body) == 3:
		r.sites.add(notedSite{Number: body[0], Site: body[1], Caller: body[2]})
	default:
		return r.applyWindowNote(kind, body)
	}
	return true
}

func text(words []uint64) string { return string(bytes.TrimRight(wordsAsText(words), "\x00")) }
