package tables

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"slices"

	"mpitrace/export"
	"mpitrace/export/internal/digest"
	"mpitrace/trace"
)

// Format is a way to store a table, by the extension of its files.
type Format string

// The formats.
const (
	Parquet Format = "parquet"
	CSV     Format = "csv"
)

type encoder interface {
	write(row []cell) error
	close() error
}

// Job is what the tables get of one job.
type Job struct {
	Summary trace.Summary
	// Path is where its trace was found.
	Path string
	// Source is nil where only the summary can be read.
	Source *export.Source
}

// ID joins the tables. It is the same in every export of a job, and one user's job can't have another's.
func (j *Job) ID() string {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q %q %q", j.Summary.User, j.Summary.Run, j.Summary.Job))
	return fmt.Sprintf("j%x", sum[:10]) // the letter keeps a spreadsheet from seeing a number
}

// Writer adds jobs to some of the tables.
type Writer struct {
	encoders map[*Table]encoder
	id       cell // of the job that is being added
	row      []cell
	err      error // of the first write that failed
}

// NewWriter returns a writer of the tables that have an output.
func NewWriter(format Format, outputs map[*Table]io.Writer) *Writer {
	w, newEncoder := &Writer{encoders: make(map[*Table]encoder)}, newParquet
	if format == CSV {
		newEncoder = newCSV
	}
	for table, out := range outputs {
		w.encoders[table] = newEncoder(out, table)
	}
	return w
}

// EmptySelectionError says that a job has nothing of the selected ranks or time. Its rows of jobs and
// findings were written, and the Writer can go on.
type EmptySelectionError struct{ error }

// Add writes a job's rows, and returns what the user must be told of what they lack.
func (w *Writer) Add(job *Job) (notices []string, err error) {
	w.id = text(job.ID())
	jobs.add(w, job)
	w.addFindings(job)
	needsTrace := slices.ContainsFunc(All, func(t *Table) bool { return t.NeedsTrace && w.wants(t) })
	if w.err != nil || !needsTrace || job.Source == nil || !job.Source.Job.HasRanks() {
		return nil, w.err
	}
	selected, err := digest.New(*job.Source)
	if err != nil {
		return nil, EmptySelectionError{err}
	}
	return slices.Concat(w.addGaps(selected), w.addHistory(selected), w.addSamples(selected)), w.err
}

func (w *Writer) wants(t *Table) bool { return w.encoders[t] != nil }

// Close completes the tables. It does not close their outputs.
func (w *Writer) Close() error {
	for _, e := range w.encoders {
		w.err = cmp.Or(w.err, e.close())
	}
	return w.err
}
