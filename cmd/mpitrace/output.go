package main

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"

	"mpitrace/internal/record/parts"
	"mpitrace/trace/layout"
)

// checkOutput refuses a path at which an export would destroy a trace: an input, a file among an
// input's parts, or any other. It also spares a long analysis whose result would have no place.
func checkOutput(path string, inputs ...string) error {
	info, err := os.Stat(path)
	if err == nil && info.IsDir() || strings.HasSuffix(path, "/") {
		return fmt.Errorf("cannot write %s: name a file, not a folder", path)
	}
	if err := checkPlace(path, inputs); err != nil {
		return err
	}
	if err == nil && info.Mode().IsRegular() && layout.IsTraceFile(path) {
		return fmt.Errorf("won't write %s: it is a trace", path)
	}
	return nil
}

// checkPlace refuses a path that is in an input, or in a folder that doesn't exist.
func checkPlace(path string, inputs []string) error {
	target := resolve(path)
	for _, input := range inputs {
		input = strings.TrimSuffix(resolve(input), layout.Suffix)
		if target == input || within(target, input+layout.Suffix) {
			return fmt.Errorf("won't write %s: it is part of the trace that is being read", path)
		}
	}
	if _, err := os.Stat(filepath.Dir(path)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot write %s: there is no folder %s", path, filepath.Dir(path))
	}
	return nil
}

func within(path, dir string) bool {
	return strings.HasPrefix(filepath.Clean(path)+"/", filepath.Clean(dir)+"/")
}

// resolve returns an absolute path without links, as far as it exists.
func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	} else if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(dir, filepath.Base(path))
	}
	absolute, _ := filepath.Abs(path)
	return absolute
}

// writeOutput makes a file appear whole or not at all. It also writes to pipes and devices, and
// for "-" to stdout.
func writeOutput(path string, write func(io.Writer) error) error {
	if path == "-" || path == "/dev/stdout" {
		return write(os.Stdout)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(f), f.Close())
	}
	return parts.WriteAtomically(resolve(path), interruptible(write))
}

// exportMark is the extended attribute in which an export has the hash of its content.
const exportMark = "user.mpitrace.sha256"

// writeUnderFreeName is for a name that the user did not choose. It replaces only an earlier
// export that is as it was written, and else takes run.1.html and so on.
func writeUnderFreeName(stem, suffix string, write func(io.Writer) error) (name string, err error) {
	name = stem + suffix
	draft, err := markedDraft(name, write)
	if err != nil {
		return "", err
	}
	defer os.Remove(draft)
	for n := 1; ; n++ {
		if isUnchangedExport(name) {
			return name, os.Rename(draft, name)
		}
		if err := parts.Move(draft, name); !errors.Is(err, fs.ErrExist) {
			return name, err
		}
		name = parts.Numbered(stem+suffix, suffix, n)
	}
}

func markedDraft(path string, write func(io.Writer) error) (draft string, err error) {
	hash := sha256.New()
	draft, err = parts.Draft(path, interruptible(func(w io.Writer) error { return write(io.MultiWriter(w, hash)) }))
	if err == nil {
		_ = unix.Setxattr(draft, exportMark, hash.Sum(nil), 0) // without it, the file is never replaced
	}
	return draft, err
}

// writeMarked is writeOutput for a file that people edit, and that checkReplaceable must know again.
func writeMarked(path string, write func(io.Writer) error) error {
	if isStream(path) {
		return writeOutput(path, write)
	}
	draft, err := markedDraft(resolve(path), write)
	if err != nil {
		return err
	}
	defer os.Remove(draft)
	if err := checkReplaceable(path); err != nil {
		return err
	}
	return os.Rename(draft, resolve(path))
}

func isStream(path string) bool {
	info, err := os.Stat(path)
	return path == "-" || path == "/dev/stdout" || err == nil && !info.IsDir() && !info.Mode().IsRegular()
}

func checkReplaceable(path string) error {
	if info, err := os.Stat(path); err != nil || info.Size() == 0 || isStream(path) || isUnchangedExport(resolve(path)) {
		return nil
	}
	return fmt.Errorf("won't replace %s: %w", path, errNotOurs)
}

func isUnchangedExport(path string) bool {
	mark, hash := make([]byte, sha256.Size), sha256.New()
	if _, err := unix.Lgetxattr(path, exportMark, mark); err != nil {
		return false
	}
	f, err := os.Open(path)
	if err != nil {
		return false
	}
	defer f.Close()
	_, err = io.Copy(hash, f)
	return err == nil && bytes.Equal(mark, hash.Sum(nil))
}

func interruptible(write func(io.Writer) error) func(io.Writer) error {
	return func(unfinished io.Writer) error {
		return untilInterrupted(func() error { return write(unfinished) })
	}
}

// untilInterrupted returns an error for Ctrl-C, so that what is unfinished is removed.
func untilInterrupted(write func() error) error {
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(interrupted)
	written := make(chan error, 1)
	go func() { written <- write() }()
	select {
	case err := <-written:
		return err
	case s := <-interrupted:
		return exitStatus(128 + s.(syscall.Signal))
	}
}
