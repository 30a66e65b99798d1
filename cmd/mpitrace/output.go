package main

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"mpitrace/internal/parts"
)

// checkOutput refuses a path at which an export would destroy a trace: an input, a file among an
// input's parts, or any other. It also spares a long analysis whose result would have no place.
func checkOutput(path string, inputs ...string) error {
	target := resolve(path)
	for _, input := range inputs {
		input = strings.TrimSuffix(resolve(input), parts.Suffix)
		if target == input || strings.HasPrefix(target+"/", input+parts.Suffix+"/") {
			return fmt.Errorf("won't write %s: it is part of the trace that is being read", path)
		}
	}
	info, err := os.Stat(path)
	if err == nil && info.IsDir() || strings.HasSuffix(path, "/") {
		return fmt.Errorf("cannot write %s: name a file, not a folder", path)
	}
	if _, err := os.Stat(filepath.Dir(path)); errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot write %s: there is no folder %s", path, filepath.Dir(path))
	}
	if err == nil && info.Mode().IsRegular() && parts.IsTraceFile(path) {
		return fmt.Errorf("won't write %s: it is a trace", path)
	}
	return nil
}

// resolve returns an absolute path without links, as far as it exists.
func resolve(path string) string {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	} else if dir, err := filepath.EvalSymlinks(filepath.Dir(path)); err == nil {
		path = filepath.Join(dir, filepath.Base(path))
	}
	absolute, _ := filepath.Abs(path)
	return absolute
}

// writeOutput makes a file appear whole or not at all. It also writes to pipes and devices, and
// for "-" to stdout.
func writeOutput(path string, write func(io.Writer) error) error {
	if path == "-" || path == "/dev/stdout" {
		return write(os.Stdout)
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		f, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		return errors.Join(write(f), f.Close())
	}
	return parts.WriteAtomically(resolve(path), func(unfinished io.Writer) error {
		interrupted := make(chan os.Signal, 1)
		signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
		defer signal.Stop(interrupted)
		written := make(chan error, 1)
		go func() { written <- write(unfinished) }()
		select {
		case err := <-written:
			return err
		case s := <-interrupted:
			return exitStatus(128 + s.(syscall.Signal))
		}
	})
}
