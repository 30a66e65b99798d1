package main

import (
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"mpitrace/internal/version"
)

func manCommand() command {
	return command{name: "man", summary: "print the man page", hidden: true, setup: func(*pflag.FlagSet) runFunc {
		return func([]string) error {
			_, err := fmt.Print(manPage())
			return err
		}
	}}
}

func manPage() string {
	var b strings.Builder
	fmt.Fprintf(&b, ".TH MPITRACE 1 \"\" \"mpitrace %s\"\n.SH NAME\nmpitrace \\- %s\n.SH SYNOPSIS\n.nf\n", version.String(), tagline)
	for _, c := range visibleCommands() {
		fmt.Fprintln(&b, roff(c.synopsis()))
	}
	b.WriteString(".fi\n.SH COMMANDS\n")
	for _, c := range visibleCommands() {
		fmt.Fprintf(&b, ".SS %s\n%s%s.\n", roff(c.synopsis()), strings.ToUpper(c.summary[:1]), roff(c.summary[1:]))
		for paragraph := range strings.SplitSeq(strings.Trim(c.help, "\n"), "\n\n") {
			if strings.HasPrefix(paragraph, " ") {
				fmt.Fprintf(&b, ".PP\n.nf\n%s\n.fi\n", roff(paragraph))
			} else if paragraph != "" {
				fmt.Fprintf(&b, ".PP\n%s\n", roff(paragraph))
			}
		}
		flags, _ := c.flagSet()
		flags.VisitAll(func(f *pflag.Flag) { manFlag(&b, f) })
	}
	b.WriteString(".SH SEE ALSO\n.BR mpirun (1),\n.BR srun (1)\n")
	return b.String()
}

func manFlag(b *strings.Builder, f *pflag.Flag) {
	if f.Hidden || f.Name == "help" {
		return
	}
	value, usage := pflag.UnquoteUsage(f)
	switch f.DefValue {
	case "", "false", "0", "0s", "[]":
	default:
		usage += " (default " + f.DefValue + ")"
	}
	fmt.Fprintf(b, ".TP\n\\fB%s\\fR \\fI%s\\fR\n%s\n", roff(strings.Join(spellings(f), ", ")), roff(value), roff(usage))
}

// spellings returns the ways to write a flag.
func spellings(f *pflag.Flag) []string {
	if f.Shorthand == "" {
		return []string{"--" + f.Name}
	}
	return []string{"-" + f.Shorthand, "--" + f.Name}
}

var roff = strings.NewReplacer(`\`, `\e`, "-", `\-`, "\n.", "\n\\&.", "'", `\(aq`).Replace
