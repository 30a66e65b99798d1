package record

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

func TestOtherProgramsAreUntouched(t *testing.T) {
	t.Parallel()
	mpitest.Command("bash", "-c", "grep Threads: /proc/$$/status; true").Traced(t).OK(t).WantOutput(t, "Threads:\t1\n")
	unshare := mpitest.Command("unshare", "-U", "true")
	mpitest.Need(t, unshare.Run(t).Status == 0, "this machine has no user namespaces")
	unshare.Traced(t).OK(t)
}

func TestLauncherInheritsWhatItWouldHave(t *testing.T) {
	t.Parallel()
	caller := script(t, `ulimit -Sn 321; umask 027; exec 7</dev/null; trap '' HUP QUIT PIPE USR1 CHLD; exec env --block-signal=USR2,TERM "$@"`)
	for _, probe := range [][]string{
		{"grep", "-E", "^(SigIgn|SigBlk|Umask)", "/proc/self/status"},
		{"cat", "/proc/self/limits", "-"},
		{"ls", "/proc/self/fd"},
	} {
		job := mpitest.Cmd{Args: probe, Stdin: "from stdin\n"}
		want := job.Under(caller).OK(t).Stdout
		for _, traced := range []mpitest.Cmd{job.Traced(t), job.Under(mpitest.Mpitrace(t, "exec", "--").Args...)} {
			if got := traced.Under(caller).OK(t).Stdout; got != want {
				t.Errorf("%v prints\n%s\nand untraced\n%s", traced.Args, got, want)
			}
		}
	}
}

func TestLauncherKeepsTheTerminal(t *testing.T) {
	t.Parallel()
	inner := script(t, `[[ -t 0 && -t 1 ]] && read -r line </dev/tty && echo "read $line"`)
	line := strings.Join(mpitest.Command(inner).Traced(t).Args, " ")
	job := mpitest.Command(mpitest.NeedProgram(t, "script"), "-qec", line, "/dev/null")
	job.Stdin = "typed\n"
	job.OK(t).WantOutput(t, "read typed")
}

func TestExitStatus(t *testing.T) {
	t.Parallel()
	dir := mpitest.Dir(t)
	mpitest.Must(t, os.WriteFile(filepath.Join(dir, "bare"), []byte("exit 9\n"), 0o755))
	mpitest.Must(t, os.WriteFile(filepath.Join(dir, "text"), nil, 0o644))
	for want, argv := range map[int][]string{
		42: {"sh", "-c", "exit 42"}, 9: {"./bare"}, 126: {"./text"}, 127: {"no-such-launcher"}, 139: {"sh", "-c", "ulimit -c 0; kill -SEGV $$"},
	} {
		mpitest.Command(argv...).In(dir).Traced(t).Run(t).WantStatus(t, want)
	}
	wantFiles(t, dir, "bare", "text")
	// A shell reports the death of its child by a signal, and not an exit with the same status.
	mpitest.Command("sh", "-c", "kill -USR1 $$").Traced(t).Under(script(t, `"$@"; true`)).OK(t).WantOutput(t, "User defined signal 1")
}

func TestBadSettingsStopTheJobFromStarting(t *testing.T) {
	t.Parallel()
	job := mpitest.Command("touch", "ran")
	for want, cmd := range map[string]mpitest.Cmd{
		"such as 90s":          job.Traced(t, "--stall-after", "soon"),
		"MPITRACE_MAX_SIZE":    job.Traced(t).With("MPITRACE_MAX_SIZE=lots"),
		"auto, on or off":      job.Traced(t, "--bpf", "maybe"),
		"--bpf on":             job.Traced(t, "--bpf", "on").Unprivileged(),
		"put -- before":        mpitest.Mpitrace(t, job.Args...),
		"unknown flag: --kill": job.Traced(t, "--kill"),
	} {
		wantFiles(t, cmd.Run(t).WantStatus(t, 2).WantOutput(t, want).Dir)
	}
}

// wrappers returns the two ways to put mpitrace before a command.
func wrappers(t *testing.T) [][]string {
	return [][]string{mpitest.Mpitrace(t, "--").Args, mpitest.Mpitrace(t, "exec", "--").Args}
}

func TestClosedStreamsStayClosed(t *testing.T) {
	t.Parallel()
	// The status has a bit for each stream that is open.
	probe := mpitest.Command("sh", "-c", `s=8; for n in 0 1 2; do [ -e /proc/$$/fd/$n ] && s=$((s + (1 << n))); done; exit $s`)
	for closing, want := range map[string]int{"<&-": 14, ">&-": 13, "2>&-": 11, "<&- >&- 2>&-": 8, "2> >(:); ": 15} {
		caller := script(t, "exec "+closing+"\nwait; exec \"$@\"")
		for _, wrapper := range wrappers(t) {
			probe.Under(wrapper...).Under(caller).Run(t).WantStatus(t, want)
			probe.Under(wrapper...).Under("prlimit", "--nofile=16").Under(caller).Run(t).WantStatus(t, want)
		}
	}
}

func TestLauncherThatCannotRunLeavesTheEarlierTrace(t *testing.T) {
	t.Parallel()
	lib := mpitest.MPICH4
	dir := lib.Mpirun(t, 1, lib.Compile(t, rounds), "10").Traced(t).Run(t).Dir
	mpitest.Must(t, os.WriteFile(filepath.Join(dir, "orphan"), []byte("#!/no/such/shell\n"), 0o755))
	for launcher, status := range map[string]int{"no-such-launcher": 127, "./orphan": 127, "/": 126} {
		run := mpitest.Command(launcher).In(dir).Traced(t).Run(t).WantStatus(t, status).WantOutput(t, "cannot run")
		if strings.Contains(run.Stderr, "earlier") {
			t.Errorf("it claims to have moved the trace: %v", run)
		}
		wantFiles(t, dir, "orphan", "run.trace")
	}
}
