// Package doctor tries each thing that a recording uses, as this user on this machine.
package doctor

import (
	"fmt"
	"io"
	"slices"

	"mpitrace/internal/present/term"
	"mpitrace/internal/record/sockets"
	"mpitrace/internal/version"
)

type answer struct {
	word  string
	color term.Color
}

var (
	there   = answer{"yes", term.Green}
	absent  = answer{"no", term.Yellow}
	unknown = answer{"unknown", term.Yellow}
)

// A result is the outcome of one check.
type result struct {
	answer
	detail string
	remedy string // how to enable what is not there
}

type check struct {
	name      string
	essential bool // nothing is recorded without it
	result
}

// Examine prints a line for each check, and reports whether a job can be recorded here.
func Examine(w io.Writer, site Site) bool {
	network := sockets.Sources()
	checks := []check{
		{"libraries for ranks", true, checkLibraries(w)},
		{"resource limits", true, checkLimits()},
		{"MPI launcher", false, checkLauncher()},
		{"writable folder", false, checkFolder()},
		{"stacks of ranks", false, checkStacks()},
		{"sampling", false, checkSampling()},
		{"TCP sockets", false, either(network.Sockets, "state and counters of the job's connections",
			"the kernel does not answer sock_diag", "an administrator can run: modprobe tcp_diag")},
		{"network interfaces", false, either(network.NIC, "counters, offloads and drivers",
			"none can be read", "mount /sys, if this is a container")},
		{"RDMA ports", false, checkRDMA(network)},
		{"eBPF", false, checkBPF(network)},
	}
	checks = append(checks, site.checks()...)
	style := term.StyleOf(w)
	fmt.Fprintf(w, "mpitrace %s\n\n", version.String())
	for _, c := range checks {
		fmt.Fprintf(w, "%-20s %s %s\n", c.name, style.Paint(c.color, fmt.Sprintf("%-7s", c.word)), term.Safe(c.detail))
		if c.remedy != "" {
			fmt.Fprintf(w, "%-28s %s\n", "", term.Safe(c.remedy))
		}
	}
	if slices.ContainsFunc(checks, func(c check) bool { return c.essential && c.answer == absent }) {
		fmt.Fprintln(w, "\nJobs would run untraced here.")
		return false
	}
	fmt.Fprintln(w, "\nJobs can be recorded here.")
	return true
}

func either(ok bool, gives, lacks, remedy string) result {
	if ok {
		return result{answer: there, detail: gives}
	}
	return result{absent, lacks, remedy}
}
