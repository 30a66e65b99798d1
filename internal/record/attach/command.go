package attach

import (
	"os"
	"slices"
	"strings"

	"mpitrace/trace"
)

// Command is a launcher's command line, as it reads in this process's working directory.
type Command struct{ launcher *process }

// ParseCommand returns false if argv is not that of a launcher.
func ParseCommand(argv, environ []string) (Command, bool) {
	if len(argv) == 0 || !named(argv[0], launcherNames) {
		return Command{}, false
	}
	return Command{&process{pid: os.Getpid(), name: argv[0], args: argv, environ: environ, asTyped: true}}, true
}

// Hosts returns the hosts that it was given, each once.
func (c Command) Hosts() []string {
	if named(c.launcher.name, []string{"srun"}) {
		return nil // its options mean other things
	}
	return slices.Compact(slices.Sorted(slices.Values(givenHosts(c.launcher))))
}

// OtherHosts returns those of them that are not this one, and whether their names have addresses.
func (c Command) OtherHosts() []trace.UnjoinedHost { return unconnected(otherHosts(c.Hosts()), nil) }

// Program returns the name of the first program that it starts, and the path of that on this host,
// which is empty if there is none. The name is empty if the command line leaves a doubt.
func (c Command) Program() (name, path string) {
	p := c.launcher
	options, name := launcherArgs(p)
	own := &process{args: options}
	if name == "" || own.options("wdir", "wd", "path", "D", "chdir", "prefix", "app", "configfile", "multi-prog") != nil {
		return "", ""
	}
	// An option that was thought to take a value may have swallowed the program.
	for i := 1; i < len(options); i++ {
		if !takesProgram(options[i-1]) && options[i-1] != "--map-by" && !strings.HasPrefix(options[i], "-") && p.executable(options[i]) != "" {
			return "", ""
		}
	}
	return name, p.executable(name)
}
