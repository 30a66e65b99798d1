package mpitest

import (
	"crypto/rand"
	"os"
	"os/exec"
	"strconv"
	"strings"
)

// Lab is a cluster of network namespaces, h1 to hN, made by scripts/lab.sh.
type Lab struct {
	Prefix string // of its namespaces, PREFIX-h1 and so on
}

// NewLab makes hosts with rails eth0, eth1 and so on. They go when the test ends.
func NewLab(t T, hosts, rails int) *Lab {
	t.Helper()
	NeedRoot(t)
	for _, program := range []string{"ip", "nft", "ethtool"} {
		NeedProgram(t, program)
	}
	lab := &Lab{Prefix: "t" + rand.Text()[:8]}
	t.Cleanup(func() {
		down := lab.script("down").Args
		if err := quietly(exec.Command(down[0], down[1:]...)); err != nil {
			t.Errorf("%v", err)
		}
	})
	for host := range hosts { // labs share /tmp, and the names of their hosts
		pinSessionFolder(t, os.TempDir(), "h"+strconv.Itoa(host+1))
	}
	lab.Do(t, "up", strconv.Itoa(hosts), strconv.Itoa(rails))
	return lab
}

func (l *Lab) script(args ...string) Cmd {
	return Command(Path("scripts/lab.sh"), "-p", l.Prefix).Arg(args...)
}

// Do runs a command of lab.sh, such as "heal", "skew h2 1000" or "setenv h2 K=V".
func (l *Lab) Do(t T, args ...string) {
	t.Helper()
	l.script(args...).OK(t)
}

// Fault breaks a rail of a host. "lab.sh help" lists the kinds and their arguments.
func (l *Lab) Fault(t T, kind, host string, rail int, args ...string) {
	t.Helper()
	l.script("fault", kind, host).Arg(args...).With("LAB_RAIL=" + strconv.Itoa(rail)).OK(t)
}

// Exec returns a command that runs on a host, or on the switch "sw".
func (l *Lab) Exec(host string, args ...string) Cmd {
	return Cmd{Args: args, lab: l, host: host}
}

// Mpirun returns the command that launches from h1, with ranks dealt round-robin over the hosts.
// LAB_HOSTS and LAB_IFACES, given to With, choose hosts and rails. The process that it starts is
// lab.sh, which ends all that the job leaves behind.
func (l *Lab) Mpirun(t T, lib *Library, ranks int, args ...string) Cmd {
	t.Helper()
	launcher := "LAB_MPIRUN_" + strings.ToUpper(lib.flavor) + "=" + NeedProgram(t, lib.launcher)
	return Cmd{lab: l, flavor: lib.flavor}.Arg("-n", strconv.Itoa(ranks)).Arg(args...).With(launcher)
}

// PIDs returns the processes on a host.
func (l *Lab) PIDs(t T, host string) []int {
	t.Helper()
	var pids []int
	for word := range strings.FieldsSeq(Command("ip", "netns", "pids", l.Prefix+"-"+host).OK(t).Stdout) {
		pid, err := strconv.Atoi(word)
		Must(t, err)
		pids = append(pids, pid)
	}
	return pids
}
