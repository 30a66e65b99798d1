package main

import (
	"github.com/spf13/pflag"

	"mpitrace/internal/record/launch"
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

Each flag can also be set by a variable: MPITRACE_STALL_AFTER for --stall-after, and so on.
Defaults come from lines such as "stall-after = 10m" in ~/.config/mpitrace.conf, and then in the
installation's etc/mpitrace.conf.`,
		setup: func(flags *pflag.FlagSet) runFunc {
			run := recordingFlags(flags, launch.Record)
			return func(argv []string) error {
				if len(argv) > 0 && flags.ArgsLenAtDash() != 0 {
					return unknownCommand(argv[0])
				}
				return run(argv)
			}
		},
	}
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
func recordingFlags(flags *pflag.FlagSet, start func(launch.Options, []string)) runFunc {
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
		start(opts, argv)
		return nil
	}
}
