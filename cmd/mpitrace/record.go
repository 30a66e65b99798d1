package main

import (
	"errors"
	"fmt"
	"os"

	"github.com/spf13/pflag"

	"mpitrace/internal/launch"
	"mpitrace/internal/launch/child"
)

func recordCommand() command {
	return command{
		args:    "[flags] -- LAUNCHER ARGS...",
		summary: "record a job",
		help: `
LAUNCHER is mpirun, mpiexec, srun or a script that calls them. The job's input, output, signals
and exit status stay as they are, and if it can't be recorded it still runs. A stall is diagnosed
on stderr while the job is still there.

  mpitrace -- mpirun -n 64 ./solver input.dat
  mpitrace analyze run.trace

Each flag can also be set by a variable: MPITRACE_STALL_AFTER for --stall-after, and so on.`,
		setup: func(flags *pflag.FlagSet) runFunc {
			run := recordingFlags(flags, record)
			return func(argv []string) error {
				if len(argv) > 0 && flags.ArgsLenAtDash() != 0 {
					return unknownCommand(argv[0])
				}
				return run(argv)
			}
		},
	}
}

func record(opts launch.Options, argv []string) error {
	exit, err := launch.Record(opts, argv)
	if err == nil {
		exit.Mirror()
	}
	return err
}

var execCommand = command{
	name:    "exec",
	args:    "[flags] -- PROGRAM ARGS...",
	summary: "record a job from inside its launcher",
	help: `
Use this where the launcher can't be wrapped or passes on no environment, or inside a container.
Give every rank the same flags. Diagnoses and the summary go to the stderr of rank 0. After
--kill-on-stall, the exit status is what the launcher gives a job whose ranks were killed.

  srun mpitrace exec -o solver-%j.trace -- ./solver input.dat`,
	setup: func(flags *pflag.FlagSet) runFunc { return recordingFlags(flags, launch.Exec) },
}

// recordingFlags declares the flags of a recording, and runs start on the words after "--".
func recordingFlags(flags *pflag.FlagSet, start func(launch.Options, []string) error) runFunc {
	settings := declareSettings(flags)
	flags.SetInterspersed(false)
	return func(argv []string) error {
		if len(argv) == 0 {
			return usagef("nothing to run")
		}
		opts, err := settings()
		if err != nil {
			return err
		}
		err = start(opts, argv)
		if failure, ok := errors.AsType[*child.StartError](err); ok {
			fmt.Fprintln(os.Stderr, "mpitrace:", failure)
			return exitStatus(failure.Status())
		}
		return err
	}
}
