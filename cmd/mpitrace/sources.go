package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/spf13/pflag"

	"mpitrace/export/otlp"
)

const confName = "mpitrace.conf"

// A source is where a setting comes from. Each overrides those before it.
type source int

const (
	fromDefault source = iota
	fromSiteFile
	fromUserFile
	fromCaller // a variable or a flag
)

// A confFile is a configuration file, less the lines that are wrong.
type confFile struct {
	source   source
	path     string
	entries  []entry
	problems []error
}

// siteFilePath lies in the installation of a command.
func siteFilePath(command string) string {
	prefix := filepath.Dir(filepath.Dir(command))
	if prefix == "/usr" {
		prefix = "/"
	}
	return filepath.Join(prefix, "etc", confName)
}

func siteFile() confFile {
	self, err := os.Executable()
	if err != nil {
		return confFile{source: fromSiteFile, problems: []error{err}}
	}
	return loadConfFile(fromSiteFile, siteFilePath(self))
}

// userFile is found also in a job that was given no HOME, where an opt-out must still hold.
func userFile() confFile {
	dir, err := os.UserConfigDir()
	if err != nil {
		account, err := user.Current()
		if err != nil {
			return confFile{source: fromUserFile}
		}
		dir = filepath.Join(account.HomeDir, ".config")
	}
	return loadConfFile(fromUserFile, filepath.Join(dir, confName))
}

func loadConfFile(from source, path string) confFile {
	entries, problems := readConfFile(path, from == fromUserFile)
	file := confFile{source: from, path: path, problems: problems}
	for _, e := range entries {
		if err := e.check(from); err != nil {
			file.problems = append(file.problems, fmt.Errorf("%s:%d: %s: %w", path, e.line, e.key, err))
		} else if from != fromSiteFile || !e.divertsHeaders() {
			file.entries = append(file.entries, e)
		}
	}
	return file
}

// divertsHeaders holds of an endpoint that would get the tokens which a user keeps for another.
func (e entry) divertsHeaders() bool {
	return e.key == "otlp" && otlp.Traces.HasHeadersForAnother(e.value) ||
		e.key == "metrics" && strings.Contains(e.value, "://") && otlp.Metrics.HasHeadersForAnother(e.value)
}

// check tries an entry by itself, so that a wrong one spoils no other.
func (e entry) check(from source) error {
	var trial siteSettings
	f := trial.declare().Lookup(e.key)
	if f == nil {
		return errors.New("there is no such setting")
	}
	if err := e.applyTo(f); err != nil {
		return err
	}
	switch {
	case from != fromSiteFile && isSpoolLimit(f):
		return errors.New("only the site's file can set it")
	case from != fromSiteFile:
	case trial.KillOnStall || trial.OnStall != "":
		return errors.New("the site's file can't set it: only a job's owner may act on a stall")
	case trial.BPF == "on":
		return errors.New("the site's file can't set it to on, which keeps jobs from starting")
	}
	return checkValues(trial.Options)
}

// applyTo leaves the default in place if the value is empty.
func (e entry) applyTo(f *pflag.Flag) error {
	switch {
	case e.bare && f.NoOptDefVal == "":
		return errors.New("want = and a value")
	case e.bare:
		return f.Value.Set(f.NoOptDefVal)
	case e.value == "":
		return nil
	}
	return setFlag(f, e.value)
}

var switchWords = map[string]string{"yes": "true", "on": "true", "no": "false", "off": "false"}

func setFlag(f *pflag.Flag, value string) error {
	if f.Value.Type() == "bool" {
		value = strings.ToLower(value)
		value = cmp.Or(switchWords[value], value)
	}
	return f.Value.Set(value)
}

// complete gives each flag that the command line left out its variable's value, or else that of the
// first file that has one. It returns the source of each.
func complete(flags []*pflag.Flag, files ...confFile) (map[string]source, error) {
	sources := map[string]source{}
	for _, f := range flags {
		name := "MPITRACE_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		if f.Changed {
			sources[f.Name] = fromCaller
		} else if value := os.Getenv(name); value != "" && !isSpoolLimit(f) {
			if err := setFlag(f, value); err != nil {
				return nil, fmt.Errorf("invalid value %q for %s: %w", value, name, err)
			}
			sources[f.Name] = fromCaller
		}
		for _, file := range files {
			if sources[f.Name] == fromDefault && file.applyTo(f) {
				sources[f.Name] = file.source
			}
		}
	}
	return sources, nil
}

// applyTo reports whether the file names a flag.
func (file confFile) applyTo(f *pflag.Flag) (named bool) {
	for _, e := range file.entries {
		if e.key == f.Name {
			named = true
			_ = e.applyTo(f) // check has tried it
		}
	}
	return named
}

func declaredIn(flags *pflag.FlagSet) (declared []*pflag.Flag) {
	flags.VisitAll(func(f *pflag.Flag) { declared = append(declared, f) })
	return declared
}
