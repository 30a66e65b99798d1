package main

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"mpitrace/analyze/scaling"
	"mpitrace/export/html"
	"mpitrace/internal/present/textreport"
)

var scalingCommand = command{
	name:    "scaling",
	args:    "[flags] TRACE...",
	summary: "show how one program scales, and what stops more ranks from helping",
	help: `
It takes runs at two numbers of ranks or more, in any order, with repeats or without. It gives
speed-up and efficiencies, the lines and functions that stop scaling, and the largest count that is
worth paying for. Runs that lacked cores or did not complete are shown and not judged. It exits with
1 if a run has a finding of severity "error".

  for n in 16 32 64 128; do mpitrace -o np$n.trace -- mpirun -np $n ./app; done
  mpitrace scaling --html scaling.html np*.trace`,
	setup: func(flags *pflag.FlagSet) runFunc {
		var s sideBySide
		s.declare(flags, "plots of speed-up, efficiencies and limits")
		mode := scaling.Auto
		flags.Var((*scalingValue)(&mode), "assume",
			"which scaling the runs show: `auto|strong|weak`. strong has one problem for all, and weak one that grows with the ranks")
		return func(paths []string) error {
			traces, err := s.read(paths)
			if err != nil {
				return err
			}
			result, err := scaling.Runs(slices.Concat(traces...), mode)
			if err != nil {
				return err
			}
			return show(&s, result, result, textreport.Scaling, html.WriteScaling)
		}
	},
}

type scalingValue scaling.Mode

func (v *scalingValue) Set(text string) error {
	mode := scaling.Mode(strings.ToLower(text))
	if !slices.Contains([]scaling.Mode{scaling.Auto, scaling.Strong, scaling.Weak}, mode) {
		return errors.New("want auto, strong or weak")
	}
	*v = scalingValue(mode)
	return nil
}

func (v *scalingValue) String() string { return string(*v) }
func (v *scalingValue) Type() string   { return "mode" }
