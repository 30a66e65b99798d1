// Package summaries reads the summaries of jobs from files that anyone may have made. It follows no
// link, waits for no pipe and trusts no size.
package summaries

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/analyze"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

// Read returns the summaries of a trace, a parts folder or a file of summaries. A trace that has
// none is summed up from its state. An error that is not the system's is, by errors.Is,
// trace.ErrForeign, ErrDamaged or ErrUnfinished, or ErrNoSummary for a trace too large to sum up.
func Read(root *os.Root, name string) ([]trace.Summary, error) {
	// A Root follows links that stay within it, whatever the flags.
	folder, err := root.OpenFile(filepath.Dir(name), os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer folder.Close()
	file, err := openIn(folder, filepath.Base(name))
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return ReadFile(file)
}

// ReadFile is Read for a file or folder that is open.
func ReadFile(file *os.File) ([]trace.Summary, error) {
	info, err := file.Stat()
	switch {
	case err != nil:
		return nil, err
	case info.IsDir():
		return readFolder(file)
	case !info.Mode().IsRegular():
		return nil, trace.ErrForeign
	}
	all, err := trace.ReadSummaries(file, info.Size())
	if !errors.Is(err, trace.ErrNoSummary) {
		return all, err
	}
	var state trace.SavedState
	if err := state.Add(file, info.Size(), false); err != nil {
		return nil, err
	}
	t, err := state.Trace(false)
	if err != nil {
		return nil, err
	}
	return sumUp(t)
}

func openIn(folder *os.File, name string) (*os.File, error) {
	if name == ".." {
		return nil, trace.ErrForeign
	}
	fd, err := unix.Openat(int(folder.Fd()), name, unix.O_RDONLY|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	switch {
	case errors.Is(err, unix.ELOOP), errors.Is(err, unix.ENXIO): // a link or a socket
		return nil, trace.ErrForeign
	case err != nil:
		return nil, &fs.PathError{Op: "open", Path: filepath.Join(folder.Name(), name), Err: err}
	}
	return os.NewFile(uintptr(fd), filepath.Join(folder.Name(), name)), nil
}

// withFile reads a regular file in a folder.
func withFile(folder *os.File, name string, read func(file *os.File, size int64) error) error {
	file, err := openIn(folder, name)
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if !info.Mode().IsRegular() {
		return trace.ErrForeign
	}
	return read(file, info.Size())
}

func readFolder(folder *os.File) (all []trace.Summary, err error) {
	err = withFile(folder, layout.SummaryFile, func(file *os.File, size int64) error {
		all, err = trace.ReadSummaries(file, size)
		return err
	})
	if !errors.Is(err, fs.ErrNotExist) {
		return all, err
	}
	t, err := stateIn(folder)
	if err != nil {
		return nil, err
	}
	if mayGoOn(t) {
		return nil, trace.ErrUnfinished
	}
	return sumUp(t)
}

// mostEntries bounds the listing of a parts folder.
const mostEntries = 1 << 15

func stateIn(folder *os.File) (*trace.Trace, error) {
	var state trace.SavedState
	found := false
	add := func(folder *os.File, name string, frozen bool) error {
		err := withFile(folder, name, func(file *os.File, size int64) error { return state.Add(file, size, frozen) })
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		found = true
		return err
	}
	names, _ := folder.Readdirnames(mostEntries) // what can't be listed holds no part
	for _, name := range names {
		if !layout.IsPartName(name) {
			continue
		}
		part, err := openIn(folder, name)
		if err != nil {
			return nil, err
		}
		for _, file := range []string{layout.StateFile, layout.PulseFile} {
			err = errors.Join(err, add(part, file, false), add(part, layout.FrozenPrefix+file, true))
		}
		if err = errors.Join(err, part.Close()); err != nil {
			return nil, err
		}
	}
	if !found && filepath.Ext(folder.Name()) != layout.Suffix {
		return nil, trace.ErrForeign
	}
	if err := add(folder, layout.RunFile, false); err != nil {
		return nil, err
	}
	return state.Trace(true)
}

// silence is how long after a host's last news its job is taken to be gone. It allows for clocks that differ.
const silence = 10 * time.Minute

// mayGoOn reports whether parts may still be written to.
func mayGoOn(t *trace.Trace) bool {
	if t.Run != nil && t.Run.End != 0 {
		return false
	}
	for _, job := range t.Jobs {
		for _, h := range job.Hosts {
			if !h.Final && time.Since(h.WallClock().Time(h.At)) < silence {
				return true
			}
		}
	}
	return len(t.Jobs) == 0
}

func sumUp(t *trace.Trace) (all []trace.Summary, err error) {
	if len(t.Jobs) == 0 {
		return nil, nil
	}
	defer func() {
		if p := recover(); p != nil { // one trace must not keep the others from being read
			all, err = nil, fmt.Errorf("%w: internal error: %v", trace.ErrDamaged, p)
		}
	}()
	if all, err = analyze.Summaries(t, analyze.Options{StateOnly: true}); err != nil {
		return nil, fmt.Errorf("%w: %w", trace.ErrDamaged, err)
	}
	for i := range all {
		if s := &all[i]; s.Live { // it was merged while the job ran, and nothing will replace it
			s.Expires = s.Started + int64(s.Seconds*float64(time.Second)+float64(silence))
		}
	}
	return all, nil
}
