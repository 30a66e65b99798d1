package spool

import (
	"errors"
	"io/fs"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/trace/layout"
)

const (
	// quietFor is how long parts must lie unwritten before their job counts as over. Agents write
	// every few seconds, but a job may be suspended, or its file system away.
	quietFor = time.Hour
	// longestRun is how long after its start a job's writes still count, so that a user who keeps
	// touching files gains no more than this.
	longestRun = 30 * day
	// maxJobDepth is well above the two levels that a recording has.
	maxJobDepth = 8
)

// A storedJob is what pruning knows of a job's folder. None of it comes from the files' content.
type storedJob struct {
	userFolder, name string
	owner            int
	inode            inode

	size, traceSize  int64 // traceSize is all but the folder and its summaries
	born, written    time.Time
	unsealed, summed bool
	stripped, gone   bool // by this pruning
}

// lastWrite is the time by which a job ages.
func (j *storedJob) lastWrite() time.Time { return earlier(j.written, j.born.Add(longestRun)) }

func (j *storedJob) running(now time.Time) bool {
	return j.unsealed && now.Sub(j.lastWrite()) < quietFor
}

func isSummary(name string) bool { return strings.HasSuffix(name, layout.SummarySuffix) }

// isRecorded tells a job's folder from one that only has such a name, as where a wrong spool is named.
func isRecorded(name string) bool {
	return strings.HasPrefix(name, "job.") && (strings.Contains(name, ".trace") || isSummary(name))
}

// onDisk is not the size that a file claims, which may be all holes.
func onDisk(stat *unix.Stat_t) int64 { return stat.Blocks * 512 }

// enterOwn opens a folder in which the owner could delete anything anyway, so that root, doing it
// for them, can't be led to do more.
func enterOwn(outer *folder, name string, owner int) (*folder, error) {
	dir, err := outer.enter(name, unix.O_RDONLY, owner)
	if err == nil && dir.stat.Dev != outer.stat.Dev {
		dir.close()
		return nil, foreign(outer.path(name), "another file system")
	}
	return dir, err
}

// measure surveys a job's folder. counted holds the files with several names that were met before.
func measure(user *folder, name string, owner int, counted map[inode]bool) (*storedJob, error) {
	dir, err := enterOwn(user, name, owner)
	if err != nil {
		return nil, err
	}
	defer dir.close()
	j := &storedJob{name: name, owner: owner, inode: inodeOf(&dir.stat), size: onDisk(&dir.stat), born: time.Unix(dir.stat.Ctim.Unix())}
	// Where the file system keeps no time of birth, the oldest change of any file stands for it.
	var extended unix.Statx_t
	if unix.Statx(dir.fd(), "", unix.AT_EMPTY_PATH, unix.STATX_BTIME, &extended) == nil && extended.Mask&unix.STATX_BTIME != 0 && extended.Btime.Sec > 0 {
		j.born = time.Unix(extended.Btime.Sec, 0)
	}
	names, err := dir.names()
	if len(names) > 0 && !slices.ContainsFunc(names, isRecorded) {
		return nil, foreign(dir.Name(), "it holds no trace")
	}
	for _, name := range names {
		size := j.add(dir, name, 0, counted)
		if j.size += size; !isSummary(name) {
			j.traceSize += size
		}
		j.unsealed = j.unsealed || strings.HasSuffix(name, layout.Suffix)
		j.summed = j.summed || isSummary(name)
	}
	if j.written.IsZero() { // its first rank may have come just this far
		j.written, j.unsealed = written(&dir.stat), true
	}
	return j, err
}

// add notes the times of a file or folder, and returns its size.
func (j *storedJob) add(dir *folder, name string, depth int, counted map[inode]bool) int64 {
	stat, err := dir.lstat(name)
	if err != nil || int(stat.Uid) != j.owner || counted[inodeOf(&stat)] {
		return 0
	}
	j.written, j.born = later(j.written, written(&stat)), earlier(j.born, time.Unix(stat.Ctim.Unix()))
	size := onDisk(&stat)
	if !isFolder(&stat) && stat.Nlink > 1 {
		counted[inodeOf(&stat)] = true
	}
	if !isFolder(&stat) || depth == maxJobDepth {
		return size
	}
	inner, err := enterOwn(dir, name, j.owner)
	if err != nil {
		return size
	}
	defer inner.close()
	names, _ := inner.names() // removing it reports the failure
	for _, name := range names {
		size += j.add(inner, name, depth+1, counted)
	}
	return size
}

// remove deletes a job's traces, and with whole its summaries and folder too. Summaries go last,
// so that a removal that is cut short leaves the job in the site's figures.
func (j *storedJob) remove(spool *folder, whole bool) error {
	user, err := spool.enter(j.userFolder, unix.O_PATH, j.owner)
	if err != nil {
		return unlessGone(err)
	}
	defer user.close()
	dir, err := enterOwn(user, j.name, j.owner)
	if err != nil {
		return unlessGone(err)
	}
	defer dir.close()
	if inodeOf(&dir.stat) != j.inode {
		return foreign(dir.Name(), "it was replaced meanwhile")
	}
	names, err := dir.names()
	for _, name := range names {
		if !isSummary(name) {
			err = firstOf(err, removeAll(dir, name, j.owner, 0))
		}
	}
	if !whole {
		return err
	}
	for _, name := range names {
		if isSummary(name) {
			err = firstOf(err, removeAll(dir, name, j.owner, 0))
		}
	}
	return firstOf(err, unlink(user, j.name, unix.AT_REMOVEDIR))
}

func removeAll(outer *folder, name string, owner, depth int) error {
	stat, err := outer.lstat(name)
	switch {
	case err != nil:
		return unlessGone(err)
	case !isFolder(&stat):
		return unlink(outer, name, 0)
	case depth == maxJobDepth:
		return foreign(outer.path(name), "nested deeper than any recording")
	}
	dir, err := enterOwn(outer, name, owner)
	if err != nil {
		return unlessGone(err)
	}
	defer dir.close()
	names, err := dir.names()
	for _, name := range names {
		err = firstOf(err, removeAll(dir, name, owner, depth+1))
	}
	return firstOf(err, unlink(outer, name, unix.AT_REMOVEDIR))
}

func unlink(dir *folder, name string, flags int) error {
	if err := unix.Unlinkat(dir.fd(), name, flags); err != nil {
		return unlessGone(&fs.PathError{Op: "remove", Path: dir.path(name), Err: err})
	}
	return nil
}

// unlessGone overlooks what another pruning has just removed.
func unlessGone(err error) error {
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, unix.ESTALE) {
		return nil
	}
	return err
}

func firstOf(first, second error) error {
	if first != nil {
		return first
	}
	return second
}
