package main

import (
	"errors"
	"time"

	"github.com/spf13/pflag"

	"mpitrace/export"
)

// selector has the flags with which export and dump pick a part of a trace.
type selector struct {
	export.Selection
	job string
}

func (s *selector) declare(flags *pflag.FlagSet, defaultJob string) {
	flags.Var(&s.Ranks, "ranks", "only these ranks, such as 0-3,8")
	flags.Func("from", "only from this `TIME` after the job's first MPI call, such as 90s or 1h30m", setMoment(&s.From))
	flags.Func("to", "only up to this `TIME`", func(text string) error {
		if err := setMoment(&s.To)(text); err != nil || s.To > 0 {
			return err
		}
		return errors.New("it must be after the start of the job")
	})
	flags.StringVar(&s.job, "job", "", "the job with this `ID` (default "+defaultJob+")")
}

func setMoment(moment *time.Duration) func(string) error {
	return func(text string) (err error) {
		if *moment, err = parseDuration(text); err != nil || *moment < 0 {
			return errors.New("it is not a time such as 2.5s, 300ms or 1h30m")
		}
		return nil
	}
}

func (s *selector) check(args []string) error {
	if s.To > 0 && s.To < s.From {
		return usagef("--to %s is before --from %s", s.To, s.From)
	}
	return checkOneTrace(args)
}

func checkOneTrace(args []string) error {
	switch {
	case len(args) > 1:
		return usagef("give one trace, not %q", args)
	case len(args) == 0 || args[0] == "":
		return usagef("give one trace")
	}
	return nil
}
