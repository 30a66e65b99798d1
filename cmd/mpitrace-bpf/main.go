// Command mpitrace-bpf lets users without privileges have mpitrace's eBPF probes. An administrator
// gives it CAP_BPF and CAP_PERFMON; docs/privileges.md explains how, and why that is safe.
package main

import (
	"fmt"
	"os"

	"mpitrace/bpf"
)

func main() {
	if err := bpf.Serve(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}
