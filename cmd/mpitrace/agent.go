package main

import (
	"github.com/spf13/pflag"

	"mpitrace/internal/record/agent"
	"mpitrace/internal/record/attach"
	"mpitrace/internal/record/launch"
	"mpitrace/shim/shm"
)

var agentCommand = command{
	name: "agent", summary: "record the ranks of one job on this host", hidden: true, rawArgs: true,
	setup: func(*pflag.FlagSet) runFunc {
		return func(args []string) error {
			if len(args) == 1 && args[0] == shm.Configure {
				return configureRank()
			}
			return agent.Main(args, launch.Supervise, launch.TellFailure, attach.RanksOf)
		}
	},
}
