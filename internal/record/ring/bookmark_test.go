package ring

import (
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"testing"

	"mpitrace/shim/shm"
)

func bookmarked(t *testing.T) *writer {
	file, err := os.Create(filepath.Join(t.TempDir(), "bookmarks"))
	must(t, err)
	t.Cleanup(func() { must(t, file.Close()) })
	w := newWriter(t)
	w.reader.KeepBookmarks(file)
	return w
}

// replaceReader leaves the memory and the bookmarks to a new Reader, as a kill does.
func (w *writer) replaceReader() error {
	file := w.reader.bookmarks.file
	w.reader = NewReader(w.Memory, NewClock(false), w.store.Recorder(1))
	w.reader.KeepBookmarks(file)
	_, err := w.reader.Resume()
	return err
}

func TestASuccessorComesToTheSameState(t *testing.T) {
	stateAfter := func(kill bool) string {
		w := bookmarked(t)
		w.exchange()
		for tag := range int32(300) {
			w.define(5, message("MPI_Send", reversed, 1, tag, 8))
			w.call(5, 1, 2)
		}
		w.define(6, message("MPI_Barrier", reversed, -1, 0, 0))
		w.call(6, 1, 2)
		w.reader.Drain()
		w.call(5, 1, 2) // read by the first Reader, and not in its bookmark
		w.reader.Drain()
		w.call(6, 1, 2)
		if kill {
			must(t, w.replaceReader())
		}
		w.call(4, 1, 9, shm.TagEnd<<48|1, shm.TagStatus<<48|48, 1<<32|9)
		w.call(1, 1, 2)
		state, err := json.Marshal(w.reader.State())
		must(t, err)
		return string(state)
	}
	if got, want := stateAfter(true), stateAfter(false); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestABookmarkThatTheRingHasPassedIsRefused(t *testing.T) {
	w := bookmarked(t)
	w.exchange()
	w.reader.Drain()
	w.call(1, 1, 2)
	w.thread.Tail = w.thread.Head
	if err := w.replaceReader(); !errors.Is(err, errOvertaken) {
		t.Errorf("got %v", err)
	}
}

func TestTheFirstReturnFromInitIsKeptForASuccessor(t *testing.T) {
	w := bookmarked(t)
	w.define(1, message("MPI_Init", 0, -1, 0, 0))
	w.call(1, 500, 900)
	first := w.reader.State()
	w.define(2, message("MPI_Session_init", 0, -1, 0, 0))
	w.call(2, 500, 900)
	must(t, w.replaceReader())
	if later := w.reader.State(); first.Ready != first.Progress || first.Ready <= first.Start || later.Ready != first.Ready {
		t.Errorf("it returned at %d, and the states say %d and %d", first.Progress, first.Ready, later.Ready)
	}
}
