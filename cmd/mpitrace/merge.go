package main

import (
	"os"

	"github.com/spf13/pflag"

	"mpitrace/internal/record/launch"
)

var mergeCommand = command{
	name:    "merge",
	args:    "-o TRACE PART...",
	summary: "seal parts gathered from several hosts into one trace",
	help: `
A PART is a parts folder, a folder that holds copies of some, or a sealed trace. What is given
twice counts once, and the parts stay as they are.

  mpitrace merge -o run.trace run.trace.parts
  mpitrace merge -o run.trace run.trace gathered/node*`,
	setup: func(flags *pflag.FlagSet) runFunc {
		var output string
		flags.VarP((*pathValue)(&output), "output", "o", "write `TRACE`. An earlier one is moved aside, unless it is a PART")
		return func(inputs []string) error {
			if output == "" || len(inputs) == 0 {
				return usagef("name the trace to write, and at least one part")
			}
			if err := checkTraceName(output); err != nil {
				return err
			}
			return launch.Merge(output, inputs, os.Stderr)
		}
	},
}
