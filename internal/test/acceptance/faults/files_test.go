package faults

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
)

// script runs lines of shell, in which "$@" is a job of 100 rounds.
func script(t *testing.T, lines string) mpitest.Cmd {
	return lib.Mpirun(t, 2, lib.Compile(t, rounds), "100").Under("bash", "-ec", lines, "bash")
}

func wantContent(t *testing.T, dir, name, want string) {
	t.Helper()
	if got, err := os.ReadFile(filepath.Join(dir, name)); string(got) != want {
		t.Errorf("%s holds %.40q (%v), want %q", name, got, err, want)
	}
}

func wantJobs(t *testing.T, dir, trace string, want int) {
	t.Helper()
	dump := mpitest.Mpitrace(t, "dump", "--json", trace).In(dir).OK(t).Stdout
	if got := strings.Count(dump, `"record":"job"`); got != want {
		t.Errorf("%s has %d jobs, want %d", trace, got, want)
	}
}

func TestFileThatTheJobWritesUnderOurNameStays(t *testing.T) {
	t.Parallel()
	rank := []string{"sh", "-c", `echo mine >run.trace; exec "$@"`, "sh", lib.Compile(t, rounds), "100"}
	run := lib.Mpirun(t, 2, rank...).Traced(t).OK(t).WantOutput(t, "so this trace goes to run.1.trace")
	wantContent(t, run.Dir, "run.trace", "mine\n")
	wantJobs(t, run.Dir, ".", 1)

	mpitest.Mpitrace(t, "merge", "-o", "run.trace", "run.1.trace").In(run.Dir).OK(t).WantOutput(t, "so this trace goes to run.2.trace")
	wantContent(t, run.Dir, "run.trace", "mine\n")

	run = lib.Mpirun(t, 2, mpitest.Mpitrace(t, "exec", "--").Args...).Arg(rank...).OK(t).WantOutput(t, "so this trace goes to run.1.trace")
	wantContent(t, run.Dir, "run.trace", "mine\n")
	wantJobs(t, run.Dir, ".", 1)
}

func TestFileThatAStalledJobWroteUnderOurNameStays(t *testing.T) {
	t.Parallel()
	ranks := mpitest.Mpitrace(t, "exec", "--stall-after", "1s", "--kill-on-stall", "--", "sh", "-c", `echo mine >run.trace; exec "$@"`, "sh")
	run := lib.Mpirun(t, 2, ranks.Args...).Arg(lib.Compile(t, "testdata/cases/send_past_eager.c")).Run(t)
	wantContent(t, run.Dir, "run.trace", "mine\n")
	mpitest.Analyze(t, run.Dir).WantFirst(t, "deadlock")
}

func TestScriptMovesTheFolderOfTheTrace(t *testing.T) {
	t.Parallel()
	t.Run("between jobs", func(t *testing.T) {
		run := script(t, `"$@"; mv out first; sleep 0.5; mkdir out; "$@"`).Traced(t, "-o", "out/run.trace").OK(t)
		wantJobs(t, run.Dir, "out/run.trace", 2)
		wantJobs(t, run.Dir, "first/run.trace", 1)
	})
	t.Run("at the end", func(t *testing.T) {
		run := script(t, `"$@"; mv out done`).Traced(t, "-o", "out/run.trace").OK(t)
		wantJobs(t, run.Dir, "done", 1)
		if left, _ := filepath.Glob(filepath.Join(run.Dir, "*", "*")); len(left) != 1 || os.Mkdir(filepath.Join(run.Dir, "out"), 0o700) != nil {
			t.Errorf("left behind: %v", left)
		}
	})
}

func TestPartsDeletedDuringTheJob(t *testing.T) {
	t.Parallel()
	p := start(t, job(t).Traced(t), "run.trace")
	gone := filepath.Join(p.Dir, "run.trace.parts")
	mpitest.Eventually(t, 30*time.Second, "the parts to go", func() bool { return os.RemoveAll(gone) == nil })
	mpitest.Eventually(t, 30*time.Second, "new history", func() bool {
		segments, _ := filepath.Glob(filepath.Join(gone, "*", "history-*"))
		return segments != nil
	})
	stop(t, p.Dir)
	run := wantUnharmed(t, p.Wait(t)).WantOutput(t, "deleted during the run")
	wantEveryRound(t, run.Analyze(t), run.Stdout)
}

func TestPartsDeletedBetweenJobs(t *testing.T) {
	t.Parallel()
	// The first job's agent may write once more while rm is at work.
	run := script(t, `"$@"; until rm -rf run.trace.parts/*; do :; done; "$@"`).Traced(t).OK(t).WantOutput(t, "deleted during the run")
	wantJobs(t, run.Dir, "run.trace", 1)
}

func TestScriptTakesTheRoomOfAJobThatHasEnded(t *testing.T) {
	t.Parallel()
	cmd := script(t, `"$@"; compgen -G 'disk/*/*/history-*'; head -c 3M /dev/zero >disk/results
		while compgen -G 'disk/*/*/history-*' >/dev/null; do sleep 0.1; done`).Traced(t, "-o", "disk/run.trace", "--keep-free", "2m")
	run := withMount(t, cmd, `mkdir disk; mount -t tmpfs -o size=4m disk disk; "$@" && cp -r disk/run.trace* .`).OK(t)
	wantEveryRound(t, run.WantOutput(t, "history was deleted").Analyze(t), run.Stdout)
}

func TestResultsFitOnANearlyFullDisk(t *testing.T) {
	t.Parallel()
	cmd := script(t, `"$@"; head -c 1000k /dev/zero >disk/results`).Traced(t, "-o", "disk/run.trace")
	run := withMount(t, cmd, `mkdir disk; mount -t tmpfs -o size=1100k disk disk; "$@" && cp -r disk/run.trace* .`).OK(t)
	wantEveryRound(t, run.WantOutput(t, "--keep-free").Analyze(t), run.Stdout)
}

func TestReadersTakeStdinAndLeaveAUsersFiles(t *testing.T) {
	t.Parallel()
	dir := script(t, `"$@"`).Traced(t).OK(t).Dir
	shell := func(lines string) *mpitest.Result {
		return mpitest.Command("bash", "-ec", lines).With("PATH=" + mpitest.Prefix(t) + "/bin:" + os.Getenv("PATH")).In(dir).Run(t)
	}
	shell(`diff <(mpitrace analyze --json run.trace) <(cat run.trace | mpitrace analyze --json -)
		diff <(mpitrace dump run.trace) <(mpitrace dump <(cat run.trace))
		mpitrace compare run.trace - <run.trace`).WantStatus(t, 0)
	shell(`yes | mpitrace analyze -`).WantStatus(t, 2).WantOutput(t, "stdin", "not a trace")

	shell(`echo mine >run.html; mpitrace export -f html - <run.trace`).WantStatus(t, 0).WantOutput(t, "wrote run.1.html")
	shell(`echo edited >run.1.html; mpitrace export -f html .`).WantStatus(t, 0).WantOutput(t, "wrote run.2.html")
	wantContent(t, dir, "run.html", "mine\n")
	wantContent(t, dir, "run.1.html", "edited\n")
}
