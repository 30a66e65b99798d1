package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"

	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"mpitrace/analyze/compare"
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
two runs hung or failed and the first completed.

  mpitrace compare before.trace after.trace
  mpitrace compare --html runs.html run-*.trace`,
	setup: func(flags *pflag.FlagSet) runFunc {
		asJSON := flags.Bool("json", false, "write JSON instead of text")
		var page string
		flags.Var((*pathValue)(&page), "html", "also write `FILE`, a page with the distribution and the curves by size")
		return func(paths []string) error { return runCompare(paths, *asJSON, page) }
	},
}

func runCompare(paths []string, asJSON bool, page string) error {
	if len(paths) == 0 {
		return usagef("name two traces or more")
	}
	if page != "" {
		if err := checkOutput(page, paths...); err != nil {
			return err
		}
	}
	traces, err := readTraces(paths)
	if err != nil {
		return err
	}
	result, err := compare.Traces(traces)
	if err != nil {
		return usageError{err}
	}
	if page != "" {
		if err := writeOutput(page, func(w io.Writer) error { return html.WriteComparison(w, result) }); err != nil {
			return err
		}
	}
	switch {
	case page == "-":
	case asJSON:
		encoder := json.NewEncoder(os.Stdout)
		encoder.SetIndent("", "  ")
		err = encoder.Encode(result)
	default:
		err = textreport.Comparison(os.Stdout, result)
	}
	if err == nil && result.HasError() {
		return exitStatus(1)
	}
	return err
}

// readTraces returns the jobs of each trace. It holds a few open at a time.
func readTraces(paths []string) ([][]*compare.Run, error) {
	const mostAtOnce = 8
	runs, errs := make([][]*compare.Run, len(paths)), make([]error, len(paths))
	progress := term.NewProgress(os.Stderr, "reading")
	defer progress.Done()
	var readers errgroup.Group
	readers.SetLimit(min(runtime.NumCPU(), mostAtOnce))
	for i, path := range paths {
		readers.Go(func() error {
			runs[i], errs[i] = readJobs(path)
			return nil
		})
		progress.Update(int64(i), int64(len(paths)))
	}
	_ = readers.Wait() // errs has the failure of each, and not only the first
	return runs, errors.Join(errs...)
}

func readJobs(path string) ([]*compare.Run, error) {
	t, err := trace.Open(path)
	if err != nil {
		return nil, err
	}
	defer t.Close()
	jobs, err := compare.Summarize(path, t)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return jobs, nil
}
