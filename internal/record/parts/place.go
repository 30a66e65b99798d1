package parts

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"mpitrace/internal/spool"
)

// Draft writes a hidden file beside path and returns its name. The caller moves or removes it.
func Draft(path string, write func(io.Writer) error) (draft string, err error) {
	f, err := os.CreateTemp(filepath.Dir(path), ".mpitrace-*")
	if err != nil {
		return "", fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	if isShared(path) {
		_ = f.Chmod(spool.SharedFile) // or it stays private
	}
	if err = finish(f, write(f)); err == nil {
		return f.Name(), nil
	}
	_ = os.Remove(f.Name())
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == f.Name() {
		return "", fmt.Errorf("cannot write %s: %w", path, failed.Err)
	}
	return "", err
}

// WriteAtomically makes a file appear whole or not at all, in place of any that has its name.
func WriteAtomically(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("cannot write %s: it is a folder, pipe or device", path)
	}
	draft, err := Draft(path, write)
	if err != nil {
		return err
	}
	if err = os.Rename(draft, path); err != nil {
		_ = os.Remove(draft)
	}
	return err
}

// finish syncs and closes a file whose writing ended with err, and returns the first error.
func finish(f *os.File, err error) error {
	if err == nil {
		err = f.Sync()
	}
	if closeErr := f.Close(); err == nil {
		err = closeErr
	}
	return err
}

// Move renames a file or folder, but fails with fs.ErrExist where that would replace one.
func Move(from, to string) error {
	err := unix.Renameat2(unix.AT_FDCWD, from, unix.AT_FDCWD, to, unix.RENAME_NOREPLACE)
	if err == nil {
		return nil
	}
	if !errors.Is(err, unix.EINVAL) && !errors.Is(err, unix.ENOSYS) {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: err}
	}
	// NFS and Lustre lack that flag. There a link does the same, for all but folders.
	if os.Link(from, to) == nil {
		return os.Remove(from)
	}
	if _, err := os.Lstat(to); err == nil {
		return &os.LinkError{Op: "rename", Old: from, New: to, Err: unix.EEXIST}
	}
	return os.Rename(from, to)
}

// Numbered returns run.1.trace for run.trace, ".trace" and 1.
func Numbered(path, extension string, n int) string {
	return strings.TrimSuffix(path, extension) + "." + strconv.Itoa(n) + extension
}
