package main

import (
	"encoding/json"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"mpitrace/analyze/fleet"
	"mpitrace/export/tables"
	"mpitrace/internal/record/parts"
)

// A folder of many jobs has TABLE/date=DATE/ID.FORMAT. A file for each job lets a later export add jobs
// without reading the others again, and keep those that have left the spool.

// receiptFolder has a receipt for each job and format.
const receiptFolder = ".mpitrace-jobs"

// A receipt says what an export wrote of a job.
type receipt struct {
	// Date stays as it first was, so that a job never has rows under two.
	Date  string                 `json:"date"`
	Files map[string]receiptLine `json:"files"` // by table

	dir, name string
}

type receiptLine struct {
	Hash string `json:"hash"`
	// State changes as a job goes on, or as its trace is completed.
	State string `json:"state"`
	// Options is those of the export, and empty for rows from a summary.
	Options string `json:"options"`
}

func (s *spoolExport) receiptOf(job *tables.Job) *receipt {
	r := &receipt{dir: s.output, name: job.ID() + "." + string(s.kind)}
	content, _ := os.ReadFile(r.path())
	_ = json.Unmarshal(content, r) // without a receipt, nothing is replaced
	if _, err := time.Parse(time.DateOnly, r.Date); err != nil || r.Files == nil {
		r.Date, r.Files = time.Unix(0, job.Summary.Started).UTC().Format(time.DateOnly), make(map[string]receiptLine)
	}
	return r
}

func (r *receipt) path() string { return filepath.Join(r.dir, receiptFolder, r.name+".json") }

func (r *receipt) fileOf(t *tables.Table) string {
	return filepath.Join(r.dir, t.Name, "date="+r.Date, r.name)
}

// due returns the tables that the folder lacks as wanted. What a trace gave is better than its summary.
func (r *receipt) due(wanted []*tables.Table, as receiptLine) []*tables.Table {
	return slices.DeleteFunc(slices.Clone(wanted), func(t *tables.Table) bool {
		has, fromSummary := r.Files[t.Name], as.Options == ""
		return fromSummary && t.NeedsTrace || has.State == as.State && (fromSummary || has.Options == as.Options) && exists(r.fileOf(t))
	})
}

func (s *spoolExport) partition(j *fleet.Job) error {
	r := s.receiptOf(summarised(j))
	line := receiptLine{State: fmt.Sprint(j.Outcome, " ", j.Seconds, " ", j.Live, " ", j.Partial)}
	if s.wantsTrace(j) {
		line.Options = fmt.Sprintf("%q %v %v", s.Selection, s.withOutput, s.code)
	}
	if len(r.due(s.tables, line)) == 0 {
		s.current++
		return nil
	}
	return s.open(j, func(job *tables.Job) error {
		if job.Source == nil {
			line.Options = ""
		}
		due := r.due(s.tables, line)
		if len(due) == 0 {
			s.current++
			return nil
		}
		if err := os.MkdirAll(filepath.Dir(r.path()), 0o700); err != nil {
			return err
		}
		fill := func(draft string) error {
			return s.fill(draft, due, func(w *tables.Writer) error { return s.add(w, job) })
		}
		return withDraft(s.output, s.output, fill, func(draft string, hashes map[string]string) error {
			return s.place(r, due, line, draft, hashes)
		})
	})
}

func (s *spoolExport) place(r *receipt, due []*tables.Table, line receiptLine, draft string, hashes map[string]string) error {
	for _, t := range due {
		if err := checkUnchanged(r.fileOf(t), r.Files[t.Name].Hash, hashes[s.fileOf(t)]); err != nil {
			s.written--
			return err
		}
	}
	for _, t := range due {
		if err := os.MkdirAll(filepath.Dir(r.fileOf(t)), 0o700); err != nil {
			return err
		}
		if err := os.Rename(filepath.Join(draft, s.fileOf(t)), r.fileOf(t)); err != nil {
			return err
		}
		line.Hash = hashes[s.fileOf(t)]
		r.Files[t.Name] = line
	}
	return parts.WriteAtomically(r.path(), func(w io.Writer) error { return json.NewEncoder(w).Encode(r) })
}
