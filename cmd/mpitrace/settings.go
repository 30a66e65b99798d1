package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"mpitrace/export/otlp"
	"mpitrace/internal/record/launch"
	"mpitrace/internal/record/sockets"
	"mpitrace/shim/config"
)

const (
	defaultMaxSize      = 512 << 20
	defaultMaxTotalSize = 4 << 30
	defaultKeepFree     = 1 << 30
)

// declareSettings declares the flags of a recording. The function that it returns completes them
// from the environment and the configuration files once they are parsed, and checks them. A wrong
// line of the site's is not the user's to mend, and is left to doctor.
func declareSettings(flags *pflag.FlagSet) func() (launch.Options, error) {
	var opts launch.Options
	declareOptions(flags, &opts)
	declared := declaredIn(flags)
	return func() (launch.Options, error) {
		user := userFile()
		_, err := complete(declared, user, siteFile())
		if err = cmp.Or(errors.Join(user.problems...), err, checkValues(opts)); err != nil || opts.BPF != "on" {
			return opts, err
		}
		if err := sockets.CheckBPF(); err != nil {
			return opts, fmt.Errorf("--bpf on: %w", err)
		}
		return opts, nil
	}
}

// declareOptions sets the defaults too. Each flag is also a key of the configuration files.
func declareOptions(flags *pflag.FlagSet, opts *launch.Options) {
	*opts = launch.Options{
		Output: "run.trace", StallAfter: time.Minute, BPF: "auto", Sample: config.AutoSample,
		MaxSize: defaultMaxSize, MaxTotalSize: defaultMaxTotalSize, KeepFree: defaultKeepFree,
	}
	flags.VarP((*pathValue)(&opts.Output), "output", "o",
		"write the trace to `FILE`, and move an earlier one aside; %j is the batch job's ID, and Slurm's other patterns work too")
	flags.Var((*pathValue)(&opts.PartsDir), "parts-dir",
		"have hosts write under `DIR`, such as a local disk, and not beside the trace")
	flags.Var((*durationValue)(&opts.StallAfter), "stall-after",
		"print a diagnosis when a rank has waited for `DURATION` while nothing moved")
	flags.BoolVar(&opts.KillOnStall, "kill-on-stall", false,
		"then end the job, and exit with 124. This also ends a serial phase that lasts longer, or a transfer that can't be observed")
	flags.StringVar(&opts.OnStall, "on-stall", "",
		"at a stall, run `COMMAND` with sh -c. It gets the report as JSON on stdin, and the trace's path in MPITRACE_TRACE")
	flags.Var((*sizeValue)(&opts.MaxSize), "max-size",
		"keep at most `SIZE` of history per host: the start, the end and each stall. Totals and diagnoses stay exact")
	flags.Var((*sizeValue)(&opts.MaxTotalSize), "max-total-size",
		"keep at most `SIZE` of history for all hosts and jobs together")
	flags.Var((*sizeValue)(&opts.KeepFree), "keep-free",
		"leave `SIZE` of disk and quota to the job, and give history back when less is free")
	flags.Var((*modeValue)(&opts.BPF), "bpf",
		"whether to watch the network with eBPF: `auto|on|off`. With on, the job starts only if eBPF loads")
	flags.Var((*offValue)(&opts.NoCatch), "catch-crashes",
		"whether to take a rank's stack at a fatal signal or an uncaught Python exception: `on|off`")
	flags.BoolVar(&opts.Check, "check", false,
		"also make the checks that cost time or read message buffers")
	flags.Var((*rateValue)(&opts.Sample), "sample",
		"sample each thread's stack `HZ` times a second, or never with 0. The default begins at 100 and slows down")
	flags.StringVar(&opts.OTLP, "otlp", "",
		"when the job ends, export its trace to the OpenTelemetry endpoint at `URL`")
	flags.Var((*metricsValue)(&opts.Metrics), "metrics",
		"when the job ends, add it to the counters in a Prometheus textfile, or send its figures as OTLP metrics: `FILE.prom|URL`")
	flags.Var((*offValue)(&opts.DropOutput), "keep-output",
		"whether the trace keeps the last 16 KiB that a failed or hung job wrote to a file on stdout or stderr: `on|off`")
	declareCodeRules(flags, &opts.Code)
}

// checkTraceName refuses what can't name a new trace.
func checkTraceName(path string) error {
	if path == "" || path == "-" || strings.HasSuffix(path, "/") {
		return fmt.Errorf("--output needs the name of a file, not %q", path)
	}
	return nil
}

func checkValues(opts launch.Options) error {
	if err := checkTraceName(opts.Output); err != nil {
		return err
	}
	if opts.OTLP != "" {
		if err := otlp.Traces.CheckEndpoint(opts.OTLP); err != nil {
			return fmt.Errorf("--otlp: %w", err)
		}
	}
	return nil
}
