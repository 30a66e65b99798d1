// Package launch records a job from outside: it gets the preloaded library into every rank, watches
// for stalls, and seals the trace. Whatever goes wrong with that, the job runs as it would have.
package launch

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/term"
	"mpitrace/shim/config"
	"mpitrace/trace/layout"
)

// Options are the flags of a recording.
type Options struct {
	Output      string // may hold Slurm's patterns, as may PartsDir
	PartsDir    string
	StallAfter  time.Duration
	KillOnStall bool
	OnStall     string // a command for sh
	DropOutput  bool
	NoCatch     bool
	Check       bool
	Sample      int
	MaxSize     int64
	BPF         string
	OTLP        string
	Metrics     string // an endpoint, or an absolute path
	Code        report.CodeRules

	MaxTotalSize, KeepFree int64
}

// recording returns the settings for ranks, with the trace's absolute path. Parts is set only if it
// is apart from the trace. Other hosts can't clear that place first, so its name holds the run's.
func (o Options) recording(run, jobID string) (rec config.Recording, output string, err error) {
	rec = config.Recording{Run: run, StallAfter: o.StallAfter, MaxSize: o.MaxSize, MaxTotalSize: o.MaxTotalSize, KeepFree: o.KeepFree, BPF: o.BPF}
	rec.NoCatch, rec.Sample, rec.Check = o.NoCatch, o.Sample, o.Check
	if rec.Agent, err = os.Executable(); err != nil {
		return rec, "", err
	}
	values := patternValues(jobID)
	if output, err = filepath.Abs(expandPattern(o.Output, values)); err != nil || o.PartsDir == "" {
		return rec, output, err
	}
	rec.Parts, err = filepath.Abs(filepath.Join(expandPattern(o.PartsDir, values), partsName(output, run)))
	return rec, output, err
}

func partsName(output, run string) string { return filepath.Base(output) + "." + run + layout.Suffix }

// partsNamed matches what partsName returns.
var partsNamed = regexp.MustCompile(`\.[0-9a-z]{12}\.parts$`)

func say(messages io.Writer, format string, args ...any) {
	fmt.Fprintln(messages, "mpitrace:", term.Safe(fmt.Sprintf(format, args...)))
}

// display shortens a path below the working directory.
func display(path string) string {
	if dir, err := os.Getwd(); err == nil && dir != "/" {
		return strings.TrimPrefix(path, dir+"/")
	}
	return path
}
