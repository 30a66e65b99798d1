package main

import (
	"cmp"
	"os"
	"time"

	"github.com/spf13/pflag"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/top"
)

var topCommand = command{
	name:    "top",
	args:    "[flags] TRACE",
	summary: "watch a running job",
	help: `
Shows the ranks grouped by call and line, the rates of calls and data, and the present verdict,
until the job ends or you press q. Where the output is not a terminal, it prints one snapshot.
TRACE is the name that the job is being recorded under, or its parts folder.

  mpitrace top run.trace`,
	setup: func(flags *pflag.FlagSet) runFunc {
		interval := time.Second
		flags.Var((*durationValue)(&interval), "interval", "wait this `DURATION` between updates")
		job := flags.String("job", "", "watch the job with this `ID`, and not the latest that is running")
		var code report.CodeRules
		completeCode := declareCodeRules(flags, &code)
		return func(args []string) error {
			if err := cmp.Or(checkOneTrace(args), completeCode()); err != nil {
				return err
			}
			if interval < 100*time.Millisecond {
				return usagef("--interval must be at least 100ms")
			}
			return top.Run(os.Stdin, os.Stdout, interval, func() (*report.Report, error) { return top.Read(args[0], *job, code) })
		}
	},
}
