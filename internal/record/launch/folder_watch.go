package launch

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"mpitrace/internal/record/parts"
	"mpitrace/trace/layout"
)

// A folderWatch follows the parts folder while jobs come and go. It holds the history of all of them
// to the bounds, and follows the folder when a script moves it.
type folderWatch struct {
	folders  []*os.File // each that has had the parts folder's name
	stop     chan struct{}
	running  sync.WaitGroup
	hadRun   bool // the first folder held the Run record
	gaveBack bool // history, for the sake of the reserve
}

const (
	// folderInterval is less than the shortest of jobs takes.
	folderInterval = 250 * time.Millisecond
	// trimShare is how many times the cost of trimming passes before the next.
	trimShare = 100
)

func (s *session) watchFolder() {
	w := &s.folderWatch
	w.stop = make(chan struct{})
	w.hold(s.recording.Parts)
	w.hadRun = layout.HasRun(s.recording.Parts)
	w.running.Go(func() {
		defer s.recoverPanic()
		for nextTrim := time.Now(); ; {
			select {
			case <-w.stop:
				return
			case <-time.After(folderInterval):
			}
			w.hold(s.recording.Parts)
			if start := time.Now(); start.After(nextTrim) {
				s.trim()
				nextTrim = time.Now().Add(min(max(trimShare*time.Since(start), 2*folderInterval), 10*time.Second))
			}
		}
	})
}

func (s *session) trim() {
	if parts.Trim(s.recording.Parts, s.recording.MaxTotalSize, s.recording.KeepFree) {
		s.folderWatch.gaveBack = true
	}
}

func (w *folderWatch) hold(dir string) {
	if slices.ContainsFunc(w.folders, func(f *os.File) bool { return isAt(f, dir) }) {
		return
	}
	if f, err := os.Open(dir); err == nil {
		w.folders = append(w.folders, f)
	}
}

// end returns the places to which folders with parts have been moved from dir, and whether
// one has been deleted or emptied.
func (w *folderWatch) end(dir string) (moved []string, deleted bool) {
	if w.stop == nil {
		return nil, false
	}
	close(w.stop)
	w.running.Wait()
	for i, f := range w.folders {
		switch path, found := whereIs(f); {
		case !found, i == 0 && w.hadRun && !layout.HasRun(path):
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
