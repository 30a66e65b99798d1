package main

import (
	"cmp"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/pflag"

	"mpitrace/analyze"
	"mpitrace/analyze/report"
	"mpitrace/export/dump"
	"mpitrace/internal/present/term"
	"mpitrace/trace"
)

var dumpCommand = command{
	name:    "dump",
	args:    "[flags] TRACE",
	summary: "print all that a trace holds, as text or JSON Lines",
	help: `
Each line is one record. The run comes first, then for each job its hosts, settings,
communicators, call sites and the state of its ranks, its network history, and its calls in
order of their ends. The times of calls and network events are seconds from the job's first
MPI call, on clocks that are aligned between hosts.

  mpitrace dump --ranks 3 --from 10s --to 11s run.trace
  mpitrace dump --json run.trace | jq 'select(.record == "call" and .returned == false)'`,
	setup: func(flags *pflag.FlagSet) runFunc {
		asJSON, s := flags.Bool("json", false, "write JSON Lines"), new(selector)
		withOutput := flags.Bool("with-output", false, withOutputUsage)
		s.declare(flags, "all")
		var code report.CodeRules
		completeCode := declareCodeRules(flags, &code)
		return func(args []string) error {
			if err := cmp.Or(s.check(args), completeCode()); err != nil {
				return err
			}
			return dumpTrace(args[0], s.job, dump.Options{Selection: s.Selection, JSON: *asJSON, WithOutput: *withOutput, Code: code})
		}
	},
}

func dumpTrace(path, id string, options dump.Options) error {
	t, err := trace.Open(path)
	if err != nil {
		return err
	}
	defer t.Close()
	jobs := slices.DeleteFunc(slices.Clone(t.Jobs), func(job *trace.Job) bool { return id != "" && job.ID != id })
	if len(jobs) == 0 && (id != "" || t.Run == nil) {
		_, err := analyze.Trace(t, id, analyze.Options{StateOnly: true}) // says which jobs there are
		return fmt.Errorf("%s: %w", path, err)
	}
	options.Warn = func(warning string) { fmt.Fprintln(os.Stderr, "mpitrace:", term.Safe(warning)) }
	for _, warning := range t.Warnings {
		options.Warn(warning)
	}
	// Through a pipe the records may reach the terminal too, and progress would garble them.
	if info, err := os.Stdout.Stat(); err == nil && info.Mode().IsRegular() {
		progress := term.NewProgress(os.Stderr, "dumping")
		defer progress.Done()
		options.Progress = progress.Update
	}
	return dump.Write(os.Stdout, t, jobs, options)
}
