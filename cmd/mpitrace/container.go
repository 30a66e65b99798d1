package main

import (
	"github.com/spf13/pflag"

	"mpitrace/internal/record/launch"
	"mpitrace/internal/record/porter"
)

var containerCommand = command{
	name: "container", summary: "run Apptainer so that the ranks in it are recorded", hidden: true, rawArgs: true,
	setup: func(*pflag.FlagSet) runFunc {
		return func(args []string) error {
			if len(args) < 2 || args[0] != "--" {
				return usagef("this is started by a recorded job, not by hand")
			}
			launch.Contain(args[1:])
			return nil
		}
	},
}

var porterCommand = command{
	name: "porter", summary: "start agents for the ranks in a container", hidden: true, rawArgs: true,
	setup: func(*pflag.FlagSet) runFunc { return func([]string) error { return porter.Main() } },
}
