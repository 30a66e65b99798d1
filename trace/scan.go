package trace

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"slices"
	"syscall"

	"mpitrace/trace/layout"
)

// file is a layout.File that has been scanned.
type file struct {
	path, shown string
	open        io.ReaderAt // nil if the file is opened anew for each read
}

func fileInMemory(data []byte) *file { return &file{path: "pulse", open: bytes.NewReader(data)} }

func (f *file) name() string { return defused(cmp.Or(f.shown, f.path)) }

func (f *file) readAt(buf []byte, offset int64) error {
	reader := f.open
	if reader == nil {
		reopened, err := os.Open(f.path)
		if err != nil {
			return err
		}
		defer reopened.Close()
		reader = reopened
	}
	if n, err := reader.ReadAt(buf, offset); n < len(buf) {
		return err
	}
	return nil
}

// archive is the index of the intact chunks of some files.
type archive struct {
	chunks   []chunk // by identity, each once
	warnings []string
	muted    int   // warnings past maxWarnings
	unread   error // why a file that may be intact could not be read
	open     []*os.File
	buffer   *bufio.Reader
}

const (
	maxWarnings = 20
	// Open files survive the rotation of segments, but thousands of hosts have too many.
	maxOpenFiles = 128
)

func (a *archive) warn(format string, args ...any) {
	if len(a.warnings) == maxWarnings {
		a.muted++
		return
	}
	a.warnings = append(a.warnings, defused(fmt.Sprintf(format, args...)))
}

func (a *archive) allWarnings() []string {
	if a.muted == 0 {
		return a.warnings
	}
	return append(slices.Clip(a.warnings), fmt.Sprintf("%d more warnings like these", a.muted))
}

func (a *archive) close() error {
	var err error
	for _, f := range a.open {
		err = errors.Join(err, f.Close())
	}
	a.open = nil
	return err
}

func scanSources(sources []layout.File, stateOnly bool) (*archive, error) {
	a := &archive{buffer: bufio.NewReaderSize(nil, 128<<10)}
	for _, source := range sources {
		switch err := a.scanSource(source, stateOnly); {
		case err == nil, source.Live && errors.Is(err, fs.ErrNotExist):
		case source.Live && !errors.Is(err, errNewer):
			a.warn("%v", err)
			if _, failed := errors.AsType[*fs.PathError](err); failed {
				a.unread = err
			}
		default:
			return nil, errors.Join(err, a.close())
		}
	}
	a.buffer = nil
	a.dropRepeats()
	return a, nil
}

// dropRepeats sorts the chunks by identity. Of those with one, the latest stays.
func (a *archive) dropRepeats() {
	slices.SortFunc(a.chunks, func(x, y chunk) int {
		return cmp.Or(compareIdentity(x, y), cmp.Compare(y.to, x.to), cmp.Compare(x.checksum, y.checksum))
	})
	a.chunks = slices.CompactFunc(a.chunks, func(x, y chunk) bool { return compareIdentity(x, y) == 0 })
}

func compareIdentity(x, y chunk) int {
	return cmp.Or(cmp.Compare(x.kind, y.kind), cmp.Compare(x.part, y.part), cmp.Compare(x.rank, y.rank),
		cmp.Compare(x.serial, y.serial), cmp.Compare(x.flags&flagFrozen, y.flags&flagFrozen))
}

func (a *archive) scanSource(source layout.File, stateOnly bool) error {
	// Without O_NONBLOCK, opening a named pipe would wait for its writer.
	f, err := os.OpenFile(source.Path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	s := scanner{archive: a, File: source, file: &file{path: source.Path, shown: source.Name, open: f}, stateOnly: stateOnly}
	first := len(a.chunks)
	err = s.scan(f)
	switch found := a.chunks[first:]; {
	case len(found) == 0:
	case source.Live && found[0].kind < firstHistoryKind && s.size <= maxStateSize:
		// The agent replaces such a file at any moment, so only this copy is sure to match the index.
		content := make([]byte, s.size)
		err = errors.Join(err, s.file.readAt(content, 0))
		s.file.open = bytes.NewReader(content)
	case len(a.open) < maxOpenFiles:
		a.open = append(a.open, f)
		return err
	default:
		s.file.open = nil
	}
	return errors.Join(err, f.Close())
}

// scanner finds the intact chunks of one file.
type scanner struct {
	*archive
	layout.File
	file      *file
	stateOnly bool

	size, offset int64
	sealedSize   int64 // as the file states it
	found        int
	damaged      int64 // bytes
	firstDamage  int64
	torn         bool  // the file ends within a chunk
	wasted       int64 // bytes read for chunks whose checksum was wrong
}

func (s *scanner) scan(f *os.File) error {
	info, err := f.Stat()
	if err != nil {
		return err
	}
	switch {
	case info.IsDir():
		return fmt.Errorf("%s is a folder, not a trace file", s.file.name())
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is a pipe or device; save the trace to a file first", s.file.name())
	}
	s.size = info.Size()
	s.seek(0)
	start, err := s.buffer.Peek(int(min(s.size, sniffSize)))
	if err != nil {
		return fmt.Errorf("reading %s: %w", s.file.name(), err)
	}
	if s.Live && len(start) < len(Preamble) {
		return nil
	}
	if err := identify(start); err != nil {
		return fmt.Errorf("%s %w", s.file.name(), err)
	}
	if hasPreamble(start) {
		s.skip(len(Preamble))
	}
	if err := s.scanChunks(); err != nil {
		return fmt.Errorf("reading %s: %w", s.file.name(), err)
	}
	s.report()
	return nil
}

func (s *scanner) seek(offset int64) {
	s.offset = offset
	s.buffer.Reset(io.NewSectionReader(s.file.open, offset, s.size-offset))
}

// skip passes over bytes that have been peeked at.
func (s *scanner) skip(n int) {
	_, _ = s.buffer.Discard(n)
	s.offset += int64(n)
}

func (s *scanner) scanChunks() error {
	for s.offset < s.size {
		b, err := s.buffer.Peek(int(min(headerSize, s.size-s.offset)))
		if err != nil {
			return err
		}
		h, ok := parseHeader(b)
		switch {
		case hasPreamble(b): // traces were joined end to end
			s.skip(len(Preamble))
		case len(b) < headerSize && b[0] == marker[0], ok && int64(h.stored) > s.size-s.offset-headerSize:
			s.torn = true
			return nil
		case !ok:
			s.resynchronise()
		case s.stateOnly && h.kind >= firstHistoryKind && s.damaged == 0:
			return nil
		default:
			if err := s.scanChunk(h); err != nil {
				return err
			}
		}
	}
	return nil
}

// resynchronise passes over damage, up to the next place where a chunk may begin.
func (s *scanner) resynchronise() {
	buffered, _ := s.buffer.Peek(s.buffer.Buffered())
	n := 1 + bytes.IndexByte(buffered[1:], marker[0])
	if n == 0 {
		n = len(buffered)
	}
	s.noteDamage(s.offset, int64(n))
	s.skip(n)
}

func (s *scanner) noteDamage(offset, size int64) {
	if s.damaged == 0 {
		s.firstDamage = offset
	}
	s.damaged += size
}

func (s *scanner) scanChunk(h header) error {
	start := s.offset
	s.skip(headerSize)
	var sum uint32
	for left := int(h.stored); left > 0; {
		b, err := s.buffer.Peek(min(left, cmp.Or(s.buffer.Buffered(), s.buffer.Size())))
		if err != nil {
			return err
		}
		sum = crc32.Update(sum, castagnoli, b)
		left -= len(b)
		s.skip(len(b))
	}
	switch {
	case sum != h.checksum:
		// If bytes were removed, the next chunk begins within this one. Looking there reads them
		// twice, which a file made of false headers must not be able to repeat without end.
		if s.wasted += int64(h.stored) + int64(s.buffer.Size()); s.wasted < 2*s.size+64<<20 {
			s.seek(start + headerSize)
		}
		s.noteDamage(start, s.offset-start)
	case h.kind == kindSeal:
		s.sealedSize = max(s.sealedSize, start-int64(len(Preamble))+int64(h.to))
	case !h.withinLimits():
		s.warn("%s: the chunk at byte %d exceeds the limits of the format, and is left out", s.file.name(), start)
	default:
		if s.Frozen {
			h.flags |= flagFrozen
		}
		s.found++
		s.chunks = append(s.chunks, chunk{header: h, file: s.file, offset: start + headerSize})
	}
	return nil
}

func (s *scanner) report() {
	if s.damaged > 0 {
		s.warn("%s is damaged: %d bytes are unreadable, the first at byte %d", s.file.name(), s.damaged, s.firstDamage)
	}
	switch {
	case s.Live:
	case s.size < s.sealedSize && (s.torn || s.damaged == 0):
		s.warn("%s is cut off: it has %d of its %d bytes", s.file.name(), s.size, s.sealedSize)
	case s.torn || s.found == 0 && s.sealedSize == 0 && s.damaged == 0:
		s.warn("%s is cut off after %d bytes", s.file.name(), s.size)
	}
}
