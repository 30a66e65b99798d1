package parts

import (
	"cmp"
	"errors"
	"path/filepath"
	"syscall"
	"time"

	"mpitrace/trace/layout"
)

// errReserved is why something was not written although the disk might have taken it.
const errReserved = reservedError("no space left but what --keep-free leaves to the job")

type reservedError string

func (e reservedError) Error() string        { return string(e) }
func (e reservedError) Is(target error) bool { return target == syscall.ENOSPC }

// NextLook returns how long a look at the disk holds, given the bytes beyond the reserve: until a
// job that writes very fast could have used them up.
func NextLook(beyond int64) time.Duration {
	const bytesPerMillisecond = 20 << 20
	return time.Duration(min(beyond/bytesPerMillisecond, 10_000)) * time.Millisecond
}

// budget sets what the part may take, and gives back what it has beyond that. Every host takes only
// its ranks' share of the room, since all see the same room at once. Both locks are held.
func (s *Store) budget() {
	o, h := s.options, &s.history
	share := func(bytes int64) int64 { return int64(float64(bytes) * s.share) }
	bound := cmp.Or(o.MaxSize, unlimited)
	if o.MaxTotalSize > 0 {
		bound = min(bound, share(o.MaxTotalSize))
	}
	h.maxSize = min(bound, h.room)
	if o.KeepFree == 0 || time.Now().Before(s.nextLook) {
		return
	}
	space := s.space()
	beyond := space.Beyond(o.KeepFree)
	s.nextLook = time.Now().Add(NextLook(beyond))
	h.room = min(h.size+min(beyond, share(beyond)), s.ceiling)
	h.maxSize = min(bound, h.room)
	for h.size > h.room && h.dropForSpace() {
		s.cause = errReserved
	}
	s.state.lean = share(beyond) < 4*s.state.minSpare
	s.state.limit = share(space.ForState(o.KeepFree))
	if beyond > 0 {
		s.state.limit += s.state.size + s.state.spare
	}
	s.state.limit = max(s.state.limit, s.state.size+s.state.spare) // or the spare would leave no room to grow
	s.state.holdBack()
}

// space is that of the nearest folder that exists.
func (s *Store) space() Space {
	dir := s.folder.path
	for !layout.IsFolder(dir) && dir != filepath.Dir(dir) {
		dir = filepath.Dir(dir)
	}
	return SpaceIn(dir)
}

// noteFailure learns of a quota that the kernel does not tell, as on NFS, from a write that hit it.
// History then makes room for the reserve, and never grows back. The lock of the history is held.
func (s *Store) noteFailure(err error) {
	s.cause = err
	if h := &s.history; s.options.KeepFree > 0 && errors.Is(err, syscall.EDQUOT) {
		s.ceiling = min(s.ceiling, h.size-s.options.KeepFree)
		h.room = s.ceiling
		for h.size > h.room && h.dropForSpace() {
		}
	}
}
