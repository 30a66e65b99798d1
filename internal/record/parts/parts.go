// Package parts is the folder that hosts write to while a job runs, and its sealing into one file.
//
// Each agent has a subfolder of its own, so no two processes ever write one file:
//
//	run.trace.parts/
//	  run                      the Run record
//	  JOB.HOST.PART/
//	    pulse, state           replaced by rename
//	    frozen-pulse, -state   the two as they were before a kill
//	    history-000001, ...    segments, appended to and dropped whole
//	    spare-pulse, -state    space held back for a full disk
//
// All but the spares are files of chunks, which package trace reads.
package parts

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"mpitrace/trace"
)

// Suffix makes the name of a parts folder from that of its trace.
const Suffix = ".parts"

const (
	runFile       = "run"
	pulseFile     = "pulse"
	stateFile     = "state"
	frozenPrefix  = "frozen-"
	historyPrefix = "history-"
	sparePrefix   = "spare-"

	// A recording is private to its user.
	folderMode = 0o700
	fileMode   = 0o600
)

// These match the files that a part's folder may hold. Any other is the user's.
var (
	segmentName = regexp.MustCompile(`^` + historyPrefix + `\d{6,}$`)
	partFile    = regexp.MustCompile(segmentName.String() + `|^(frozen-|spare-|new-)?(state|pulse)$`)
)

// Open opens a sealed trace, a parts folder, one host's folder, a folder that holds one trace, or
// a stream. If there is nothing at path, it opens path.parts in its place.
func Open(path string) (*trace.Trace, error) { return open(false, path) }

// OpenState is Open without history, and so takes the same time however long the job has run.
func OpenState(path string) (*trace.Trace, error) { return open(true, path) }

// OpenSaved is OpenState for an agent, which must not wait for other hosts: it tells no liveness.
func OpenSaved(dir string) (*trace.Trace, error) {
	found, err := find(dir, true)
	if err != nil {
		return nil, err
	}
	return trace.OpenSources(found.sources, true)
}

// OpenStates is OpenState for several paths, which are read as one trace.
func OpenStates(paths []string) (*trace.Trace, error) { return open(true, paths...) }

func open(stateOnly bool, paths ...string) (*trace.Trace, error) {
	t, err := openAll(paths, stateOnly)
	if err != nil || len(paths) != 1 {
		return t, err
	}
	if path, _ := Locate(paths[0]); mergedMidway(t) && IsTraceFile(path) && allFrom(t, path+Suffix) {
		_ = t.Close() // it was only read
		return openAll([]string{path, path + Suffix}, stateOnly)
	}
	return t, nil
}

func openAll(paths []string, stateOnly bool) (*trace.Trace, error) {
	found, liveness, err := findJudged(paths, stateOnly)
	if err != nil {
		return nil, err
	}
	t, err := trace.OpenSources(found.sources, stateOnly)
	if err != nil {
		return nil, err
	}
	for _, job := range t.Jobs {
		job.SetLiveness(liveness)
	}
	for _, err := range found.unread {
		t.Warnings = append(t.Warnings, err.Error())
	}
	return t, nil
}

// listing is the files of a recording.
type listing struct {
	sources []trace.Source
	folders []string // of the parts
	unread  []error  // of parts that could not be listed
}

func findAll(paths []string, stateOnly bool) (*listing, error) {
	all := new(listing)
	for _, path := range paths {
		l, err := find(path, stateOnly)
		if err != nil {
			return nil, err
		}
		all.sources, all.folders, all.unread = append(all.sources, l.sources...), append(all.folders, l.folders...), append(all.unread, l.unread...)
	}
	return all, nil
}

func find(path string, stateOnly bool) (*listing, error) {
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
		return &listing{sources: []trace.Source{{Path: path}}}, nil
	}
	l := new(listing)
	if err := l.addFolder(path, stateOnly); err != nil {
		return nil, err
	}
	if len(l.sources) == 0 && len(l.unread) > 0 {
		return nil, l.unread[0]
	}
	return l, nil
}

// addFolder lists a parts folder or the folder of one part.
func (l *listing) addFolder(dir string, stateOnly bool) error {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return err
	}
	// Backwards, the state comes before the history, so that what is read of a running job has at
	// least the history that its state counts.
	for _, entry := range slices.Backward(entries) {
		name := entry.Name()
		path := filepath.Join(dir, name)
		switch {
		case entry.IsDir():
			if _, isPart := partOf(name); !isPart {
				continue
			}
			if err := l.addFolder(path, stateOnly); err != nil && !errors.Is(err, fs.ErrNotExist) {
				l.unread = append(l.unread, fmt.Errorf("cannot read %q: %w", path, errors.Unwrap(err)))
			}
		case name == frozenPrefix+stateFile, name == frozenPrefix+pulseFile:
			l.sources = append(l.sources, trace.Source{Path: path, Live: true, Frozen: true})
		case name == pulseFile:
			l.folders = append(l.folders, dir)
			fallthrough
		case name == stateFile, strings.HasPrefix(name, historyPrefix) && !stateOnly, name == runFile && IsTraceFile(path):
			l.sources = append(l.sources, trace.Source{Path: path, Live: true})
		}
	}
	return nil
}

// IsTraceFile reports whether a file begins like a trace of any version. A user's script named "run" does not.
func IsTraceFile(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() {
		return false // opening a job's pipe would wake its writer
	}
	data, err := readStart(path)
	return err == nil && strings.HasPrefix(string(data), trace.Preamble[:len(trace.Preamble)-2])
}

// folderName is JOB.HOST.PART, of characters that are safe in any file system and shell.
func folderName(job, host string, part trace.PartID) string {
	return fmt.Sprintf("%s.%s.%016x", safeName(job), safeName(host), uint64(part))
}

func safeName(name string) string {
	const maxLength = 64
	name = strings.Map(func(r rune) rune {
		if r == '-' || r >= '0' && r <= '9' || r >= 'a' && r <= 'z' || r >= 'A' && r <= 'Z' {
			return r
		}
		return '_'
	}, strings.TrimLeft(name, "-"))
	if name == "" {
		return "_"
	}
	return name[:min(len(name), maxLength)]
}

func partOf(folder string) (part trace.PartID, ok bool) {
	fields := strings.Split(folder, ".")
	if len(fields) != 3 || len(fields[2]) != 16 {
		return 0, false
	}
	_, err := fmt.Sscanf(fields[2], "%16x", &part)
	return part, err == nil
}

// partFolders returns the folders of the parts in dir.
func partFolders(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	var folders []string
	for _, entry := range entries {
		if _, isPart := partOf(entry.Name()); isPart && entry.IsDir() {
			folders = append(folders, filepath.Join(dir, entry.Name()))
		}
	}
	return folders, err
}
