package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/term"
	"mpitrace/internal/present/textreport"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

var analyzeCommand = command{
	name:    "analyze",
	args:    "[flags] TRACE",
	summary: "explain a finished, killed or still running job",
	help: `
The verdict comes first: where the ranks are, the cause, and what to try. TRACE is a sealed trace
or its parts folder, which is read in its place while the job runs. The exit status is 0, or 1 if
a job has a finding of severity "error", or 2 if the trace can't be analysed.

  mpitrace analyze run.trace
  mpitrace analyze --json run.trace | jq '.findings[0].culprits'`,
	setup: func(flags *pflag.FlagSet) runFunc {
		asJSON := flags.Bool("json", false, "write the report as JSON")
		job := flags.String("job", "", "analyse the job with this `ID`, and not the one that fared worst")
		withOutput := flags.Bool("with-output", false, "show the job's kept output even if the trace is another user's")
		history := modeValue("auto")
		flags.Var(&history, "history",
			"read the history, which shows where time went: `auto|on|off`. auto skips it for a hung job of over 16,384 ranks")
		var code report.CodeRules
		completeCode := declareCodeRules(flags, &code)
		return func(args []string) error {
			if err := cmp.Or(checkOneTrace(args), completeCode()); err != nil {
				return err
			}
			r, err := analyzePath(args[0], *job, analyze.Options{StateOnly: history == "off", SkipLargeHistory: history == "auto", Code: code})
			if err != nil {
				return err
			}
			if *withOutput || layout.IsOwn(args[0]) {
				r = r.Disclosed()
			}
			return printReport(r, *asJSON, *job == "")
		}
	},
}

// printReport returns the exit status of a report, in which all jobs of its trace may count.
func printReport(r *report.Report, asJSON, allJobs bool) (err error) {
	if asJSON {
		err = json.NewEncoder(os.Stdout).Encode(r)
	} else {
		err = textreport.Full(os.Stdout, r)
	}
	if err == nil && (r.HasError() || allJobs && r.AnyJobHasError()) {
		return exitStatus(1)
	}
	return err
}

func analyzePath(path, job string, opts analyze.Options) (*report.Report, error) {
	open := trace.Open
	if opts.StateOnly {
		open = func(path string) (*trace.Trace, error) { return trace.OpenState(path) }
	}
	t, err := open(path)
	if err != nil {
		return nil, err
	}
	defer t.Close()
	progress := term.NewProgress(os.Stderr, "reading "+path)
	defer progress.Done()
	opts.Progress = progress.Update
	r, err := analyze.Trace(t, job, opts)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return r, nil
}
