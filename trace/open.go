package trace

import (
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"mpitrace/trace/layout"
)

// Open opens a sealed trace, or the parts of a job that runs or was killed. The path may name a
// file, a parts folder, one host's folder, a folder that holds one trace, or "-" for the standard
// input. If there is nothing at path, it opens path.parts in its place.
//
// The result shows one moment: open it again for a later one. To tell whether a host on another
// machine is alive, Open waits for its next pulse, at most for the SilentAfter of the last.
func Open(path string) (*Trace, error) { return open(false, path) }

// OpenState is Open without history, and so takes the same time however long the job has run.
// Several paths are read as one trace.
func OpenState(paths ...string) (*Trace, error) { return open(true, paths...) }

// OpenSaved is OpenState for a caller that must not wait for other hosts: it tells no liveness.
func OpenSaved(dir string) (*Trace, error) {
	found, err := layout.Find([]string{dir}, true)
	if err != nil {
		return nil, err
	}
	return openFiles(found.Files, true)
}

func open(stateOnly bool, paths ...string) (*Trace, error) {
	t, err := openAll(paths, stateOnly)
	if err != nil || len(paths) != 1 {
		return t, err
	}
	path, _ := layout.Locate(paths[0])
	if mergedMidway(t) && layout.IsTraceFile(path) && allFrom(t, path+layout.Suffix) {
		_ = t.Close() // it was only read
		if t, err = openAll([]string{path, path + layout.Suffix}, stateOnly); err != nil {
			return nil, err
		}
	}
	t.addOutput(strings.TrimSuffix(filepath.Clean(path), layout.Suffix) + layout.OutputSuffix)
	return t, nil
}

// addOutput reads the output that a shared trace keeps in a file of its owner's.
func (t *Trace) addOutput(path string) {
	if t.Run == nil || !layout.IsTraceFile(path) || !layout.IsOwn(path) {
		return
	}
	if kept := runIn(path); kept != nil && kept.Start == t.Run.Start {
		t.Run.Outputs = kept.Outputs
	}
}

func openAll(paths []string, stateOnly bool) (*Trace, error) {
	found, liveness, err := Probe(paths, stateOnly)
	if err != nil {
		return nil, err
	}
	t, err := openFiles(found.Files, stateOnly)
	if err != nil {
		return nil, err
	}
	for _, job := range t.Jobs {
		job.setLiveness(liveness)
	}
	for _, err := range found.Unread {
		t.Warnings = append(t.Warnings, err.Error())
	}
	return t, nil
}

// openFiles opens several files as one trace. What they have twice counts once.
func openFiles(sources []layout.File, stateOnly bool) (*Trace, error) {
	a, err := scanSources(sources, stateOnly)
	if err != nil {
		return nil, err
	}
	t := assemble(a, stateOnly)
	if len(t.Jobs) == 0 && len(t.Warnings) > 0 {
		return nil, errors.Join(errors.New(t.Warnings[0]+"; the state of no host is intact"), a.close())
	}
	return t, nil
}

// mergedMidway reports whether a trace was merged while a job ran, or between the jobs of a script.
func mergedMidway(t *Trace) bool {
	silent := false
	for _, job := range t.Jobs {
		if job.Merged {
			return true
		}
		silent = silent || slices.ContainsFunc(job.Hosts, func(h *Host) bool { return h.Liveness == Silent })
	}
	return !silent && t.Run != nil && t.Run.End == 0
}

// allFrom reports whether every host of a trace has its part in a parts folder.
// Of a trace without hosts, only the Run can tell.
func allFrom(t *Trace, dir string) bool {
	if len(t.Jobs) == 0 {
		return sameRun(t.Run, dir)
	}
	for _, job := range t.Jobs {
		for _, h := range job.Hosts {
			if !layout.IsFolder(filepath.Join(dir, layout.FolderName(h.Job, h.Name, uint64(h.Part)))) {
				return false
			}
		}
	}
	return true
}

func sameRun(run *Run, dir string) bool {
	other := runIn(filepath.Join(dir, layout.RunFile))
	return run != nil && other != nil && other.Start == run.Start
}

func runIn(path string) *Run {
	t, err := openFiles([]layout.File{{Path: path}}, true)
	if err != nil {
		return nil
	}
	defer t.Close()
	return t.Run
}

// MergedFrom reports whether a file is a trace that was merged from a parts folder, and no more.
func MergedFrom(path, dir string) bool {
	if !layout.IsTraceFile(path) {
		return false
	}
	t, err := openAll([]string{path}, true)
	if err != nil {
		return false
	}
	defer t.Close()
	return allFrom(t, dir)
}

// OpenFiles is OpenSaved for files that the caller has chosen.
func OpenFiles(files []layout.File, stateOnly bool) (*Trace, error) {
	return openFiles(files, stateOnly)
}
