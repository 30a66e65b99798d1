package main

import (
	"os"

	"github.com/spf13/pflag"

	"mpitrace/internal/record/stacks/symbolize"
)

var symbolizeCommand = command{
	name: "symbolize", summary: "look up source lines for the agent", hidden: true,
	setup: func(*pflag.FlagSet) runFunc {
		return func([]string) error { return symbolize.Serve(os.Stdin, os.Stdout) }
	},
}
