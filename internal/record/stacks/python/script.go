package python

import (
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

var interpreterName = regexp.MustCompile(`^(platform-)?(python|pypy)[0-9.]*(d|m|t|td|-dbg|-c)?$`)

// runners are modules that run a script or module, each with those of its options that take a value.
var runners = map[string][]string{
	"mpi4py":         mpi4pyOptions,
	"mpi4py.run":     mpi4pyOptions,
	"mpi4py.futures": nil,
	"cProfile":       profileOptions,
	"profile":        profileOptions,
}

var (
	mpi4pyOptions  = []string{"-rc", "--rc", "-p", "-profile", "--profile"}
	profileOptions = []string{"-o", "--outfile", "-s", "--sort"}
)

// Script returns the file or module that a command line has Python run. It is empty for any other
// executable, and for code from -c or standard input, which may hold secrets as arguments may.
func Script(executable string, command []string) string {
	if len(command) == 0 || !interpreterName.MatchString(strings.TrimSuffix(filepath.Base(executable), " (deleted)")) {
		return ""
	}
	return strings.ToValidUTF8(afterOptions(command[1:]), "\ufffd")
}

func afterOptions(args []string) string {
	for len(args) > 0 {
		arg := args[0]
		switch args = args[1:]; {
		case arg == "--" && len(args) > 0:
			return file(args[0])
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			return file(arg)
		case arg == "--check-hash-based-pycs":
			args = args[min(1, len(args)):]
		case !strings.HasPrefix(arg, "--"):
			// Letters may be joined, up to one that takes the rest or the next argument as its value.
			at := strings.IndexAny(arg, "cmWXQ")
			if at < 0 {
				continue
			}
			value := arg[at+1:]
			if value == "" && len(args) > 0 {
				value, args = args[0], args[1:]
			}
			switch arg[at] {
			case 'c':
				return ""
			case 'm':
				return module(strings.TrimSpace(value), args)
			}
		}
	}
	return ""
}

func file(arg string) string {
	if arg == "-" {
		return ""
	}
	return arg
}

func module(name string, args []string) string {
	withValue, runs := runners[name]
	for ; runs && len(args) > 0; args = args[1:] {
		switch arg := args[0]; {
		case arg == "-m" && len(args) > 1:
			return module(args[1], args[2:])
		case arg == "-" || !strings.HasPrefix(arg, "-"):
			return file(arg)
		case strings.HasPrefix(arg, "-c"):
			return ""
		case slices.Contains(withValue, arg) && len(args) > 1:
			args = args[1:]
		}
	}
	return name
}
