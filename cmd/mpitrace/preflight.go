package main

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"mpitrace/internal/record/preflight"
	"mpitrace/trace"
)

var preflightCommand = command{
	name:    "preflight",
	args:    "[flags] -- LAUNCHER ARGS...",
	summary: "test the hosts of a launch line, and the paths between them",
	help: `
Give the job's own launch line. A program at its end is never run: the launcher starts a probe in
its place, and only the program's libraries are looked up. The probes compare the hosts, and test
each network that they share with TCP. RDMA paths are not exercised. preflight writes a trace, and
reports and exits as analyze does. All hosts need mpitrace at the same path, and the trace's folder.

  mpitrace preflight -- mpirun --hostfile hosts -n 256 ./solver
  mpitrace preflight -- srun --nodes 16`,
	setup: func(flags *pflag.FlagSet) runFunc {
		output := "preflight.trace"
		flags.SetInterspersed(false)
		flags.VarP((*pathValue)(&output), "output", "o", "write the trace to `FILE`, in a folder that all hosts share. An earlier one is moved aside")
		asJSON := flags.Bool("json", false, "write the report as JSON")
		wait := 5 * time.Second
		flags.Var((*durationValue)(&wait), "wait", "go on without a launcher that has reached no further host for this `DURATION`")
		return func(args []string) error {
			if len(args) == 0 {
				return usagef("give a launch line after --, such as: mpirun --hostfile hosts")
			}
			if wait <= 0 {
				return usagef("--wait must be above zero")
			}
			if err := checkTraceName(output); err != nil {
				return err
			}
			return reportOnHosts(output, *asJSON, func() ([]*trace.Host, error) {
				ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
				defer stop()
				return preflight.Run(ctx, preflight.Options{Command: args, Dir: filepath.Dir(output), Wait: wait, Notes: os.Stderr})
			})
		}
	},
}

var probeCommand = command{
	name: preflight.ProbeCommand, summary: "test this host for preflight", hidden: true,
	setup: func(*pflag.FlagSet) runFunc {
		return func(args []string) error {
			if len(args) != 1 && len(args) != 2 {
				return usagef("this command is started by mpitrace preflight, not by hand")
			}
			return preflight.Probe(args[0], append(args, "")[1], os.Stdout)
		}
	},
}
