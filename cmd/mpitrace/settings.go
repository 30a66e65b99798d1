package main

import (
	"errors"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"mpitrace/export/otlp"
	"mpitrace/internal/launch"
	"mpitrace/internal/netwatch"
	"mpitrace/internal/words"
)

const (
	defaultMaxSize  = 512 << 20
	smallestMaxSize = 64 << 10
)

// declareSettings declares the flags of a recording. The function that it returns completes them
// from the environment once they are parsed, and checks them.
func declareSettings(flags *pflag.FlagSet) func() (launch.Options, error) {
	opts := launch.Options{StallAfter: time.Minute, MaxSize: defaultMaxSize}
	flags.StringVarP(&opts.Output, "output", "o", "run.trace",
		"write the trace to `FILE`, and move an earlier one aside; %j is the batch job's ID")
	flags.StringVar(&opts.PartsDir, "parts-dir", "",
		"have hosts write under `DIR`, such as a local disk, and not beside the trace")
	flags.Var((*durationValue)(&opts.StallAfter), "stall-after",
		"print a diagnosis when a rank has waited for `DURATION` while nothing moved")
	flags.BoolVar(&opts.KillOnStall, "kill-on-stall", false,
		"then end the job, and exit with 124. This also ends a serial phase that lasts longer, or a transfer that can't be observed")
	flags.Var((*sizeValue)(&opts.MaxSize), "max-size",
		"keep at most `SIZE` of history per host: the start, the end and each stall. Totals and diagnoses stay exact")
	flags.StringVar(&opts.BPF, "bpf", "auto",
		"whether to watch the network with eBPF: `auto|on|off`. With on, the job starts only if eBPF loads")
	flags.StringVar(&opts.OTLP, "otlp", "",
		"when the job ends, export its trace to the OpenTelemetry endpoint at `URL`")
	var declared []*pflag.Flag
	flags.VisitAll(func(f *pflag.Flag) { declared = append(declared, f) })

	return func() (launch.Options, error) {
		for _, f := range declared {
			if err := setFromEnvironment(f); err != nil {
				return opts, err
			}
		}
		opts.BPF = strings.ToLower(opts.BPF)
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

func checkSettings(opts launch.Options) error {
	if opts.Output == "" || opts.Output == "-" || strings.HasSuffix(opts.Output, "/") {
		return fmt.Errorf("--output needs the name of a file, not %q", opts.Output)
	}
	if !slices.Contains([]string{"auto", "on", "off"}, opts.BPF) {
		return fmt.Errorf("--bpf is auto, on or off, not %q", opts.BPF)
	}
	if opts.OTLP != "" {
		if err := otlp.CheckEndpoint(opts.OTLP); err != nil {
			return fmt.Errorf("--otlp: %w", err)
		}
	}
	if opts.BPF == "on" {
		if err := netwatch.CheckBPF(); err != nil {
			return fmt.Errorf("--bpf on: %w", err)
		}
	}
	return nil
}

// durationValue takes "90s", "1h 30m", "5min" or a plain number of seconds.
type durationValue time.Duration

var durationUnits = strings.NewReplacer(" ", "", "seconds", "s", "sec", "s", "minutes", "m", "min", "m", "hours", "h", "hour", "h")

func (v *durationValue) Set(text string) error {
	text = durationUnits.Replace(strings.ToLower(text))
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d <= 0 {
		return errors.New("want a time above zero, such as 90s, 10m or 1h30m")
	}
	*v = durationValue(d)
	return nil
}

func (v *durationValue) String() string { return fmt.Sprintf("%gs", time.Duration(*v).Seconds()) }
func (v *durationValue) Type() string   { return "duration" }

// sizeValue takes "1GiB", "500 MB" or "1g". A bare letter is a power of two, as it is for Slurm and du.
type sizeValue int64

func (v *sizeValue) Set(text string) error {
	text = strings.ToLower(strings.TrimSpace(text))
	if strings.TrimRight(text, "kmgtp") != text {
		text += "ib"
	}
	size, err := humanize.ParseBytes(text)
	switch {
	case err != nil || size > math.MaxInt64:
		return errors.New("want a size such as 200MiB or 2g")
	case size < smallestMaxSize:
		return fmt.Errorf("want at least %s", words.Size(smallestMaxSize))
	}
	*v = sizeValue(size)
	return nil
}

func (v *sizeValue) String() string { return words.Size(int64(*v)) }
func (v *sizeValue) Type() string   { return "size" }
