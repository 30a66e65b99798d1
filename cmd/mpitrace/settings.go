package main

import (
	"fmt"
	"os"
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
// from the environment once they are parsed, and checks them.
func declareSettings(flags *pflag.FlagSet) func() (launch.Options, error) {
	opts := launch.Options{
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
	var declared []*pflag.Flag
	flags.VisitAll(func(f *pflag.Flag) { declared = append(declared, f) })

	return func() (launch.Options, error) {
		for _, f := range declared {
			if err := setFromEnvironment(f); err != nil {
				return opts, err
			}
		}
		return opts, checkSettings(opts)
	}
}

var switchWords = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}

func setFromEnvironment(f *pflag.Flag) error {
	name := "MPITRACE_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
	value := os.Getenv(name)
	if f.Changed || value == "" {
		return nil
	}
	if word, ok := switchWords[strings.ToLower(value)]; ok && f.Value.Type() == "bool" {
		value = word
	}
	if err := f.Value.Set(value); err != nil {
		return fmt.Errorf("invalid value %q for %s: %w", value, name, err)
	}
	return nil
}

// checkTraceName refuses what can't name a new trace.
func checkTraceName(path string) error {
	if path == "" || path == "-" || strings.HasSuffix(path, "/") {
		return fmt.Errorf("--output needs the name of a file, not %q", path)
	}
	return nil
}

func checkSettings(opts launch.Options) error {
	if err := checkTraceName(opts.Output); err != nil {
		return err
	}
	if opts.OTLP != "" {
		if err := otlp.Traces.CheckEndpoint(opts.OTLP); err != nil {
			return fmt.Errorf("--otlp: %w", err)
		}
	}
	if opts.BPF == "on" {
		if err := sockets.CheckBPF(); err != nil {
			return fmt.Errorf("--bpf on: %w", err)
		}
	}
	return nil
}
