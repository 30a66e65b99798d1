package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"mpitrace/analyze/compare"
	"mpitrace/analyze/report"
	"mpitrace/analyze/scaling"
	"mpitrace/export/html"
	"mpitrace/internal/present/term"
	"mpitrace/internal/present/textreport"
	"mpitrace/trace"
)

var compareCommand = command{
	name:    "compare",
	args:    "[flags] TRACE...",
	summary: "compare two runs, the baseline first, or many runs of one program",
	help: `
Of two runs it shows what got slower or faster, beside what changed in the set-up. Of more it shows
the distribution, whether that has two modes, and what separates them. One trace stands for all of
its jobs, and of several each job is set against its counterpart. It exits with 1 if the second of
two runs hung or failed and the first completed. Runs at different numbers of ranks get the report
of "mpitrace scaling".

  mpitrace compare before.trace after.trace
  mpitrace compare --html runs.html run-*.trace`,
	setup: func(flags *pflag.FlagSet) runFunc {
		var s sideBySide
		s.declare(flags, "the distribution and the curves by size")
		return s.compare
	},
}

// sideBySide has the flags of a command that takes several runs.
type sideBySide struct {
	asJSON       bool
	page         string
	code         report.CodeRules
	completeCode func() error
}

func (s *sideBySide) declare(flags *pflag.FlagSet, plots string) {
	s.declareForms(flags, plots)
	s.completeCode = declareCodeRules(flags, &s.code)
}

func (s *sideBySide) declareForms(flags *pflag.FlagSet, plots string) {
	flags.BoolVar(&s.asJSON, "json", false, "write JSON instead of text")
	flags.Var((*pathValue)(&s.page), "html", "also write `FILE`, a page with "+plots)
}

func (s *sideBySide) read(paths []string) ([][]*compare.Run, error) {
	if len(paths) == 0 {
		return nil, usagef("name two traces or more")
	}
	if err := s.completeCode(); err != nil {
		return nil, err
	}
	if s.page != "" {
		if err := checkOutput(s.page, paths...); err != nil {
			return nil, err
		}
	}
	return readTraces(paths, s.code)
}

func (s *sideBySide) compare(paths []string) error {
	traces, err := s.read(paths)
	if err != nil {
		return err
	}
	result, err := compare.Traces(traces)
	if err != nil {
		return usageError{err}
	}
	if !result.Series || len(result.Findings) > 0 {
		return show(s, result, result, textreport.Comparison, html.WriteComparison)
	}
	series, err := scaling.Runs(result.Runs, scaling.Auto)
	if err != nil {
		return err
	}
	result.Findings = series.Findings
	series.Notes = slices.Insert(series.Notes, 0, `the runs differ in their number of ranks, so this is the report of "mpitrace scaling"`)
	both := struct {
		*compare.Result
		Scaling *scaling.Result `json:"scaling"`
	}{result, series}
	return show(s, series, both, textreport.Scaling, html.WriteScaling)
}

// show writes a result in the forms that the flags ask for, and returns its exit status.
func show[R interface{ HasError() bool }](s *sideBySide, result R, asJSON any, text, page func(io.Writer, R) error) (err error) {
	if s.page != "" {
		if err := writeOutput(s.page, func(w io.Writer) error { return page(w, result) }); err != nil {
			return err
		}
	}
	switch {
	case s.page == "-":
	case s.asJSON:
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(asJSON)
	default:
		err = text(os.Stdout, result)
	}
	if err == nil && result.HasError() {
		return exitStatus(1)
	}
	return err
}

// readTraces returns the jobs of each trace. It holds a few open at a time.
func readTraces(paths []string, code report.CodeRules) ([][]*compare.Run, error) {
	const mostAtOnce = 8
	runs, errs := make([][]*compare.Run, len(paths)), make([]error, len(paths))
	progress := term.NewProgress(os.Stderr, "reading")
	defer progress.Done()
	var readers errgroup.Group
	readers.SetLimit(min(runtime.NumCPU(), mostAtOnce))
	for i, path := range paths {
		readers.Go(func() error {
			runs[i], errs[i] = readJobs(path, code)
			return nil
		})
		progress.Update(int64(i), int64(len(paths)))
	}
	_ = readers.Wait() // errs has the failure of each, and not only the first
	return runs, errors.Join(errs...)
}

func readJobs(path string, code report.CodeRules) ([]*compare.Run, error) {
	t, err := trace.Open(path)
	if err != nil {
		return nil, err
	}
	defer t.Close()
	jobs, err := compare.Summarize(path, t, code)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return jobs, nil
}
