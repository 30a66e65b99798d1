package spool

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"mpitrace/trace/layout"
)

// maxDepth bounds the open descriptors, however deep someone has nested folders.
const maxDepth = 32

// Walk yields each recording in some folders once, at any depth, and with an error whatever else is
// there. A path may also name one trace. Only these paths may be links.
func Walk(paths ...string) iter.Seq[Entry] {
	return func(yield func(Entry) bool) {
		w := walker{yield: yield, seen: map[inode]bool{}}
		for _, path := range paths {
			w.start(path)
		}
	}
}

type walker struct {
	yield   func(Entry) bool
	stopped bool
	seen    map[inode]bool
}

// place is where a walk has come to.
type place struct {
	top   string
	below []string
	// holder must own all that is here, since this is that user's part of a spool.
	holder int
}

func (w *walker) emit(e Entry) { w.stopped = w.stopped || !w.yield(e) }

func (w *walker) fail(path string, owner uint32, err error) {
	if !errors.Is(err, fs.ErrNotExist) { // it has just been sealed or pruned
		w.emit(Entry{Path: path, Owner: int(owner), Err: err})
	}
}

func (w *walker) isNew(stat *unix.Stat_t) bool {
	seen := w.seen[inodeOf(stat)]
	w.seen[inodeOf(stat)] = true
	return !seen
}

func (w *walker) start(path string) {
	resolved, err := filepath.EvalSymlinks(path)
	if errors.Is(err, fs.ErrNotExist) && layout.IsFolder(path+layout.Suffix) {
		resolved, err = filepath.EvalSymlinks(path + layout.Suffix)
	}
	top, access := resolved, unix.O_RDONLY
	single := !layout.IsFolder(resolved) || strings.HasSuffix(resolved, layout.Suffix)
	if single {
		top, access = filepath.Dir(resolved), unix.O_PATH
	}
	var dir *folder
	if err == nil {
		dir, err = openTop(top, access)
	}
	if err != nil {
		w.emit(Entry{Path: path, Owner: anyOwner, Err: err})
		return
	}
	defer dir.close()
	at := place{top: top, holder: holderOf(top)}
	if !single {
		w.walk(dir, at)
		return
	}
	name := filepath.Base(resolved)
	stem, _ := stemOf(name)
	w.visit(dir, at, slices.Compact([]string{name, stem, stem + layout.SummarySuffix, stem + layout.Suffix}))
}

// holderOf returns the user in whose part of a spool a folder lies.
func holderOf(dir string) int {
	dir, _ = filepath.Abs(dir)
	for ; filepath.Dir(dir) != dir; dir = filepath.Dir(dir) {
		var own, above unix.Stat_t
		if unix.Stat(filepath.Dir(dir), &above) == nil && isCommon(&above) && unix.Stat(dir, &own) == nil {
			return int(own.Uid)
		}
	}
	return anyOwner
}

func (w *walker) walk(dir *folder, at place) {
	if !w.isNew(&dir.stat) {
		return
	}
	names, err := dir.names()
	if err != nil {
		w.fail(dir.Name(), dir.stat.Uid, err)
	}
	w.visit(dir, at, names)
}

// runInName is what the parts of "mpitrace exec" have after the name of their trace.
var runInName = regexp.MustCompile(`\.[0-9a-z]{12}$`)

// stemOf returns the name of the trace that a file belongs with, and the suffix that says how.
func stemOf(name string) (stem, suffix string) {
	for _, suffix := range []string{layout.Suffix, layout.SummarySuffix, layout.OutputSuffix} {
		if stem, found := strings.CutSuffix(name, suffix); found && stem != "" {
			return stem, suffix
		}
	}
	return name, ""
}

// member is one of a recording's files, or its parts folder.
type member struct {
	name string
	stat unix.Stat_t
}

func (w *walker) visit(dir *folder, at place, names []string) {
	// Those of one stem are neighbours, so that one recording at a time is in memory.
	slices.SortFunc(names, func(a, b string) int {
		a, _ = stemOf(a)
		b, _ = stemOf(b)
		return strings.Compare(a, b)
	})
	for len(names) > 0 && !w.stopped {
		stem, _ := stemOf(names[0])
		members := map[string]member{}
		for ; len(names) > 0; names = names[1:] {
			next, suffix := stemOf(names[0])
			if next != stem {
				break
			}
			if m, found := w.examine(dir, at, names[0], suffix); found {
				members[suffix] = m
			}
		}
		w.recording(dir, at, stem, members)
	}
}

// examine walks a folder, reports what is foreign, and returns what may belong to a recording.
func (w *walker) examine(dir *folder, at place, name, suffix string) (m member, found bool) {
	stat, err := dir.lstat(name)
	if err == nil {
		err = checkOwner(dir.path(name), &stat, at.holder)
	}
	switch {
	case err != nil:
	case isFolder(&stat) && suffix == layout.Suffix:
		return member{name, stat}, true
	case isFolder(&stat):
		err = w.descend(dir, at, name)
	case isFile(&stat) && isScaffold(name, suffix), suffix == layout.Suffix && linksToNeighbour(dir, name):
	case !isFile(&stat) || suffix == layout.Suffix:
		err = foreign(dir.path(name), "a link or a special file")
	case isCommon(&dir.stat) && stat.Nlink > 1:
		err = foreign(dir.path(name), "a hard link that anyone may have made")
	default:
		return member{name, stat}, true
	}
	if err != nil {
		w.fail(dir.path(name), stat.Uid, err)
	}
	return m, false
}

// isScaffold holds of the files that mpitrace keeps beside traces.
func isScaffold(name, suffix string) bool {
	return suffix == layout.OutputSuffix || name == prunedStamp || strings.HasPrefix(name, draftPrefix) ||
		strings.HasPrefix(name, ".") && strings.HasSuffix(name, ".lock")
}

// linksToNeighbour holds of the link that "mpitrace exec" makes to its parts, which the walk finds by their own name.
func linksToNeighbour(dir *folder, name string) bool {
	target := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(dir.fd(), name, target)
	if err != nil {
		return false
	}
	neighbour := filepath.Base(string(target[:n]))
	stat, err := dir.lstat(neighbour)
	return err == nil && isFolder(&stat) && strings.HasSuffix(neighbour, layout.Suffix)
}

func (w *walker) descend(dir *folder, at place, name string) error {
	if len(at.below) == maxDepth {
		return foreign(dir.path(name), fmt.Sprintf("more than %d folders deep", maxDepth))
	}
	inner, err := dir.enter(name, unix.O_RDONLY, at.holder)
	if err != nil {
		return err
	}
	defer inner.close()
	if at.holder == anyOwner && isCommon(&dir.stat) {
		at.holder = int(inner.stat.Uid)
	}
	at.below = append(slices.Clip(at.below), name)
	w.walk(inner, at)
	return nil
}

// recording yields the members of one stem as one entry, which only one user's files make up.
func (w *walker) recording(dir *folder, at place, stem string, members map[string]member) {
	e, fresh := Entry{Owner: anyOwner, at: at, stem: stem}, true
	for _, suffix := range []string{"", layout.Suffix, layout.SummarySuffix} {
		m, found := members[suffix]
		if !found {
			continue
		}
		if e.Owner != anyOwner && e.Owner != int(m.stat.Uid) {
			w.recording(dir, at, stem, map[string]member{suffix: m})
			continue
		}
		// In a spool the summary tells a job, and its trace may well be closed to the reader.
		if _, summed := members[layout.SummarySuffix]; suffix == layout.SummarySuffix || suffix == "" && !summed {
			if err := checkMagic(dir, m); err != nil {
				w.fail(dir.path(m.name), m.stat.Uid, err)
				continue
			}
		}
		if e.Owner == anyOwner {
			e.Path, e.Owner = dir.path(m.name), int(m.stat.Uid)
		}
		fresh = w.isNew(&m.stat) && fresh
		e.Sealed, e.Parts, e.summary = e.Sealed || suffix == "", e.Parts || suffix == layout.Suffix, suffix == layout.SummarySuffix
	}
	if e.Owner != anyOwner && fresh && (e.Sealed || !e.Parts || !isSealedBeside(dir, stem, e.Owner)) {
		w.emit(e)
	}
}

// isSealedBeside reports whether parts of "mpitrace exec" that outlived their sealing are in a trace beside them.
func isSealedBeside(dir *folder, stem string, owner int) bool {
	name := runInName.ReplaceAllString(stem, "")
	if name == stem {
		return false
	}
	target := make([]byte, unix.PathMax)
	n, err := unix.Readlinkat(dir.fd(), name+layout.Suffix, target)
	if err != nil || filepath.Base(string(target[:n])) != stem+layout.Suffix {
		return false
	}
	stat, err := dir.lstat(name)
	return err == nil && isFile(&stat) && int(stat.Uid) == owner
}

// checkMagic lets a file that is named as a trace pass, so that its reader can call it damaged.
func checkMagic(dir *folder, m member) error {
	if strings.HasSuffix(strings.TrimSuffix(m.name, layout.SummarySuffix), ".trace") {
		return nil
	}
	f, err := dir.open(m.name, int(m.stat.Uid))
	if err != nil {
		return err
	}
	defer f.Close()
	start := make([]byte, len(layout.Magic))
	if n, _ := f.ReadAt(start, 0); string(start[:n]) != layout.Magic {
		return foreign(f.Name(), "not a trace")
	}
	return nil
}
