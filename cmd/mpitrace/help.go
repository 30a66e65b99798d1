package main

import (
	"fmt"
	"slices"
	"strings"
)

const tagline = "record an MPI job, and explain why it hangs or runs slowly"

// switchValues is clutter that pflag puts after each switch.
const switchValues = "[=true|false]"

func (c command) title() string    { return strings.TrimSpace("mpitrace " + c.name) }
func (c command) synopsis() string { return strings.TrimSpace(c.title() + " " + c.args) }

func visibleCommands() []command {
	return slices.DeleteFunc(commands(), func(c command) bool { return c.hidden })
}

// helpText is what --help prints. That of recording also lists the other commands.
func (c command) helpText() string {
	var b strings.Builder
	if c.name == "" {
		fmt.Fprintf(&b, "mpitrace: %s\n\n", tagline)
	} else {
		fmt.Fprintf(&b, "%s: %s\n\n", c.title(), c.summary)
	}
	fmt.Fprintf(&b, "Usage: %s\n", c.synopsis())
	if c.name == "" {
		b.WriteString("       mpitrace COMMAND [flags] ARGS...\n\nCommands, each with its own --help:\n")
		for _, other := range visibleCommands()[1:] {
			fmt.Fprintf(&b, "  %-11s %s\n", other.name, other.summary)
		}
	}
	if c.help != "" {
		fmt.Fprintf(&b, "\n%s\n", strings.Trim(c.help, "\n"))
	}
	flags, _ := c.flagSet()
	fmt.Fprintf(&b, "\nFlags:\n%s", strings.ReplaceAll(flags.FlagUsagesWrapped(100), switchValues, strings.Repeat(" ", len(switchValues))))
	return b.String()
}
