package main

import "github.com/spf13/pflag"

var recordCommand = command{
	args:    "[flags] -- LAUNCHER ARGS...",
	summary: "record a job",
	setup: func(*pflag.FlagSet) runFunc {
		return func([]string) error { return usagef("no command") }
	},
}
