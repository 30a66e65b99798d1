package main

import (
	"os"

	"github.com/spf13/pflag"

	"mpitrace/internal/record/doctor"
)

var doctorCommand = command{
	name:    "doctor",
	summary: "show what works on this machine, and how to enable the rest",
	help: `
Run it where ranks run, since a login node may differ. It exits with 1 if nothing can be recorded.
It also checks the configuration files and the spool, of which site mode never complains.

  srun -N 1 mpitrace doctor`,
	setup: func(*pflag.FlagSet) runFunc {
		return func(args []string) error {
			if len(args) > 0 {
				return usagef("doctor takes no arguments")
			}
			if !doctor.Examine(os.Stdout, describeSite()) {
				return exitStatus(1)
			}
			return nil
		}
	},
}
