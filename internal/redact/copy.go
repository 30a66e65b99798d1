package redact

import (
	"bufio"
	"io"
	"os"

	"mpitrace/analyze"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

// Result says what Copy did.
type Result struct {
	Counts
	Verdicts []Verdict // of the copy
	// Differences is empty if the analysis of the copy agrees with that of the original.
	Differences []string
}

// Copy writes a sealed, redacted copy of a trace. Its summaries come first and are made from the
// copy itself, so it is drafted in scratch, an empty file that the caller removes.
func Copy(w io.Writer, t *trace.Trace, scratch *os.File, opts Options) (*Result, error) {
	analysis := analyze.Options{SkipLargeHistory: true, Progress: opts.Progress}
	original, _, err := Verdicts(t, analysis)
	if err != nil {
		return nil, err
	}
	buffered := bufio.NewWriterSize(scratch, 1<<20)
	counts, err := write(buffered, t, original, opts)
	if err != nil {
		return nil, err
	}
	if err := buffered.Flush(); err != nil {
		return nil, err
	}

	draft, err := trace.Open(scratch.Name())
	if err != nil {
		return nil, err
	}
	defer draft.Close()
	verdicts, summaries, err := Verdicts(draft, analysis)
	if err != nil {
		return nil, err
	}
	for i := range summaries {
		summaries[i].Partial = summaries[i].Partial || len(t.Warnings) > 0
	}
	if _, err := trace.Merge(w, []layout.File{{Path: scratch.Name()}}, nil, summaries...); err != nil {
		return nil, err
	}
	return &Result{Counts: counts, Verdicts: verdicts, Differences: Differences(original, verdicts)}, nil
}
