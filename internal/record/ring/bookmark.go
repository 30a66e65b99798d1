package ring

import (
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/fxamacker/cbor/v2"

	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// A bookmark is all that a Reader knew at some place in the rings. Their tails stay at that place
// until the next one, so the successor of a killed agent can read on from there, and lose nothing.
type bookmark struct {
	Recorder      []byte
	Threads       []threadBookmark
	Comms         []commBookmark
	Modules       []moduleBookmark
	Patterns      patternTable
	NotedSites    []notedSite
	Addresses     []uint64 // of call sites
	Skips, Coarse []sumBookmark
	Abandoned     []trace.Abandoned
	NoteTail      uint64
	Ready         trace.Time
	Progress      trace.Time
	Inexact       bool
}

// threadBookmark has signatures as the ring does.
type threadBookmark struct {
	Position, Left uint64
	Slots, Origins map[uint32][]byte
	Last           *trace.Signature
	LastExit       trace.Time
}

type commBookmark struct {
	Comm                  trace.Comm
	Sources, Destinations []int32
	Freed                 bool
}

type moduleBookmark struct {
	Bias, Start, End uint64
	Path             []byte
}

type sumBookmark struct{ Count, Bytes, Ticks uint64 }

// bookmarkShare is how many times a bookmark's cost passes before the next. Where the rings can't
// wait for that, they go on without one.
const bookmarkShare = 10

// bookmarks is a file that begins with the offset and size of the latest bookmark. That is written
// last, so a kill at any moment leaves a whole one.
type bookmarks struct {
	file         *os.File
	offset, size uint64
	noteTail     uint64
	holds        bool // the rings still have all that follows the latest
	notBefore    time.Time
}

const bookmarksHeader = 16

// KeepBookmarks has the Reader write bookmarks to a file, which the caller closes.
func (r *Reader) KeepBookmarks(file *os.File) { r.bookmarks.file = file }

// holdsTails reports whether the rings' tails are to stay where they are. If not, it has tried to
// write a bookmark of the present.
func (r *Reader) holdsTails() bool {
	b := &r.bookmarks
	if b.file == nil {
		return false
	}
	noteTail := atomic.LoadUint64(&r.header.Note_tail)
	if b.holds && b.noteTail == noteTail && !slices.ContainsFunc(r.threads, (*thread).needsRoom) {
		return true
	}
	start := time.Now()
	b.holds = false
	if start.After(b.notBefore) && !slices.ContainsFunc(r.threads, func(t *thread) bool { return t.held }) {
		b.holds, b.noteTail = b.write(r.bookmark(noteTail)) == nil, noteTail
		b.notBefore = start.Add(bookmarkShare * max(time.Since(start)-time.Millisecond, 0))
	}
	return false
}

func (t *thread) needsRoom() bool {
	return t.position-atomic.LoadUint64(&t.shared.Tail) >= uint64(len(t.ring)/8)
}

func (r *Reader) bookmark(noteTail uint64) *bookmark {
	b := &bookmark{
		Recorder: r.recorder.Save(), Addresses: slices.Collect(maps.Keys(r.sites.byAddress)),
		Patterns: r.patterns, NotedSites: r.sites.notes, NoteTail: noteTail, Ready: r.ready, Progress: r.progress, Inexact: r.inexact,
	}
	for _, t := range r.threads {
		b.Threads = append(b.Threads, threadBookmark{t.position, t.left, definitions(t.slots[:]), definitions(t.origins), t.last, t.lastExit})
	}
	for _, c := range r.comms.byID {
		b.Comms = append(b.Comms, commBookmark{c.Comm, c.sources, c.destinations, c.freedInDrain != 0})
	}
	for _, m := range r.sites.modules {
		b.Modules = append(b.Modules, moduleBookmark{m.bias, m.start, m.end, []byte(m.path)})
	}
	for _, s := range r.skips.entries {
		b.Skips = append(b.Skips, sumBookmark{Count: s.count, Ticks: s.ticks})
	}
	for _, s := range r.skips.coarse {
		b.Coarse = append(b.Coarse, sumBookmark{s.count, s.bytes, s.extent})
	}
	for sends, count := range r.abandoned {
		sends.Messages = count
		b.Abandoned = append(b.Abandoned, sends)
	}
	return b
}

func definitions(signatures []*signature) map[uint32][]byte {
	defined := map[uint32][]byte{}
	for i, s := range signatures {
		if s != nil {
			defined[uint32(i)] = wordsAsText(s.words)
		}
	}
	return defined
}

func (b *bookmarks) write(mark *bookmark) error {
	data, err := cbor.Marshal(mark)
	if err != nil {
		return err
	}
	offset, size := uint64(bookmarksHeader), uint64(len(data))
	if offset+size > b.offset {
		offset = max(offset, b.offset+b.size)
	}
	if _, err := b.file.WriteAt(data, int64(offset)); err != nil {
		return err
	}
	if _, err := b.file.WriteAt(binary.NativeEndian.AppendUint64(binary.NativeEndian.AppendUint64(nil, offset), size), 0); err != nil {
		return err
	}
	b.offset, b.size = offset, size
	return nil
}

// The options are constant, so this can't fail.
var bookmarkDecoder, _ = cbor.DecOptions{UTF8: cbor.UTF8DecodeInvalid, MaxArrayElements: 1 << 24, MaxMapPairs: 1 << 24}.DecMode()

func (b *bookmarks) read() (*bookmark, error) {
	header := make([]byte, bookmarksHeader)
	if _, err := b.file.ReadAt(header, 0); err != nil {
		return nil, err
	}
	b.offset, b.size = binary.NativeEndian.Uint64(header), binary.NativeEndian.Uint64(header[8:])
	mark := new(bookmark)
	return mark, bookmarkDecoder.NewDecoder(io.NewSectionReader(b.file, int64(b.offset), int64(b.size))).Decode(mark)
}

var errOvertaken = errors.New("the rings have gone on past the last bookmark")

// Resume makes a new Reader go on from a killed agent's last bookmark, and returns the number of
// the chunk that its history begins with. After an error, Adopt is what is left.
func (r *Reader) Resume() (chunk uint32, err error) {
	b, err := r.bookmarks.read()
	if err != nil {
		return 0, err
	}
	r.resumeNotes(b)
	r.ready = b.Ready
	if err := r.findThreads(); err != nil {
		return 0, err
	}
	if b.NoteTail != atomic.LoadUint64(&r.header.Note_tail) || len(b.Threads) > len(r.threads) {
		return 0, errOvertaken
	}
	b.Threads = append(b.Threads, make([]threadBookmark, len(r.threads)-len(b.Threads))...)
	for i, t := range r.threads {
		if atomic.LoadUint64(&t.shared.Tail) > b.Threads[i].Position {
			return 0, errOvertaken
		}
	}
	if chunk, err = r.recorder.Resume(b.Recorder); err != nil {
		return 0, err
	}
	for i, t := range r.threads {
		t.resume(&b.Threads[i])
	}
	for i, s := range b.Skips {
		r.skips.entries = append(r.skips.entries, skip{r.skippedCall(r.skipped[i].Key), s.Count, s.Ticks})
	}
	for _, s := range b.Coarse {
		r.skips.coarse = append(r.skips.coarse, coarseSum{count: s.Count, bytes: s.Bytes, extent: s.Ticks})
	}
	r.abandoned = map[trace.Abandoned]uint64{}
	for _, sends := range b.Abandoned {
		r.abandoned[trace.Abandoned{Comm: sends.Comm, Peer: sends.Peer, TagGroup: sends.TagGroup}] = sends.Messages
	}
	r.progress, r.inexact = b.Progress, b.Inexact
	r.bookmarks.holds, r.bookmarks.noteTail = true, b.NoteTail
	return chunk, nil
}

// resumeNotes restores what stays true however old the bookmark is.
func (r *Reader) resumeNotes(b *bookmark) {
	r.patterns = b.Patterns
	for _, m := range b.Modules {
		r.sites.modules = append(r.sites.modules, module{m.Bias, m.Start, m.End, string(m.Path)})
	}
	for _, note := range b.NotedSites {
		r.sites.add(note)
	}
	for _, address := range b.Addresses {
		r.sites.id(address)
	}
	r.drains++
	for _, c := range b.Comms {
		r.comms.byID[c.Comm.ID] = &comm{Comm: c.Comm, sources: c.Sources, destinations: c.Destinations}
		if c.Freed {
			r.comms.free(c.Comm.ID, r.drains)
		}
	}
}

func (t *thread) resume(b *threadBookmark) {
	t.position, t.released, t.left, t.last, t.lastExit = b.Position, b.Position&^(releasedWords-1), b.Left, b.Last, b.LastExit
	intern := func(data []byte) *signature {
		words := make([]uint64, len(data)/8)
		copy(wordsAsText(words), data)
		return t.reader.intern(words)
	}
	for slot, data := range b.Slots {
		t.slots[slot%shm.Slots] = intern(data)
	}
	for request, data := range b.Origins {
		t.setOrigin(request, intern(data))
	}
}

// Descriptor returns that of the memory, which stays the Memory's.
func (m *Memory) Descriptor() int { return m.fd }

// MarshalText lets a successor keep the clock, by which the saved times go.
func (c *Clock) MarshalText() ([]byte, error) {
	return fmt.Append(nil, c.counter, c.tick, int64(c.origin), c.scale), nil
}

// UnmarshalText is the inverse of MarshalText.
func (c *Clock) UnmarshalText(text []byte) error {
	_, err := fmt.Sscan(string(text), &c.counter, &c.tick, &c.origin, &c.scale)
	return err
}
