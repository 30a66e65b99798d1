package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/trace"
	"mpitrace/trace/layout"
)

// An Entry is one recording, or with Err something that a walk skipped. It holds nothing open, and
// its methods check again what they open.
type Entry struct {
	Path  string
	Owner int // by the file system, whatever the files say
	Err   error
	// With neither of these, the recording was pruned down to its summary.
	Sealed, Parts bool

	summary bool
	at      place
	stem    string
}

// folder opens the folder that holds the recording.
func (e Entry) folder() (*folder, error) {
	if e.Err != nil {
		return nil, e.Err
	}
	dir, err := openTop(e.at.top, unix.O_PATH)
	for _, name := range e.at.below {
		if err != nil {
			break
		}
		outer := dir
		dir, err = outer.enter(name, unix.O_PATH, anyOwner)
		outer.close()
	}
	return dir, err
}

// OpenSummary opens the file that has the recording's summary: the one for the spool's group, else
// the sealed trace, else the one among the parts. Its size and content are the owner's to choose.
func (e Entry) OpenSummary() (*os.File, error) {
	dir, err := e.folder()
	if err != nil {
		return nil, err
	}
	defer dir.close()
	switch {
	case e.summary:
		return dir.open(e.stem+layout.SummarySuffix, e.Owner)
	case e.Sealed:
		return dir.open(e.stem, e.Owner)
	}
	parts, err := dir.enter(e.stem+layout.Suffix, unix.O_PATH, e.Owner)
	if err != nil {
		return nil, err
	}
	defer parts.close()
	return parts.open(layout.SummaryFile, e.Owner)
}

// OpenParts opens the parts folder, for a reader that follows no link in it.
func (e Entry) OpenParts() (*os.File, error) {
	dir, err := e.folder()
	if err != nil {
		return nil, err
	}
	defer dir.close()
	parts, err := dir.enter(e.stem+layout.Suffix, unix.O_RDONLY, e.Owner)
	if err != nil {
		return nil, err
	}
	return parts.File, nil
}

// Running reports whether the recording was written so lately that its job seems to run.
func (e Entry) Running(now time.Time) bool {
	const pulsedWithin, summedUpWithin = 2 * time.Minute, 15 * time.Minute
	if !e.Parts {
		return false
	}
	dir, err := e.folder()
	if err != nil {
		return false
	}
	defer dir.close()
	within := func(dir *folder, name string, limit time.Duration) bool {
		stat, err := dir.lstat(name)
		return err == nil && now.Sub(written(&stat)) < limit
	}
	if within(dir, e.stem+layout.Suffix, pulsedWithin) {
		return true
	}
	parts, err := dir.enter(e.stem+layout.Suffix, unix.O_RDONLY, e.Owner)
	if err != nil {
		return within(dir, e.stem+layout.SummarySuffix, summedUpWithin)
	}
	defer parts.close()
	names, _ := parts.names()
	return slices.ContainsFunc(names, func(name string) bool { return within(parts, name, pulsedWithin) })
}

// A Trace reads only files that were checked when it was opened.
type Trace struct {
	*trace.Trace
	held    []*os.File
	sources []layout.File
}

// OpenTrace opens the sealed trace, or else the parts. It does not tell which hosts are alive.
func (e Entry) OpenTrace(stateOnly bool) (*Trace, error) {
	dir, err := e.folder()
	if err != nil {
		return nil, err
	}
	defer dir.close()
	t := new(Trace)
	switch {
	case e.Sealed:
		err = t.hold(dir, e.stem, e.Owner, layout.File{})
	case e.Parts:
		err = t.holdParts(dir, e.stem+layout.Suffix, e.Owner, stateOnly)
	default:
		err = fmt.Errorf("%s: only the summary is left: %w", e.Path, fs.ErrNotExist)
	}
	if err == nil {
		t.Trace, err = trace.OpenFiles(t.sources, stateOnly)
	}
	if err != nil {
		t.release()
		return nil, err
	}
	return t, nil
}

// hold gives the reader a path that leads to this very file, whatever takes its name.
func (t *Trace) hold(dir *folder, name string, owner int, source layout.File) error {
	f, err := dir.open(name, owner)
	if err != nil {
		return err
	}
	source.Path, source.Name = fmt.Sprintf("/proc/self/fd/%d", f.Fd()), f.Name()
	t.held, t.sources = append(t.held, f), append(t.sources, source)
	return nil
}

func (t *Trace) holdParts(outer *folder, name string, owner int, stateOnly bool) error {
	dir, err := outer.enter(name, unix.O_RDONLY, owner)
	if err != nil {
		return err
	}
	defer dir.close()
	names, err := dir.names()
	if err != nil {
		return err
	}
	isHost := layout.IsPartName(name)
	for _, name := range slices.Backward(names) { // the state before the history, as layout.Find has it
		switch source, isSource := layout.Source(name, stateOnly); {
		case isSource:
			err = t.hold(dir, name, owner, source)
		case !isHost && layout.IsPartName(name):
			err = t.holdParts(dir, name, owner, stateOnly)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	return nil
}

// Close releases the files.
func (t *Trace) Close() error {
	defer t.release()
	return t.Trace.Close()
}

func (t *Trace) release() {
	for _, f := range t.held {
		_ = f.Close() // it was only read
	}
	t.held = nil
}
