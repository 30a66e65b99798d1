package main

import (
	_ "embed"
	"os"
	"strings"
	"text/template"

	"github.com/spf13/pflag"
)

//go:embed completion.tmpl
var completionTemplates string

func completionCommand() command {
	return command{
		name:    "completion",
		args:    "bash|zsh|fish",
		summary: "print a shell's completion script",
		help: `
To complete commands and flags in the present shell:

  source <(mpitrace completion bash)`,
		setup: func(*pflag.FlagSet) runFunc { return printCompletion },
	}
}

// completable is a command as the templates see it.
type completable struct {
	Name, Summary string
	Flags         []completableFlag
}

type completableFlag struct {
	*pflag.Flag
	Spellings []string
	Choices   []string // the values of a flag whose usage names them as `a|b|c`
}

func printCompletion(args []string) error {
	if len(args) != 1 {
		return usagef("name one shell")
	}
	shells := template.Must(template.New("all").Funcs(template.FuncMap{"join": strings.Join}).Parse(completionTemplates))
	script := shells.Lookup("shell " + args[0])
	if script == nil {
		return usagef("no completion for the shell %q", args[0])
	}
	var all []completable
	for _, c := range visibleCommands() {
		entry := completable{Name: c.name, Summary: c.summary}
		flags, _ := c.flagSet()
		flags.VisitAll(func(f *pflag.Flag) {
			flag := completableFlag{Flag: f, Spellings: spellings(f)}
			if value, _ := pflag.UnquoteUsage(f); strings.Contains(value, "|") {
				flag.Choices = strings.Split(value, "|")
			}
			if !f.Hidden {
				entry.Flags = append(entry.Flags, flag)
			}
		})
		all = append(all, entry)
	}
	return script.Execute(os.Stdout, all)
}
