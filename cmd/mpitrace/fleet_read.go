package main

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"mpitrace/analyze/fleet"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/internal/spool"
	"mpitrace/internal/summaries"
	"mpitrace/trace"
)

// fleetFiles is what some folders hold.
type fleetFiles struct {
	jobs []*fleet.Job
	// running has the jobs that have neither ended nor hung. They count as skipped.
	running []*fleet.Job
	skipped fleet.Skipped
	// entries has the recordings of the jobs, by path.
	entries map[string]spool.Entry
}

func readFleet(folders []string, now time.Time) *fleetFiles {
	// Enough to hide the latency of a shared file system. Each may hold the state of a trace without a summary.
	const mostAtOnce = 4
	var (
		found   = fleetFiles{entries: map[string]spool.Entry{}}
		readers errgroup.Group
		lock    sync.Mutex
		failed  = map[*int][]fleet.SkippedFile{}
	)
	readers.SetLimit(mostAtOnce)
	for entry := range spool.Walk(folders...) {
		readers.Go(func() error {
			jobs, err := jobsOf(entry, now)
			lock.Lock()
			defer lock.Unlock()
			if err == nil {
				found.entries[entry.Path], err = entry, found.add(jobs)
			}
			if err != nil {
				count := found.counterOf(err)
				*count++
				failed[count] = withExample(failed[count], entry.Path, err)
			}
			return nil
		})
	}
	_ = readers.Wait() // none fails
	s := &found.skipped
	s.Examples = append([]fleet.SkippedFile{}, slices.Concat(failed[&s.Unreadable], failed[&s.Damaged], failed[&s.Unfinished], failed[&s.Foreign])...)
	return &found
}

var errRunning = errors.New("is of a job that still runs")

func (f *fleetFiles) add(jobs []*fleet.Job) (err error) {
	for _, j := range jobs {
		if j.Live && j.Outcome != string(report.Hung) || j.Outcome == string(report.Running) {
			f.running, err = append(f.running, j), errRunning
		} else {
			f.jobs = append(f.jobs, j)
		}
	}
	return err
}

func (f *fleetFiles) counterOf(err error) *int {
	switch {
	case errors.Is(err, spool.ErrForeign), errors.Is(err, trace.ErrForeign), errors.Is(err, errNoJob):
		return &f.skipped.Foreign
	case errors.Is(err, errCutOff), errors.Is(err, trace.ErrDamaged):
		return &f.skipped.Damaged
	case errors.Is(err, trace.ErrUnfinished), errors.Is(err, errRunning):
		return &f.skipped.Unfinished
	}
	return &f.skipped.Unreadable
}

// withExample keeps the first few by name, in whatever order they are read.
func withExample(examples []fleet.SkippedFile, path string, err error) []fleet.SkippedFile {
	const most = 5
	if failure, ok := errors.AsType[*fs.PathError](err); ok {
		err = failure.Err
	}
	examples = append(examples, fleet.SkippedFile{Path: path, Reason: strings.TrimLeft(strings.TrimPrefix(err.Error(), path), ": ")})
	slices.SortFunc(examples, func(a, b fleet.SkippedFile) int { return cmp.Compare(a.Path, b.Path) })
	return examples[:min(len(examples), most)]
}

var (
	errCutOff = errors.New("is cut off")
	errNoJob  = errors.New("holds no job")
)

func jobsOf(entry spool.Entry, now time.Time) (jobs []*fleet.Job, err error) {
	all, err := summariesOf(entry, now)
	if err != nil {
		return nil, err
	}
	if len(all) == 0 {
		return nil, errNoJob
	}
	owner := spool.UserName(entry.Owner)
	// Only the reader's own files and root's are believed, as when traces were collected from many users.
	believed := entry.Owner == 0 || entry.Owner == os.Geteuid()
	private := errors.Is(unix.Access(entry.Path, unix.R_OK), unix.EACCES)
	for _, summary := range all {
		j := &fleet.Job{
			Summary: summary.AsOf(now), Path: entry.Path, Owner: owner, UID: entry.Owner,
			NoTrace: !entry.Sealed && !entry.Parts, Private: private, OneOfMany: len(all) > 1,
		}
		if believed {
			j.Owner = cmp.Or(j.User, owner)
		}
		jobs = append(jobs, j)
	}
	return jobs, nil
}

// summariesOf tells a file that was cut off from one that is being written by its age.
func summariesOf(entry spool.Entry, now time.Time) ([]trace.Summary, error) {
	const writtenWithin = 2 * time.Minute
	file, err := entry.OpenSummary()
	if errors.Is(err, fs.ErrNotExist) && entry.Parts {
		file, err = entry.OpenParts()
	}
	if err != nil {
		return nil, err
	}
	defer file.Close()
	all, err := summaries.ReadFile(file)
	if errors.Is(err, trace.ErrUnfinished) {
		if info, statErr := file.Stat(); statErr == nil && !info.IsDir() && now.Sub(info.ModTime()) > writtenWithin {
			return nil, errCutOff
		}
	}
	return all, err
}

func (f *fleetFiles) emptyError(folders []string) error {
	if len(f.skipped.Examples) == 0 {
		return fmt.Errorf("there is no trace in %s", words.List(folders))
	}
	first := f.skipped.Examples[0]
	return fmt.Errorf("there is no trace to read in %s; files skipped: %s\n%s: %s", words.List(folders), f.skipped, first.Path, first.Reason)
}
