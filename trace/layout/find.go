package layout

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// File is a file of chunks: a sealed trace, or one file of a part.
type File struct {
	Path string
	// Name stands for Path in messages, if it is set.
	Name string
	// Frozen says that the file's state was set aside before the job was killed.
	Frozen bool
	// Live says that an agent may be writing the file, or may have been killed while it did. Then
	// it is no damage if the file ends within a chunk, or has gone.
	Live bool
}

// Listing is the files of some recordings.
type Listing struct {
	Files   []File
	Folders []string // of the parts
	Unread  []error  // of parts that could not be listed
}

// Find lists the files that some paths stand for. With stateOnly it leaves out segments of history.
func Find(paths []string, stateOnly bool) (*Listing, error) {
	all := new(Listing)
	for _, path := range paths {
		l, err := find(path, stateOnly)
		if err != nil {
			return nil, err
		}
		all.Files, all.Folders, all.Unread = append(all.Files, l.Files...), append(all.Folders, l.Folders...), append(all.Unread, l.Unread...)
	}
	return all, nil
}

func find(path string, stateOnly bool) (*Listing, error) {
	if IsStream(path) {
		return findStream(path)
	}
	path, err := Locate(path)
	if err != nil {
		return nil, err
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		if info, err = os.Stat(path + Suffix); err != nil {
			return nil, fmt.Errorf("%s: %w", path, fs.ErrNotExist)
		}
		path += Suffix
	}
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return &Listing{Files: []File{{Path: path}}}, nil
	}
	l := new(Listing)
	if err := l.addFolder(path, stateOnly); err != nil {
		return nil, err
	}
	if len(l.Files) == 0 && len(l.Unread) > 0 {
		return nil, l.Unread[0]
	}
	return l, nil
}

// addFolder lists a parts folder or the folder of one part.
func (l *Listing) addFolder(dir string, stateOnly bool) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	// Backwards, the state comes before the history, so that what is read of a running job has at
	// least the history that its state counts.
	for _, entry := range slices.Backward(entries) {
		name := entry.Name()
		path := filepath.Join(dir, name)
		switch source, isSource := Source(name, stateOnly); {
		case entry.IsDir():
			if !IsPartName(name) {
				continue
			}
			if err := l.addFolder(path, stateOnly); err != nil && !errors.Is(err, fs.ErrNotExist) {
				l.Unread = append(l.Unread, fmt.Errorf("cannot read %q: %w", path, errors.Unwrap(err)))
			}
		case isSource && (name != RunFile || IsTraceFile(path)):
			source.Path = path
			l.Files = append(l.Files, source)
			if name == PulseFile {
				l.Folders = append(l.Folders, dir)
			}
		}
	}
	return nil
}

// Source reports whether a reader wants the file of this name among the parts, and how to read it.
func Source(name string, stateOnly bool) (source File, wanted bool) {
	frozen := name == FrozenPrefix+StateFile || name == FrozenPrefix+PulseFile
	return File{Live: true, Frozen: frozen},
		frozen || name == PulseFile || name == StateFile || name == RunFile || strings.HasPrefix(name, HistoryPrefix) && !stateOnly
}
