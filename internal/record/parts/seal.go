package parts

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"mpitrace/trace"
	"mpitrace/trace/layout"
)

// WriteRun replaces the Run record of a parts folder, which it makes if need be, though none above it.
func WriteRun(dir string, run *trace.Run) error {
	data, err := trace.AppendRecord([]byte(trace.Preamble), withoutOutput(dir, run), 0, 0)
	if err != nil {
		return err
	}
	if err := makeFolder(dir); err != nil {
		return err
	}
	return replaceOwn(filepath.Join(dir, layout.RunFile), data)
}

// replaceOwn writes a file of chunks, unless its name is taken by anything else.
func replaceOwn(path string, data []byte) error {
	if _, err := os.Lstat(path); err == nil && !layout.IsTraceFile(path) {
		return fmt.Errorf("%s is not a trace", path)
	}
	return WriteAtomically(path, func(w io.Writer) error {
		_, err := w.Write(data)
		return err
	})
}

// WriteSummaries replaces a file of summaries.
func WriteSummaries(path string, all []trace.Summary) error {
	data, err := trace.AppendSummaries([]byte(trace.Preamble), all)
	if err != nil {
		return err
	}
	return replaceOwn(path, data)
}

// Freeze sets aside the present snapshot of each host of a job, which is about to be killed.
// Readers then show the job as it was, and not as the kill left it. A host is frozen only once.
func Freeze(dir, job string) error {
	folders, err := layout.PartFolders(dir)
	for _, folder := range folders {
		if beat, beatErr := trace.ReadHeartbeat(folder); beatErr != nil || beat.Job != job {
			continue
		}
		for _, name := range []string{layout.StateFile, layout.PulseFile} {
			if keepErr := keep(filepath.Join(folder, name), filepath.Join(folder, layout.FrozenPrefix+name)); err == nil {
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

// Seal is SealDraft into a file of the caller's own, which it replaces.
func Seal(output string, inputs ...string) (warnings []string, err error) {
	draft, warnings, err := SealDraft(output, nil, inputs...)
	if err != nil {
		return nil, err
	}
	return warnings, os.Rename(draft, output)
}

// SealDraft joins parts folders, folders of single hosts and sealed traces into a Draft. The inputs
// stay: see Remove. What is given twice counts once. The warnings say what was damaged.
// sumUp may be nil, for a trace without summaries.
func SealDraft(output string, sumUp trace.SumUp, inputs ...string) (draft string, warnings []string, err error) {
	found, err := layout.Find(inputs, false)
	if err != nil {
		return "", nil, err
	}
	return writeDraft(found, output, nil, sumUp)
}

// MergeDraft is SealDraft for a job that may still run, which the trace then says.
func MergeDraft(output string, sumUp trace.SumUp, inputs ...string) (draft string, warnings []string, err error) {
	found, liveness, err := trace.Probe(inputs, false)
	if err != nil {
		return "", nil, err
	}
	return writeDraft(found, output, liveness, sumUp)
}

func writeDraft(l *layout.Listing, output string, liveness map[trace.PartID]trace.Liveness, sumUp trace.SumUp) (draft string, warnings []string, err error) {
	if len(l.Unread) > 0 {
		return "", nil, l.Unread[0]
	}
	draft, err = Draft(output, func(w io.Writer) error {
		if sumUp == nil {
			warnings, err = trace.Merge(w, l.Files, liveness)
		} else {
			warnings, err = trace.MergeSummed(w, l.Files, liveness, sumUp)
		}
		return err
	})
	return draft, warnings, err
}

// Size returns the bytes that sealing parts folders would copy.
func Size(dirs ...string) (int64, error) {
	found, err := layout.Find(dirs, false)
	if err != nil {
		return 0, err
	}
	var size int64
	for _, source := range found.Files {
		if info, err := os.Stat(source.Path); err == nil {
			size += info.Size()
		}
	}
	return size, nil
}

// Remove deletes a parts folder. Whatever else was put in it stays, and then so does the folder.
func Remove(dir string) error {
	folders, err := layout.PartFolders(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, folder := range folders {
		entries, _ := os.ReadDir(folder) // removing the folder then fails
		for _, entry := range entries {
			if layout.IsPartFile(entry.Name()) {
				_ = os.Remove(filepath.Join(folder, entry.Name()))
			}
		}
		err = errors.Join(err, os.Remove(folder))
	}
	for _, name := range []string{layout.SummaryFile, layout.RunFile} {
		if path := filepath.Join(dir, name); layout.IsTraceFile(path) {
			err = errors.Join(err, os.Remove(path))
		}
	}
	return errors.Join(err, os.Remove(dir))
}
