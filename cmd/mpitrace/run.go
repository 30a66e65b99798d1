package main

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"mpitrace/internal/present/term"
	"mpitrace/internal/version"
)

// A command is one row of the table in commands.go.
type command struct {
	name    string // empty for recording, which has no word of its own
	args    string // what follows the name in the synopsis, such as "[flags] TRACE"
	summary string // one line, in lower case
	help    string // paragraphs, wrapped; indented lines are examples
	hidden  bool   // left out of help, the man page and completion
	rawArgs bool   // has no flags, and gets its arguments unparsed
	// setup declares the flags, and returns the function that runs once they are parsed.
	setup func(flags *pflag.FlagSet) runFunc
}

// A runFunc gets the arguments that are not flags. Its error is printed and gives status 2, unless
// it is an exitStatus.
type runFunc func(args []string) error

// exitStatus ends the program with that status and no message.
type exitStatus int

func (s exitStatus) Error() string { return "exit status " + strconv.Itoa(int(s)) }

// usageError is a mistake on the command line. It is printed with the command's synopsis.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// run carries out a command line and returns the exit status.
func run(args []string) int {
	cmd, args := choose(args)
	err := cmd.execute(args)
	if err == nil {
		return 0
	}
	if status, ok := errors.AsType[exitStatus](err); ok {
		return int(status)
	}
	for line := range strings.SplitSeq(err.Error(), "\n") {
		fmt.Fprintln(os.Stderr, "mpitrace:", term.Safe(line))
	}
	if errors.As(err, &usageError{}) {
		fmt.Fprintf(os.Stderr, "usage: %s\nSee '%s --help'.\n", cmd.synopsis(), cmd.title())
	}
	return 2
}

// choose splits a command line into the command and its arguments.
func choose(args []string) (command, []string) {
	switch {
	case len(args) == 0:
		return recordCommand(), args
	case args[0] == "help":
		return choose(append(slices.Clone(args[1:]), "--help"))
	case args[0] == "version":
		return recordCommand(), []string{"--version"}
	}
	for _, cmd := range commands() {
		if cmd.name != "" && cmd.name == args[0] {
			return cmd, args[1:]
		}
	}
	return recordCommand(), args
}

// unknownCommand explains a word that stands where neither a command nor -- was found.
func unknownCommand(word string) error {
	var names []string
	for _, cmd := range visibleCommands()[1:] {
		names = append(names, cmd.name)
	}
	if slices.Contains(names, word) {
		return usagef("%s must come first, and its flags after it", word)
	}
	return usagef("unknown command %q. To record a job, put -- before its launcher\nthe commands are %s", word, strings.Join(names, ", "))
}

func (c command) execute(args []string) error {
	flags, run := c.flagSet()
	if c.rawArgs {
		return run(args)
	}
	if err := cmp.Or(checkDashes(flags, args), flags.Parse(args)); err != nil {
		return usageError{err}
	}
	switch {
	case flags.Changed("help"):
		_, err := fmt.Print(c.helpText())
		return err
	case flags.Changed("version"):
		_, err := fmt.Println("mpitrace", version.String())
		return err
	}
	return run(flags.Args())
}

// checkDashes catches a long flag with one dash, as launchers have them: -output would mean -o utput.
// It stops at the first argument, since those that follow may be a program's own.
func checkDashes(flags *pflag.FlagSet, args []string) error {
	for i := 0; i < len(args) && args[i] != "--" && strings.HasPrefix(args[i], "-"); i++ {
		name, _, hasValue := strings.Cut(args[i][1:], "=")
		if flags.Lookup(name) != nil {
			return fmt.Errorf("write --%s, with two dashes", name)
		}
		f := flags.Lookup(strings.TrimPrefix(name, "-"))
		if len(name) == 1 {
			f = flags.ShorthandLookup(name)
		}
		if f != nil && f.NoOptDefVal == "" && !hasValue {
			i++ // its value
		}
	}
	return nil
}

func (c command) flagSet() (*pflag.FlagSet, runFunc) {
	flags := pflag.NewFlagSet(c.title(), pflag.ContinueOnError)
	flags.SortFlags = false
	flags.SetOutput(io.Discard)
	run := c.setup(flags)
	flags.BoolP("help", "h", false, "show this help")
	if c.name == "" {
		flags.Bool("version", false, "show the version")
	}
	return flags, run
}
