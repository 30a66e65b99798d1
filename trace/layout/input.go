package layout

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
)

// Stdin is the path that stands for the standard input.
const Stdin = "-"

// IsStream reports whether a path is the standard input, or a pipe as a shell's <(...) names it.
func IsStream(path string) bool {
	if path == Stdin || path == "/dev/stdin" {
		return true
	}
	info, err := os.Stat(path)
	dir := filepath.Dir(path)
	return (dir == "/dev/fd" || dir == "/proc/self/fd") && err == nil && info.Mode()&fs.ModeNamedPipe != 0
}

// spooled holds a func() (*os.File, error) for each stream, which can be read only once.
var spooled sync.Map

func findStream(path string) (*Listing, error) {
	name := path
	if path == Stdin || path == "/dev/stdin" {
		name = "stdin"
	}
	once, _ := spooled.LoadOrStore(name, sync.OnceValues(func() (*os.File, error) {
		if name == "stdin" {
			return spool(os.Stdin)
		}
		pipe, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer pipe.Close()
		return spool(pipe)
	}))
	f, err := once.(func() (*os.File, error))()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &Listing{Files: []File{{Path: pathOf(f), Name: name}}}, nil
}

func pathOf(f *os.File) string { return fmt.Sprintf("/proc/self/fd/%d", f.Fd()) }

// spool copies a stream to a file without a name, since a trace is not read from start to end.
func spool(stream *os.File) (*os.File, error) {
	if info, err := stream.Stat(); err == nil && info.Mode()&fs.ModeCharDevice != 0 {
		return nil, errors.New("no trace is piped or redirected to it")
	}
	f, err := os.CreateTemp("", "mpitrace-*")
	if err != nil {
		return nil, fmt.Errorf("set TMPDIR to a folder that can hold a copy: %w", err)
	}
	_ = os.Remove(f.Name())
	// The start is enough to say what else it is, and the stream may never end.
	if _, err = io.CopyN(f, stream, 1<<20); err == nil && IsTraceFile(pathOf(f)) {
		_, err = io.Copy(f, stream)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, errors.Join(err, f.Close())
	}
	return f, nil
}

// IsOneTrace reports whether a path stands for a trace, and not for a folder in which to look for some.
func IsOneTrace(path string) bool {
	return IsStream(path) || !IsFolder(path) || strings.HasSuffix(filepath.Clean(path), Suffix) || IsPartsFolder(path) || isPartFolder(path)
}

// Locate returns the trace that a path means: itself, or the only one in the folder that it names.
func Locate(path string) (string, error) {
	if IsOneTrace(path) {
		return path, nil
	}
	entries, err := os.ReadDir(path)
	if err != nil {
		return "", err
	}
	var found []string
	var known []fs.FileInfo // links may give a trace several names
	for _, entry := range entries {
		inside := filepath.Join(path, entry.Name())
		info, err := os.Stat(inside)
		if err != nil || strings.HasPrefix(entry.Name(), ".") || slices.ContainsFunc(known, func(k fs.FileInfo) bool { return os.SameFile(k, info) }) {
			continue
		}
		sealed, isParts := strings.CutSuffix(inside, Suffix)
		beside := strings.HasSuffix(inside, SummarySuffix) || strings.HasSuffix(inside, OutputSuffix)
		if !beside && IsTraceFile(inside) || isParts && IsPartsFolder(inside) && !IsTraceFile(sealed) {
			found, known = append(found, inside), append(known, info)
		}
	}
	switch len(found) {
	case 0:
		return "", fmt.Errorf("%s is a folder, and holds no trace", path)
	case 1:
		return found[0], nil
	}
	return "", fmt.Errorf("%s holds %d traces, so name one: %s", path, len(found), strings.Join(found, ", "))
}

// IsPartsFolder reports whether a recording has written to a folder, whatever its name.
func IsPartsFolder(dir string) bool {
	folders, _ := PartFolders(dir)
	return len(folders) > 0 || strings.HasSuffix(filepath.Clean(dir), Suffix) && HasRun(dir)
}

// HasRun reports whether a parts folder holds its Run record.
func HasRun(dir string) bool { return IsTraceFile(filepath.Join(dir, RunFile)) }

func isPartFolder(dir string) bool {
	entries, _ := os.ReadDir(dir)
	return slices.ContainsFunc(entries, func(entry fs.DirEntry) bool {
		return IsPartFile(entry.Name()) && IsTraceFile(filepath.Join(dir, entry.Name()))
	})
}

// IsFolder reports whether a path leads to a folder.
func IsFolder(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
