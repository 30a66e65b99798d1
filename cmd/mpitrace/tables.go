package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"mpitrace/analyze"
	"mpitrace/export"
	"mpitrace/export/tables"
	"mpitrace/internal/present/term"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

const tablesSuffix = ".tables"

// tableExport writes one table to a file, or several to a folder.
type tableExport struct {
	*exporter
	kind    tables.Format
	oneFile bool
}

func tableNames(some []*tables.Table) (names []string) {
	for _, t := range some {
		names = append(names, t.Name)
	}
	return names
}

func tableNamed(name string) *tables.Table {
	if i := slices.Index(tableNames(tables.All), strings.ToLower(name)); i >= 0 {
		return tables.All[i]
	}
	return nil
}

func (e *exporter) addTables(list string) error {
	for name := range strings.SplitSeq(list, ",") {
		t := tableNamed(strings.TrimSpace(name))
		if t == nil {
			return fmt.Errorf("%q is none of %s", name, strings.Join(tableNames(tables.All), ", "))
		}
		if !slices.Contains(e.tables, t) {
			e.tables = append(e.tables, t)
		}
	}
	return nil
}

func (e *exporter) exportTables(kind tables.Format, inputs []string) error {
	if err := cmp.Or(e.check(inputs[:min(len(inputs), 1)]), e.completeCode()); err != nil {
		return err
	}
	x := &tableExport{exporter: e, kind: kind}
	many := len(inputs) > 1 || !layout.IsOneTrace(inputs[0])
	if err := x.choose(many); err != nil {
		return err
	}
	if err := x.checkOutput(inputs); err != nil {
		return err
	}
	if many {
		return x.exportFolders(inputs)
	}
	return x.exportTrace(inputs[0])
}

// choose tells from -o whether one table is meant, and which.
func (x *tableExport) choose(many bool) error {
	extension := strings.ToLower(filepath.Ext(x.output))
	x.oneFile = isStream(x.output) || !layout.IsFolder(x.output) && (extension == "."+string(tables.CSV) || extension == "."+string(tables.Parquet))
	switch {
	case many && x.output == "":
		return usagef("give -o: a folder for the tables of these jobs, or a file such as jobs.%s", x.kind)
	case !x.oneFile && len(x.tables) == 0:
		x.tables = tables.All
	case !x.oneFile:
	case !isStream(x.output) && extension != "."+string(x.kind):
		return usagef("%s is no name for a file of --format %s", x.output, x.kind)
	case x.output == "-" && x.kind == tables.Parquet && term.IsTerminal(os.Stdout):
		return usagef("Parquet is not for a terminal; name a file, or give --format csv")
	case len(x.tables) > 1:
		return usagef("%s can hold one table; for %s, name a folder", x.output, words.List(tableNames(x.tables)))
	case len(x.tables) == 0:
		x.tables = []*tables.Table{tableOfFile(x.output, many)}
	}
	return nil
}

// tableOfFile goes by a word of the name, as in run-messages.csv.
func tableOfFile(path string, many bool) *tables.Table {
	for _, word := range slices.Backward(strings.FieldsFunc(filepath.Base(path), func(r rune) bool { return strings.ContainsRune(".-_ ", r) })) {
		if t := tableNamed(word); t != nil {
			return t
		}
	}
	if many {
		return tableNamed("jobs")
	}
	return tableNamed("calls")
}

func (x *tableExport) checkOutput(inputs []string) error {
	switch {
	case x.output == "":
		return nil
	case !x.oneFile:
		return checkOutputFolder(x.output, inputs...)
	}
	if err := checkOutput(x.output, inputs...); err != nil {
		return err
	}
	return checkReplaceable(x.output)
}

func (x *tableExport) fileOf(t *tables.Table) string { return t.Name + "." + string(x.kind) }

// writeFile and fill give add a writer of the wanted tables.
func (x *tableExport) writeFile(add func(*tables.Writer) error) error {
	err := writeMarked(x.output, func(out io.Writer) error {
		return x.stream(map[*tables.Table]io.Writer{x.tables[0]: out}, add)
	})
	if err == nil && !isStream(x.output) {
		tell(fmt.Sprintf("wrote the table %s to %s", x.tables[0].Name, x.output))
	}
	return err
}

func (x *tableExport) fill(dir string, wanted []*tables.Table, add func(*tables.Writer) error) (err error) {
	outputs := make(map[*tables.Table]io.Writer)
	for _, t := range wanted {
		f, openErr := os.OpenFile(filepath.Join(dir, x.fileOf(t)), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if openErr != nil {
			return openErr
		}
		defer func() { err = errors.Join(err, f.Close()) }()
		outputs[t] = f
	}
	return x.stream(outputs, add)
}

func (x *tableExport) stream(outputs map[*tables.Table]io.Writer, add func(*tables.Writer) error) error {
	w := tables.NewWriter(x.kind, outputs)
	if err := add(w); err != nil {
		return err
	}
	return w.Close()
}

func (x *tableExport) exportTrace(path string) error {
	t, err := trace.Open(path)
	if err != nil {
		return err
	}
	defer t.Close()
	jobs, err := analyze.Select(t, x.job)
	if err != nil {
		return err
	}
	add := func(w *tables.Writer) error { return x.addJobs(w, t, jobs, path) }
	fill := func(draft string) error { return x.fill(draft, x.tables, add) }
	switch {
	case x.oneFile:
		return x.writeFile(add)
	case x.output != "":
		err = writeFolder(x.output, fill)
	default:
		x.output, err = writeFolderUnderFreeName(stem(path), tablesSuffix, fill)
	}
	if err == nil {
		tell(fmt.Sprintf("wrote %s to %s", strings.Join(tableNames(x.tables), ", "), x.output))
	}
	return err
}

// addJobs fails if the selection has nothing of any job.
func (x *tableExport) addJobs(w *tables.Writer, t *trace.Trace, jobs []*trace.Job, path string) error {
	empty := 0
	for _, job := range jobs {
		source, err := x.analyse(t, job)
		if err != nil {
			return err
		}
		notices, err := addJob(w, &tables.Job{Summary: source.Report.Summary(), Path: path, Source: source})
		if errors.As(err, new(tables.EmptySelectionError)) && empty < len(jobs)-1 {
			empty, notices = empty+1, append(notices, err.Error())
		} else if err != nil {
			return err
		}
		for _, notice := range slices.Concat(source.Report.Problems, notices) {
			if len(jobs) > 1 {
				notice = "job " + job.ID + ": " + notice
			}
			tell(notice)
		}
	}
	return nil
}

func (x *tableExport) analyse(t *trace.Trace, job *trace.Job) (*export.Source, error) {
	reading := term.NewProgress(os.Stderr, "analysing")
	defer reading.Done()
	report, err := analyze.JobOf(t, job, analyze.Options{Progress: reading.Update, Code: x.code})
	if err != nil {
		return nil, err
	}
	if x.withOutput {
		report = report.Disclosed()
	}
	return &export.Source{Job: job, Report: report, Selection: x.Selection}, nil
}

func addJob(w *tables.Writer, job *tables.Job) (notices []string, err error) {
	if job.Source != nil {
		writing := term.NewProgress(os.Stderr, "exporting")
		defer writing.Done()
		job.Source.Progress = writing.Update
	}
	return w.Add(job)
}

func tell(notice string) { fmt.Fprintln(os.Stderr, "mpitrace:", term.Safe(notice)) }
