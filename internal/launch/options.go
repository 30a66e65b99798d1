// Package launch records a job from outside: it gets the preloaded library into every rank, watches
// for stalls, and seals the trace. Whatever goes wrong with that, the job runs as it would have.
package launch

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"mpitrace/internal/parts"
	"mpitrace/internal/term"
	"mpitrace/shim/config"
)

// Options are the flags of a recording.
type Options struct {
	Output      string // may hold "%j"
	PartsDir    string
	StallAfter  time.Duration
	KillOnStall bool
	MaxSize     int64
	BPF         string
	OTLP        string
}

// recording returns the settings for ranks, with the trace's absolute path. Parts is set only if it
// is apart from the trace. Other hosts can't clear that place first, so its name holds the run's.
func (o Options) recording(run, jobID string) (rec config.Recording, output string, err error) {
	rec = config.Recording{Run: run, StallAfter: o.StallAfter, MaxSize: o.MaxSize, BPF: o.BPF}
	if rec.Agent, err = os.Executable(); err != nil {
		return rec, "", err
	}
	expand := strings.NewReplacer("%%", "%", "%j", batchJobID(jobID)).Replace
	if output, err = filepath.Abs(expand(o.Output)); err != nil || o.PartsDir == "" {
		return rec, output, err
	}
	rec.Parts, err = filepath.Abs(filepath.Join(expand(o.PartsDir), partsName(output, run)))
	return rec, output, err
}

func partsName(output, run string) string { return filepath.Base(output) + "." + run + parts.Suffix }

// batchJobID returns what "%j" stands for.
func batchJobID(otherwise string) string {
	for _, name := range []string{"SLURM_JOB_ID", "PBS_JOBID", "LSB_JOBID", "FLUX_ENCLOSING_ID", "JOB_ID"} {
		if id := os.Getenv(name); id != "" {
			return strings.ReplaceAll(id, "/", "_")
		}
	}
	return cmp.Or(otherwise, strconv.Itoa(os.Getpid()))
}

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
