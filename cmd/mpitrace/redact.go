package main

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"
	"golang.org/x/sys/unix"

	"mpitrace/internal/present/term"
	"mpitrace/internal/present/words"
	"mpitrace/internal/record/parts"
	"mpitrace/internal/redact"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

var redactCommand = command{
	name:    "redact",
	args:    "[--symbols] -o OUT TRACE",
	summary: "make a copy of a trace for a vendor or a public tracker",
	help: `
Users, hosts, addresses, jobs, paths and names of communicators get aliases, also within settings
and messages, and the job's output is dropped. Calls, times, hardware, versions and the names of
well-known libraries stay. The copy is then analysed. The exit status is 0 if its verdict is that
of the trace, 1 if it differs, or 2 if no copy was made.

  mpitrace redact -o public.trace run.trace
  mpitrace dump --with-output public.trace | less`,
	setup: func(flags *pflag.FlagSet) runFunc {
		var output string
		var opts redact.Options
		flags.VarP((*pathValue)(&output), "output", "o", "write the copy to `OUT`, which must be new or an unchanged earlier copy")
		flags.BoolVar(&opts.Symbols, "symbols", false, "also replace the names of your functions and source files")
		return func(args []string) error {
			if output == "" {
				return usagef("name the copy to write, with -o")
			}
			if err := cmp.Or(checkOneTrace(args), checkTraceName(output)); err != nil {
				return err
			}
			return redactTrace(args[0], output, opts)
		}
	},
}

func redactTrace(input, output string, opts redact.Options) error {
	if err := checkCopyName(output, input); err != nil {
		return err
	}
	t, err := trace.Open(input)
	if err != nil {
		return err
	}
	defer t.Close()
	if len(t.Jobs) == 0 {
		return fmt.Errorf("%s: the trace holds no MPI rank", input)
	}
	result, err := writeCopy(output, t, opts)
	if err != nil {
		return err
	}
	for _, warning := range t.Warnings {
		fmt.Fprintln(os.Stderr, "mpitrace:", term.Safe(warning))
	}
	if result.Unreadable > 0 {
		fmt.Fprintf(os.Stderr, "mpitrace: the copy lacks %s that could not be read\n", words.Count(result.Unreadable, "chunk"))
	}
	fmt.Print(describeCopy(output, result, opts.Symbols))
	if len(result.Differences) > 0 {
		return exitStatus(1)
	}
	return nil
}

// checkCopyName refuses the input, its parts, and any file but an earlier copy.
func checkCopyName(output, input string) error {
	existing, err := os.Lstat(output)
	located, _ := layout.Locate(input)
	if err != nil || existing.IsDir() {
		return checkOutput(output, input, cmp.Or(located, input))
	}
	original, err := os.Stat(located)
	if input == "-" {
		original, err = os.Stdin.Stat()
	}
	if err == nil && os.SameFile(existing, original) {
		return fmt.Errorf("won't write %s: it is the trace that is being read", output)
	}
	if !isEarlierCopy(output) {
		return errTaken(output)
	}
	return nil
}

func isEarlierCopy(path string) bool { return layout.IsTraceFile(path) && isUnchangedExport(path) }

func errTaken(path string) error {
	return fmt.Errorf("won't write %s: it exists, and is not known as an earlier copy. Remove it, or choose another name", path)
}

func writeCopy(output string, t *trace.Trace, opts redact.Options) (result *redact.Result, err error) {
	scratch, err := os.CreateTemp(filepath.Dir(output), ".mpitrace-*")
	if err != nil {
		return nil, fmt.Errorf("cannot write %s: %w", output, errors.Unwrap(err))
	}
	defer os.Remove(scratch.Name())
	defer scratch.Close()
	progress, hash := term.NewProgress(os.Stderr, "redacting"), sha256.New()
	defer progress.Done()
	opts.Progress = progress.Update
	draft, err := parts.Draft(output, interruptible(func(w io.Writer) (err error) {
		result, err = redact.Copy(io.MultiWriter(w, hash), t, scratch, opts)
		return err
	}))
	if failed, ok := errors.AsType[*fs.PathError](err); ok && failed.Path == scratch.Name() {
		return nil, fmt.Errorf("cannot write %s: %w", output, failed.Err)
	} else if err != nil {
		return nil, err
	}
	defer os.Remove(draft)
	_ = unix.Setxattr(draft, exportMark, hash.Sum(nil), 0) // without it, the copy is never replaced
	if isEarlierCopy(output) {
		return result, os.Rename(draft, output)
	}
	if err = parts.Move(draft, output); errors.Is(err, fs.ErrExist) {
		return nil, errTaken(output)
	}
	return result, err
}

func describeCopy(output string, r *redact.Result, symbols bool) string {
	var text strings.Builder
	line := func(label, format string, args ...any) {
		fmt.Fprintf(&text, "%-10s"+format+"\n", append([]any{label}, args...)...)
	}
	line("Wrote", "%s", term.Safe(output))
	line("Replaced", "users (%d), hosts (%d), addresses (%d), jobs, and other names (%d):", r.Users, r.Hosts, r.Addresses, r.Names)
	line("", "those of folders, files and communicators, and unknown words in settings and messages")
	if symbols {
		line("", "your source files and functions (%d)", r.Functions)
	}
	if r.OutputLines > 0 {
		line("Dropped", "%s of output, but for the libraries' phrases that a verdict rests on", words.Count(r.OutputLines, "line"))
	}
	line("Kept", "calls, sizes, dates, line numbers, hardware, versions, MPI settings, well-known libraries")
	if !symbols {
		line("", "the names of your functions and source files, which --symbols replaces")
	}
	switch {
	case len(r.Differences) > 0:
		line("Verdict", "NOT the same in the copy")
		for _, difference := range r.Differences {
			line("", "%s", difference)
		}
	case len(r.Verdicts) == 1:
		line("Verdict", "the same: %s", r.Verdicts[0])
	default:
		line("Verdict", "the same for all %d jobs", len(r.Verdicts))
	}
	return text.String()
}
