package main

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"strconv"

	"github.com/spf13/pflag"

	"mpitrace/analyze"
	"mpitrace/internal/record/attach"
	"mpitrace/internal/record/launch"
	"mpitrace/internal/record/parts"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

var attachCommand = command{
	name:    "attach",
	args:    "[flags] PID | --slurm JOBID",
	summary: "look at a running job that was started without mpitrace",
	help: `
PID is the job's launcher, a script that has started just one, or a rank. attach samples the stacks,
sockets and NICs of all hosts for some seconds, writes a trace, and reports and exits as analyze
does. The job runs on. Run it as the job's user, with mpitrace at the same path on all hosts.

  mpitrace attach $(pgrep -n mpirun)
  mpitrace attach --slurm 1234`,
	setup: func(flags *pflag.FlagSet) runFunc {
		output := "attach.trace"
		var target attach.Target
		flags.VarP((*pathValue)(&output), "output", "o", "write the trace to `FILE`. An earlier one is moved aside")
		asJSON := flags.Bool("json", false, "write the report as JSON")
		flags.StringVar(&target.Slurm, "slurm", "", "look at the Slurm job or step `JOBID`, such as 1234 or 1234.0")
		return func(args []string) (err error) {
			if (target.Slurm == "") != (len(args) == 1) || len(args) > 1 {
				return usagef("name one job, by the pid of its launcher or with --slurm")
			}
			if target.Slurm == "" {
				if target.PID, err = strconv.Atoi(args[0]); err != nil || target.PID <= 0 {
					return usagef("%q is no pid", args[0])
				}
			}
			if err := checkTraceName(output); err != nil {
				return err
			}
			return reportOnHosts(output, *asJSON, func() ([]*trace.Host, error) { return attach.Look(context.Background(), target) })
		}
	},
}

// reportOnHosts saves the snapshots that look returns as a trace, and reports on that.
func reportOnHosts(output string, asJSON bool, look func() ([]*trace.Host, error)) error {
	trial, err := parts.Draft(output, func(io.Writer) error { return nil })
	if err != nil {
		return usagef("%w: name another place with -o", err)
	}
	_ = os.Remove(trial)
	hosts, err := look()
	if err != nil {
		return err
	}
	dir, err := os.MkdirTemp(filepath.Dir(output), ".mpitrace-*"+layout.Suffix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	if err := attach.WriteParts(dir, hosts); err != nil {
		return err
	}
	if err := launch.Merge(output, []string{dir}, os.Stderr); err != nil {
		return err
	}
	r, err := analyzePath(dir, "", analyze.Options{})
	if err != nil {
		return err
	}
	return printReport(r, asJSON, true)
}

var observeCommand = command{
	name: attach.ObserveCommand, summary: "look at this host's ranks for attach", hidden: true,
	setup: func(*pflag.FlagSet) runFunc {
		return func(args []string) error {
			if len(args) != 1 {
				return usagef("this command is started by mpitrace attach, not by hand")
			}
			return attach.Serve(context.Background(), args[0], os.Stdout)
		}
	},
}
