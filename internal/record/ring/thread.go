package ring

import (
	"slices"
	"unsafe"

	"mpitrace/shim/shm"
	"mpitrace/trace"
)

const (
	signatureWords = int(unsafe.Sizeof(shm.Signature{}) / 8)
	payloadMask    = 1<<48 - 1
	shortTimeMask  = 1<<24 - 1
	listLengthMask = 1<<20 - 1
	releasedWords  = 8 << 10 // the largest page
)

// thread decodes one thread's ring.
type thread struct {
	reader *Reader
	id     uint16
	shared *shm.Thread
	ring   []uint64

	position, head uint64
	released       uint64
	damaged        bool
	left           uint64 // the tick at which the last call ended

	slots   [shm.Slots]*signature
	origins []*signature // by request
	// details has the records that describe the coming call. Each that starts or ends a request is
	// followed by the serial of the request's origin, so equal details mean equal operations.
	details []uint64
	begins  uint32 // the request that the coming call made
	calls   recent[call]
	scratch []uint64

	event event
	held  bool // event is decoded and not yet recorded

	last      *trace.Signature
	lastExit  trace.Time
	pollCount uint64
	pollsSeen trace.Time

	timeline    []stretch
	timelineEnd trace.Time
}

type event struct {
	call        *call
	enter, exit trace.Time
	count       uint64
}

func (t *thread) word() uint64 {
	if t.position >= t.head {
		t.damaged = true
		return 0
	}
	w := t.ring[t.position&uint64(len(t.ring)-1)]
	t.position++
	return w
}

func (t *thread) appendWords(to []uint64, n int) []uint64 {
	for ; n > 0 && !t.damaged; n-- {
		to = append(to, t.word())
	}
	return to
}

// next decodes up to the next event, and reports whether there was one.
func (t *thread) next() bool {
	if t.head-t.position > uint64(len(t.ring)) {
		t.damaged = true
	}
	for t.position < t.head && !t.damaged {
		w := t.word()
		switch tag, payload := w>>48, w&payloadMask; {
		case tag < shm.Slots:
			enter := t.left + payload>>24
			return t.finish(tag, enter, enter+payload&shortTimeMask, 0)
		case tag == shm.TagBegin:
			t.begins = uint32(payload)
			t.details = append(t.details, w)
		case w>>32 == shm.TagEnd<<16|shm.FateAbandoned:
			send := t.origin(uint32(payload))
			t.reader.abandon(send, 1)
			t.details = append(t.details, shm.TagEnd<<48|shm.FateFreed<<32|uint64(uint32(payload)), send.serial)
		case tag == shm.TagEnd || tag == shm.TagStart:
			t.details = append(t.details, w, t.origin(uint32(payload)).serial)
		case tag == shm.TagLongCall:
			return t.finish(payload, t.word(), t.word(), 0)
		case tag == shm.TagPolls:
			count := t.word()
			return t.finish(payload, t.word(), t.word(), max(count, 1))
		default:
			t.rareRecord(w)
		}
	}
	return false
}

func (t *thread) rareRecord(w uint64) {
	switch tag, payload := w>>48, w&payloadMask; {
	case tag == shm.TagStatus:
		t.details = append(t.details, w, t.word())
	case tag == shm.TagResult:
		t.details = append(t.details, w)
	case tag == shm.TagDefine && payload < shm.Slots:
		t.scratch = t.appendWords(t.scratch[:0], signatureWords)
		lengths := t.word()
		t.scratch = append(t.scratch, lengths)
		t.scratch = t.appendWords(t.scratch, int(lengths>>40&listLengthMask+lengths>>20&listLengthMask+lengths&listLengthMask))
		if !t.damaged {
			t.slots[payload] = t.reader.intern(t.scratch)
		}
	case tag == shm.TagOrigin:
		if t.scratch = append(t.appendWords(t.scratch[:0], signatureWords), 0); !t.damaged {
			t.setOrigin(uint32(payload), t.reader.intern(t.scratch))
		}
	case tag == shm.TagResume:
		t.reader.countSkipped(uint32(payload))
	default:
		t.damaged = true
	}
}

func (t *thread) origin(request uint32) *signature {
	if int(request) >= len(t.origins) || t.origins[request] == nil {
		t.damaged = true
		return &signature{}
	}
	return t.origins[request]
}

func (t *thread) setOrigin(request uint32, s *signature) {
	if request >= shm.MaxRequests {
		t.damaged = true
		return
	}
	if missing := int(request) + 1 - len(t.origins); missing > 0 {
		t.origins = append(t.origins, make([]*signature, missing)...)
	}
	t.origins[request] = s
}

// finish completes an event: one call, or that many polls.
func (t *thread) finish(slot, enter, exit, polls uint64) bool {
	if slot >= shm.Slots || t.slots[slot] == nil || t.damaged {
		t.damaged = true
		return false
	}
	s := t.slots[slot]
	if polls > 0 {
		t.details = append(t.details[:0], shm.TagPolls<<48)
	}
	c := s.latest
	if c == nil || c.Thread != t.id || !slices.Equal(c.details, t.details) {
		c = t.findCall(s)
		s.latest = c
	}
	if t.begins != 0 {
		t.setOrigin(t.begins, s)
	}
	t.details, t.begins, t.left, t.held = t.details[:0], 0, exit, true
	t.event = event{call: c, enter: t.reader.clock.at(enter), exit: t.reader.clock.at(exit), count: max(polls, 1)}
	return true
}

func (t *thread) releasePages() {
	for end := t.position &^ (releasedWords - 1); t.released < end; {
		words := t.ring[t.released&uint64(len(t.ring)-1):]
		words = words[:min(uint64(len(words)), end-t.released)]
		release(words)
		t.released += uint64(len(words))
	}
}
