package mpitest

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"
)

// Cmd is a command to run. Its methods return changed copies, so one Cmd can be run in several ways.
type Cmd struct {
	Args    []string
	Env     []string      // added to the test's own
	Dir     string        // a new folder by default
	Stdin   string        // empty by default
	Timeout time.Duration // one minute by default; a command that exceeds it fails the test
	User    string        // the test's own by default

	// In a lab, Args go to lab.sh.
	lab     *Lab
	host    string   // where Args run
	flavor  string   // or the library whose launcher takes them
	wrapper []string // what comes before that launcher
}

// Command returns the command with these words.
func Command(args ...string) Cmd { return Cmd{Args: args} }

// Arg appends arguments.
func (c Cmd) Arg(args ...string) Cmd {
	c.Args = slices.Concat(c.Args, args)
	return c
}

// With adds variables, each as NAME=value.
func (c Cmd) With(env ...string) Cmd {
	c.Env = slices.Concat(c.Env, env)
	return c
}

// In sets the working directory.
func (c Cmd) In(dir string) Cmd {
	c.Dir = dir
	return c
}

// Within sets the timeout.
func (c Cmd) Within(timeout time.Duration) Cmd {
	c.Timeout = timeout
	return c
}

// Unprivileged runs the command as "nobody" if the test runs as root.
func (c Cmd) Unprivileged() Cmd {
	if os.Geteuid() == 0 {
		c.User = "nobody"
	}
	return c
}

// Under puts a wrapping command first. In a lab, its words must hold no spaces.
func (c Cmd) Under(wrapper ...string) Cmd {
	if c.flavor != "" {
		c.wrapper = slices.Concat(wrapper, c.wrapper)
	} else {
		c.Args = slices.Concat(wrapper, c.Args)
	}
	return c
}

// Traced puts "mpitrace FLAGS --" first. Without -o, the trace is the Result's Trace.
func (c Cmd) Traced(t T, flags ...string) Cmd {
	t.Helper()
	return c.Under(Mpitrace(t, flags...).Arg("--").Args...)
}

// Run runs the command to its end, whatever its status.
func (c Cmd) Run(t T) *Result {
	t.Helper()
	return c.Start(t).Wait(t)
}

// OK runs a command that must succeed.
func (c Cmd) OK(t T) *Result {
	t.Helper()
	return c.Run(t).WantStatus(t, 0)
}

// words returns what to execute, and the variables that go with it.
func (c Cmd) words(t T) (args, env []string) {
	t.Helper()
	if c.flavor != "" {
		return c.lab.script("mpirun", c.flavor).Arg(c.Args...).Args, []string{
			"LAB_WRAP=" + strings.Join(c.wrapper, " "), "LAB_USER=" + c.User,
			fmt.Sprintf("LAB_TIMEOUT=%.0f", c.Timeout.Seconds()+5),
		}
	}
	args = c.Args
	if c.User != "" {
		NeedRoot(t)
		args = slices.Concat([]string{"setpriv", "--reuid=" + c.User, "--regid=nogroup", "--clear-groups"}, args)
		env = []string{"HOME=" + Dir(t), "USER=" + c.User}
	}
	if c.lab != nil {
		args = c.lab.script("exec", c.host).Arg(args...).Args
	}
	return args, env
}
