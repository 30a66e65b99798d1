package attach

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
)

var (
	// valuedOptions are the launchers' usual options whose value may look like a program.
	valuedOptions = slices.Concat(hostOptions, strings.Fields(`n np c N ppn x hostfile machinefile default-hostfile f machine rankfile rf
		map-by rank-by bind-to wdir wd path prefix tmpdir tune iface rmk
		p partition J job-name A account qos t time w nodelist nodefile F exclude C constraint m distribution mpi
		D chdir i input export cpu-bind gres reservation prolog epilog task-prolog task-epilog`))
	// outputOptions would have the launcher overwrite a job's files.
	outputOptions = strings.Fields(`o e output error output-filename outfile errfile outfile-pattern errfile-pattern xml-file report-pid report-uri`)
	// programFiles are the options that name programs in a file.
	programFiles = []string{"app", "configfile", "multi-prog"}
)

// Substitute returns the command line with another program in place of each of its own, or at its
// end if it has none, and without the options that write files. It also returns the first program
// that it replaced.
func (c Command) Substitute(program []string) (argv []string, replaced string, _ error) {
	words := c.launcher.args[1:]
	argv = slices.Clone(c.launcher.args[:1])
	for {
		options, rest, err := c.cutOptions(words)
		if err != nil {
			return nil, "", err
		}
		argv = slices.Concat(argv, options, program)
		if len(rest) > 0 && rest[0] != ":" {
			replaced = cmp.Or(replaced, rest[0])
		}
		next := slices.Index(rest, ":")
		if next < 0 {
			return argv, replaced, nil
		}
		argv, words = append(argv, ":"), rest[next+1:]
	}
}

// cutOptions returns the words before the program, less outputOptions, and those from it on.
func (c Command) cutOptions(words []string) (options, rest []string, _ error) {
	for len(words) > 0 && strings.HasPrefix(words[0], "-") {
		word := words[0]
		if word == "--" {
			return append(options, word), words[1:], nil
		}
		name, _, joined := strings.Cut(strings.TrimLeft(word, "-"), "=")
		if c.Queues() && word != "-" && !strings.HasPrefix(word, "--") { // as in -N4 and -ojob.log
			name, joined = word[1:2], len(word) > 2
		}
		if slices.Contains(programFiles, name) {
			return nil, nil, fmt.Errorf("%s names its programs in a file, where they can't be replaced: give the hosts on the line itself", word)
		}
		values := 0
		if !joined {
			var err error
			if values, err = c.countValues(name, words[1:]); err != nil {
				return nil, nil, fmt.Errorf("the launcher's option %s %w", word, err)
			}
		}
		if !slices.Contains(outputOptions, name) {
			options = append(options, words[:1+values]...)
		}
		words = words[1+values:]
	}
	return options, words, nil
}

// countValues returns how many of the words after an option belong to it. A wrong guess could run the
// user's program, or hand ours to the option, so it makes none about a path.
func (c Command) countValues(option string, after []string) (int, error) {
	values, setsVariable := 1, option == "env" || option == "genv"
	switch {
	case slices.Contains(plainFlags, option):
		return 0, nil
	case strings.HasSuffix(option, "mca"), setsVariable && len(after) > 0 && !strings.Contains(after[0], "="):
		values = 2
	case setsVariable, slices.Contains(valuedOptions, option), slices.Contains(outputOptions, option), option == strings.ToLower(option) && takesProgram(option):
	case len(after) == 0 || strings.HasPrefix(after[0], "-") || after[0] == ":" || c.launcher.executable(after[0]) != "":
		return 0, nil
	case strings.Contains(after[0], "/"):
		return 0, fmt.Errorf("is followed by %s, which may be its value or a missing program: leave out the option or the program", after[0])
	}
	if values > len(after) {
		return 0, errors.New("lacks its value")
	}
	return values, nil
}

// Queues reports whether the launcher is srun, which may wait in a queue, and has no remote shell.
func (c Command) Queues() bool { return named(c.launcher.name, []string{"srun"}) }

// AllHosts is Hosts, or for a line that names none, those of the Slurm job around it.
func (c Command) AllHosts(ctx context.Context) []string {
	hosts, list := c.Hosts(), c.launcher.variable("SLURM_JOB_NODELIST")
	if c.Queues() {
		options, _, _ := c.cutOptions(c.launcher.args[1:])
		own := &process{args: slices.Concat(c.launcher.args[:1], options)}
		if given := cmp.Or(own.options("w", "nodelist")...); given != "" {
			list = given
		} else if own.options("N", "nodes", "n", "ntasks", "x", "exclude") != nil {
			return nil // it may have been meant to leave some out
		}
	}
	if len(hosts) == 0 && list != "" {
		names, _ := askSlurm(ctx, nil, "scontrol", "show", "hostnames", list) // they then stay unknown
		hosts = strings.Fields(names)
	}
	return hosts
}

// RunOn runs a command on a host, through the launcher's remote shell unless it is this one.
func (c Command) RunOn(ctx context.Context, host string, command []string) error {
	i := invocation{args: command, environ: os.Environ()}
	if len(otherHosts([]string{host})) > 0 {
		i = overRemoteShell(c.launcher, remoteShell(c.launcher))(host, command)
	}
	_, err := run(ctx, i)
	return err
}
