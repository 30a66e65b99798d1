package launch

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"mpitrace/shim/config"
)

// environment is a list of NAME=value.
type environment []string

func (e environment) get(name string) string {
	for _, entry := range e {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func (e environment) with(name, value string) environment {
	return append(e.without(name), name+"="+value)
}

func (e environment) without(name string) environment {
	return slices.DeleteFunc(slices.Clone(e), func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
}

// An injection is what makes a process record: the preloaded library and its settings.
type injection struct {
	preload   string // a path with no space or colon
	recording config.Recording
}

// AddressSanitizer aborts a program unless its runtime is the first library, or it is told not to look.
const asanOption = "verify_asan_link_order=0"

// local returns the environment for a rank, or for a launcher that forwards all of it.
func (in injection) local(env environment) environment {
	return env.
		with("LD_PRELOAD", in.before(env.get("LD_PRELOAD"))).
		with("ASAN_OPTIONS", strings.TrimSuffix(asanOption+":"+env.get("ASAN_OPTIONS"), ":")).
		with(config.Variable, in.recording.Encode())
}

// before puts our library first in a value of LD_PRELOAD, in place of any other copy of it.
func (in injection) before(preload string) string {
	libraries := strings.FieldsFunc(preload, func(r rune) bool { return r == ':' || r == ' ' })
	libraries = slices.DeleteFunc(libraries, func(path string) bool { return filepath.Base(path) == preloadName })
	return strings.Join(slices.Insert(libraries, 0, in.preload), ":")
}

var execPrefixVariables = []string{"OMPI_MCA_orte_fork_agent", "PRTE_MCA_odls_base_exec_agent"}

// remote returns the environment for any launcher, or for a script that calls some.
func (in injection) remote(env environment) environment {
	env = in.local(env)
	if exists(bash) { // without it Open MPI would start nothing, and report success
		for _, name := range execPrefixVariables {
			env = env.with(name, in.execPrefix(env.get(name)))
		}
	}
	if list := env.get("SLURM_EXPORT_ENV"); list != "" { // from "sbatch --export"
		env = env.with("SLURM_EXPORT_ENV", in.slurmExports(list))
	}
	return env
}

// slurmExports adds our variables to those that srun forwards.
func (in injection) slurmExports(list string) string {
	entries := slices.DeleteFunc(strings.Split(list, ","), func(entry string) bool { return strings.EqualFold(entry, "NONE") })
	forwardsAll := slices.ContainsFunc(entries, func(entry string) bool { return strings.EqualFold(entry, "ALL") })
	preloads := forwardsAll
	for i, entry := range entries {
		if value, ok := strings.CutPrefix(entry, "LD_PRELOAD="); ok {
			entries[i] = "LD_PRELOAD=" + in.before(value)
		}
		preloads = preloads || strings.HasPrefix(entry, "LD_PRELOAD")
	}
	if !preloads {
		entries = append(entries, "LD_PRELOAD="+in.preload)
	}
	if !forwardsAll {
		entries = append(entries, config.Variable)
	}
	return strings.Join(entries, ",")
}

// arguments returns the launcher's command line, amended where it would displace our variables.
func (in injection) arguments(argv []string) []string {
	out := slices.Clone(argv)
	assigning := false // among the NAME=value words of env, -genv or -env
	for i := 1; i < len(argv); i++ {
		previous, word := filepath.Base(argv[i-1]), argv[i]
		assigning = slices.Contains([]string{"env", "-genv", "-env"}, previous) || assigning && strings.Contains(argv[i-1], "=")
		preload, setsPreload := strings.CutPrefix(word, "LD_PRELOAD=")
		exports, setsExports := strings.CutPrefix(word, "--export=")
		switch {
		case setsPreload && assigning:
			out[i] = "LD_PRELOAD=" + in.before(preload)
		case previous == "LD_PRELOAD" && i > 1 && (argv[i-2] == "-genv" || argv[i-2] == "-env"):
			out[i] = in.before(word)
		case setsExports && filepath.Base(argv[0]) == "srun" && areOptions(argv[1:i]):
			out[i] = "--export=" + in.slurmExports(exports)
		case (previous == "orte_fork_agent" || previous == "odls_base_exec_agent") && exists(bash):
			out[i] = in.execPrefix(word)
		}
	}
	return out
}

// areOptions reports whether words surely come before the program, whose arguments are not ours to
// touch: each is an option, or a number that an option takes.
func areOptions(words []string) bool {
	return !slices.ContainsFunc(words, func(word string) bool {
		return !strings.HasPrefix(word, "-") && strings.Trim(word, "0123456789:-") != ""
	})
}

// startScript runs in place of each Open MPI rank, and then becomes it. It keeps an LD_PRELOAD that
// "mpirun -x" or a login shell has set, less a site's copy of our library, and like Open MPI it looks
// for the program under --path and in the working directory.
const startScript = `export %[1]s=%[2]s
if [ ! -r %[3]s ]; then echo "mpitrace: warning: a rank runs untraced: $HOSTNAME has no" %[3]s >&2
elif [[ $LD_PRELOAD != %[3]s* ]]; then
[[ ! $LD_PRELOAD =~ [^:\ ]*/%[5]s[:\ ]? ]] || LD_PRELOAD=${LD_PRELOAD/"$BASH_REMATCH"}
export LD_PRELOAD=%[3]s${LD_PRELOAD:+:$LD_PRELOAD} ASAN_OPTIONS=%[4]s${ASAN_OPTIONS:+:$ASAN_OPTIONS}
fi
[[ $1 != */* ]] || exec -- "$@"
exec -a "$1" -- "$(PATH=${OMPI_exec_path:+$OMPI_exec_path:}$PATH:. type -P -- "$1" || echo "$1")" "${@:2}"`

const (
	bash        = "/bin/bash"
	prefixShell = bash + " --norc -O expand_aliases -pc "
)

// execPrefix returns the command through which Open MPI starts ranks, ending in the user's own.
// Open MPI forwards no variable of ours to other hosts, and its list of variables to forward can't
// be used beside -x. The prefix must run on every host, so it needs no file of ours.
//
// Open MPI splits the prefix at spaces, and sends it to other hosts in double quotes through login
// shells. So the script travels as octal escapes, which printf puts into an alias: the one way to
// run text without "$" or a subprocess.
func (in injection) execPrefix(theirs string) string {
	quoted := "'" + strings.ReplaceAll(in.preload, "'", `'\''`) + "'"
	script := fmt.Sprintf(startScript, config.Variable, in.recording.Encode(), quoted, asanOption, preloadName)
	code := "printf\t-v\t'BASH_ALIASES[start]'\t'" + octalEscaped(script) + "';eval\tstart"
	return strings.TrimSpace(prefixShell + code + " mpitrace " + withoutOurPrefix(theirs))
}

// withoutOurPrefix leaves the user's own part of an exec prefix that a recording has set.
func withoutOurPrefix(prefix string) string {
	if strings.HasPrefix(prefix, prefixShell) {
		_, prefix, _ = strings.Cut(prefix, " mpitrace")
	}
	return strings.TrimSpace(prefix)
}

func octalEscaped(text string) string {
	var b strings.Builder
	for _, c := range []byte(text) {
		if c <= ' ' || c > '~' || strings.IndexByte("!\"$%'\\`", c) >= 0 {
			fmt.Fprintf(&b, `\%03o`, c)
		} else {
			b.WriteByte(c)
		}
	}
	return b.String()
}
