package parts

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"mpitrace/trace"
)

// WriteRun replaces the Run record of a parts folder, which it makes if need be.
func WriteRun(dir string, run *trace.Run) error {
	data, err := trace.AppendRecord([]byte(trace.Preamble), run, 0, 0)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, folderMode); err != nil {
		return err
	}
	return WriteAtomically(filepath.Join(dir, runFile), func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// Freeze sets aside the present snapshot of each host of a job, which is about to be killed.
// Readers then show the job as it was, and not as the kill left it. A host is frozen only once.
func Freeze(dir, job string) error {
	folders, err := partFolders(dir)
	for _, folder := range folders {
		if beat, beatErr := readBeat(folder); beatErr != nil || beat.Job != job {
			continue
		}
		for _, name := range []string{stateFile, pulseFile} {
			if keepErr := keep(filepath.Join(folder, name), filepath.Join(folder, frozenPrefix+name)); err == nil {
				err = keepErr
			}
		}
	}
	return err
}

// keep gives a file that is replaced by rename a second name. A link needs no room on the disk,
// but not every file system has links.
func keep(path, as string) error {
	if err := os.Link(path, as); err == nil || errors.Is(err, fs.ErrExist) {
		return nil
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.WriteFile(as, data, fileMode)
}

// Seal joins parts folders, folders of single hosts and sealed traces into one file, which may be
// among the inputs. The file appears whole or not at all, and the inputs stay: see Remove. What is
// given twice counts once. The warnings say what was damaged.
func Seal(output string, inputs ...string) (warnings []string, err error) {
	var sources []trace.Source
	for _, input := range inputs {
		found, err := find(input, false)
		if err != nil {
			return nil, err
		}
		if len(found.unread) > 0 {
			return nil, found.unread[0]
		}
		sources = append(sources, found.sources...)
	}
	err = WriteAtomically(output, func(w io.Writer) error {
		warnings, err = trace.Merge(w, sources)
		return err
	})
	return warnings, err
}

// WriteAtomically makes a file appear whole or not at all.
func WriteAtomically(path string, write func(io.Writer) error) error {
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return fmt.Errorf("cannot write %s: it is a folder, pipe or device", path)
	}
	f, err := os.CreateTemp(filepath.Dir(path), ".mpitrace-*")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", path, errors.Unwrap(err))
	}
	if err = finish(f, write(f)); err == nil {
		err = os.Rename(f.Name(), path)
	}
	if err == nil {
		return nil
	}
	_ = os.Remove(f.Name())
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == f.Name() {
		return fmt.Errorf("cannot write %s: %w", path, failed.Err)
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

// Size returns the bytes that sealing a parts folder would copy.
func Size(dir string) (int64, error) {
	found, err := find(dir, false)
	if err != nil {
		return 0, err
	}
	var size int64
	for _, source := range found.sources {
		if info, err := os.Stat(source.Path); err == nil {
			size += info.Size()
		}
	}
	return size, nil
}

// Remove deletes a parts folder. Whatever else was put in it stays, and then so does the folder.
func Remove(dir string) error {
	folders, err := partFolders(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, folder := range folders {
		err = errors.Join(err, os.RemoveAll(folder))
	}
	if run := filepath.Join(dir, runFile); IsTraceFile(run) {
		err = errors.Join(err, os.Remove(run))
	}
	return errors.Join(err, os.Remove(dir))
}
