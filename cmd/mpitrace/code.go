package main

import (
	"errors"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"mpitrace/analyze/report"
)

// declareCodeRules declares the flags that say whose code a file is. The function that it returns
// completes them from the environment and the configuration files once they are parsed.
func declareCodeRules(flags *pflag.FlagSet, rules *report.CodeRules) func() error {
	user := flags.VarPF((*codePaths)(&rules.User), "user-code", "",
		"take the code at `PATH` for your own, and point at its lines: a folder, source file or library. May be repeated")
	library := flags.VarPF((*codePaths)(&rules.Library), "library-code", "",
		"take the code at `PATH` for a library's, and point at the line that calls it. May be repeated")
	return func() error {
		_, err := complete([]*pflag.Flag{user, library}, userFile(), siteFile())
		return err
	}
}

// codePaths gathers paths into a list like $PATH.
type codePaths string

func (v *codePaths) Set(text string) error {
	paths := strings.FieldsFunc(text, func(r rune) bool { return r == filepath.ListSeparator })
	if len(paths) == 0 {
		return errors.New("want a path")
	}
	for _, given := range paths {
		var path pathValue
		if err := path.Set(given); err != nil {
			return err
		}
		forms, err := formsOf(string(path))
		if err != nil {
			return err
		}
		*v = codePaths(strings.Join(append(filepath.SplitList(string(*v)), forms...), string(filepath.ListSeparator)))
	}
	return nil
}

// formsOf returns the ways in which a trace may spell a path. It need not exist where the trace is read.
func formsOf(path string) ([]string, error) {
	absolute, err := filepath.Abs(path)
	if err != nil {
		return nil, err
	}
	if first, _, _ := strings.Cut(path, "/"); first == "." || first == ".." {
		path = absolute
	}
	// The kernel names a library by its real path, and a compiler a source file as it was given.
	if resolved, err := filepath.EvalSymlinks(absolute); err == nil && resolved != absolute {
		return []string{path, resolved}, nil
	}
	return []string{path}, nil
}

func (v *codePaths) String() string { return string(*v) }
func (v *codePaths) Type() string   { return "path" }
