package parts

import (
	"path/filepath"
	"slices"

	"mpitrace/trace"
)

// mergedMidway reports whether a trace was merged while a job ran, or between the jobs of a script.
func mergedMidway(t *trace.Trace) bool {
	silent := false
	for _, job := range t.Jobs {
		if job.Merged {
			return true
		}
		silent = silent || slices.ContainsFunc(job.Hosts, func(h *trace.Host) bool { return h.Liveness == trace.Silent })
	}
	return !silent && t.Run != nil && t.Run.End == 0
}

// allFrom reports whether every host of a trace has its part in a parts folder.
func allFrom(t *trace.Trace, dir string) bool {
	for _, job := range t.Jobs {
		for _, h := range job.Hosts {
			if !isFolder(filepath.Join(dir, folderName(h.Job, h.Name, h.Part))) {
				return false
			}
		}
	}
	return len(t.Jobs) > 0
}

// MergedFrom reports whether a file is a trace that was merged from a parts folder, and no more.
func MergedFrom(path, dir string) bool {
	if !IsTraceFile(path) {
		return false
	}
	t, err := openAll([]string{path}, true)
	if err != nil {
		return false
	}
	defer t.Close()
	return allFrom(t, dir)
}
