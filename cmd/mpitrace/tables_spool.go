package main

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"time"

	"mpitrace/analyze"
	"mpitrace/analyze/fleet"
	"mpitrace/export/tables"
	"mpitrace/internal/present/words"
	"mpitrace/internal/spool"
)

// spoolExport writes the jobs of a spool or of other folders: those that fleet would count.
type spoolExport struct {
	*tableExport
	entries map[string]spool.Entry

	written, summarised, current, refused, notices int
}

func (x *tableExport) exportFolders(folders []string) error {
	if err := checkFleet(folders, fleet.Options{}, ""); err != nil {
		return err
	}
	found := readFleet(folders, time.Now())
	if len(found.jobs) == 0 && found.skipped.Unfinished == 0 {
		return found.emptyError(folders)
	}
	jobs := slices.DeleteFunc(fleet.Distinct(found.jobs), func(j *fleet.Job) bool { return x.job != "" && j.Job != x.job && j.BatchJob != x.job })
	if len(jobs) == 0 && x.job != "" {
		return fmt.Errorf("there is no job %q in %s", x.job, words.List(folders))
	}
	s := &spoolExport{tableExport: x, entries: found.entries}
	var err error
	if x.oneFile {
		err = x.writeFile(func(w *tables.Writer) error {
			return s.each(jobs, func(j *fleet.Job) error {
				return s.open(j, func(job *tables.Job) error { return s.add(w, job) })
			})
		})
	} else {
		err = s.each(jobs, s.partition)
	}
	if err != nil {
		return err
	}
	s.conclude(found.skipped)
	if s.refused > 0 {
		return fmt.Errorf("left out %s, whose files in %s were changed; remove those to get them anew", words.Count(s.refused, "job"), s.output)
	}
	return nil
}

func (s *spoolExport) each(jobs []*fleet.Job, export func(*fleet.Job) error) error {
	for _, j := range jobs {
		if err := export(j); errors.Is(err, errNotOurs) {
			s.refused++
			tell(err.Error())
		} else if err != nil {
			return err
		}
	}
	return nil
}

func summarised(j *fleet.Job) *tables.Job {
	job := &tables.Job{Summary: j.Summary, Path: j.Path}
	job.Summary.User = j.Owner
	return job
}

// wantsTrace is false for a job that is still there, since its trace does not show that.
func (s *spoolExport) wantsTrace(j *fleet.Job) bool {
	return !j.NoTrace && !j.Live && !slices.Equal(tableNames(s.tables), []string{"jobs"})
}

// open gives use the job with its analysis, or with only its summary if its trace can't be read.
func (s *spoolExport) open(j *fleet.Job, use func(*tables.Job) error) error {
	job := summarised(j)
	if !s.wantsTrace(j) {
		return use(job)
	}
	t, err := s.entries[j.Path].OpenTrace(false)
	if err == nil {
		defer t.Close()
		err = s.complete(job, t)
	}
	if err != nil && !errors.Is(err, fs.ErrPermission) {
		s.note(job, "only its summary can be read: "+err.Error())
	}
	return use(job)
}

func (s *spoolExport) complete(job *tables.Job, t *spool.Trace) error {
	selected, err := analyze.Select(t.Trace, job.Summary.Job)
	if err != nil {
		return err
	}
	if job.Source, err = s.analyse(t.Trace, selected[0]); err != nil {
		return err
	}
	stored := job.Summary
	job.Summary = job.Source.Report.Summary()
	job.Summary.User, job.Summary.Run, job.Summary.Job = stored.User, stored.Run, stored.Job // which make its id
	return nil
}

func (s *spoolExport) add(w *tables.Writer, job *tables.Job) error {
	notices, err := addJob(w, job)
	if errors.As(err, new(tables.EmptySelectionError)) {
		notices, err = append(notices, err.Error()), nil
	}
	for _, notice := range notices {
		s.note(job, notice)
	}
	if s.written++; job.Source == nil {
		s.summarised++
	}
	return err
}

const mostNotices = 10

func (s *spoolExport) note(job *tables.Job, notice string) {
	if s.notices++; s.notices <= mostNotices {
		tell(job.Path + ": " + notice)
	}
}

func (s *spoolExport) conclude(skipped fleet.Skipped) {
	if s.notices > mostNotices {
		tell("and " + words.Count(s.notices-mostNotices, "more such notice"))
	}
	if what := skipped.String(); what != "" {
		tell(fmt.Sprintf("files skipped: %s; %s: %s", what, skipped.Examples[0].Path, skipped.Examples[0].Reason))
	}
	line := "exported " + words.Count(s.written, "job")
	if s.summarised > 0 {
		line += ", " + words.Number(s.summarised) + " from the summary alone"
	}
	if s.current > 0 {
		line += fmt.Sprintf("; %s had %s more already", s.output, words.Number(s.current))
	}
	tell(line)
}
