package launch

import (
	"fmt"
	"os"
	"slices"
	"time"

	"mpitrace/internal/record/parts"
	"mpitrace/trace/layout"
)

// A keeper looks after the parts folder while jobs come and go. It holds the history of all of them
// to the bounds, and follows the folder when a script moves it.
type keeper struct {
	folders        []*os.File // each that has had the parts folder's name
	stop, finished chan struct{}
	hadRun         bool // the first folder held the Run record
	gaveBack       bool // history, for the sake of the reserve
}

const (
	// keeperInterval is less than the shortest of jobs takes.
	keeperInterval = 250 * time.Millisecond
	// trimShare is how many times the cost of trimming passes before the next.
	trimShare = 100
)

func (s *session) startKeeper() {
	k := &s.keeper
	k.stop, k.finished = make(chan struct{}), make(chan struct{})
	k.hold(s.recording.Parts)
	k.hadRun = layout.HasRun(s.recording.Parts)
	go func() {
		defer close(k.finished)
		defer s.survive()
		for nextTrim := time.Now(); ; {
			select {
			case <-k.stop:
				return
			case <-time.After(keeperInterval):
			}
			k.hold(s.recording.Parts)
			if start := time.Now(); start.After(nextTrim) {
				s.trim()
				nextTrim = time.Now().Add(min(max(trimShare*time.Since(start), 2*keeperInterval), 10*time.Second))
			}
		}
	}()
}

func (s *session) trim() {
	if parts.Trim(s.recording.Parts, s.recording.MaxTotalSize, s.recording.KeepFree) {
		s.keeper.gaveBack = true
	}
}

func (k *keeper) hold(dir string) {
	if slices.ContainsFunc(k.folders, func(f *os.File) bool { return isAt(f, dir) }) {
		return
	}
	if f, err := os.Open(dir); err == nil {
		k.folders = append(k.folders, f)
	}
}

// end returns the places to which folders with parts have been moved from dir, and whether
// one has been deleted or emptied.
func (k *keeper) end(dir string) (moved []string, deleted bool) {
	if k.stop == nil {
		return nil, false
	}
	close(k.stop)
	<-k.finished
	for i, f := range k.folders {
		switch path, found := whereIs(f); {
		case !found, i == 0 && k.hadRun && !layout.HasRun(path):
			deleted = true
		case !isAt(f, dir) && layout.IsPartsFolder(path):
			moved = append(moved, path)
		}
		_ = f.Close()
	}
	return moved, deleted
}

// whereIs returns the present path of an open file.
func whereIs(f *os.File) (path string, found bool) {
	if isAt(f, f.Name()) {
		return f.Name(), true
	}
	path, _ = os.Readlink(fmt.Sprintf("/proc/self/fd/%d", f.Fd()))
	return path, isAt(f, path)
}

func isAt(f *os.File, path string) bool {
	held, _ := f.Stat()
	named, _ := os.Stat(path)
	return os.SameFile(held, named)
}
