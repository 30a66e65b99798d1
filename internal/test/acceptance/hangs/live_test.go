package hangs

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
)

func start(t *testing.T, file string, ranks int, flags ...string) *mpitest.Process {
	t.Helper()
	lib := mpitest.OpenMPI4
	return lib.Mpirun(t, ranks, lib.Compile(t, "testdata/cases/"+file)).Traced(t, flags...).Start(t)
}

// The verdict says how long the job had been quiet, by the clock of the host that watched it.
func TestVerdictWaitsForTheThreshold(t *testing.T) {
	t.Parallel()
	const threshold = 3 * time.Second
	result := start(t, "send_past_eager.c", 2, "--stall-after", threshold.String(), "--kill-on-stall").Wait(t).WantStatus(t, 124)
	found := regexp.MustCompile(`no progress for (\S+)`).FindStringSubmatch(result.Stderr)
	if found == nil {
		t.Fatalf("no verdict from %v", result)
	}
	if quiet, err := time.ParseDuration(found[1]); err != nil || quiet < threshold {
		t.Errorf("the verdict came after %s, with a threshold of %v", found[1], threshold)
	}
}

func TestRunningJob(t *testing.T) {
	t.Parallel()
	job := start(t, "flock_across_barrier.c", 2, "--stall-after", "1s")
	job.WaitFor(t, "Cause:")
	mpitest.Eventually(t, 20*time.Second, "the source line of the blocked rank", func() bool {
		return strings.Contains(job.Analyze(t).WantOutcome(t, "hung").WantFirst(t, "rank-outside-mpi").Text(), "flock_across_barrier.c:19")
	})

	snapshot := mpitest.Mpitrace(t, "top", job.Trace()).OK(t).WantOutput(t, "HUNG", "in MPI_Barrier", "flock_across_barrier.c:21", "calls/s")
	if strings.Contains(snapshot.Stdout, "\x1b") {
		t.Errorf("escape sequences off a terminal: %q", snapshot.Stdout)
	}

	// script gives top a terminal, and types the q.
	top := strings.Join(mpitest.Mpitrace(t, "top", job.Trace()).Args, " ")
	onTerminal := mpitest.Command(mpitest.NeedProgram(t, "script"), "-qec", top, "/dev/null").With("TERM=xterm")
	onTerminal.Stdin = "q"
	onTerminal.With("NO_COLOR=").OK(t).WantOutput(t, "\x1b[?1049h", "q quits", "\x1b[1;31mHUNG", "\x1b[?1049l")
	if plain := onTerminal.With("NO_COLOR=1").OK(t); strings.Contains(plain.Stdout, "\x1b[1;31m") {
		t.Errorf("colour despite NO_COLOR: %q", plain.Stdout)
	}

	// A merged copy never changes, so there is nothing to watch.
	merged := t.TempDir() + "/merged.trace"
	mpitest.Mpitrace(t, "merge", "-o", merged, job.Trace()+".parts").OK(t)
	onTerminal = mpitest.Command("script", "-qec", strings.Join(mpitest.Mpitrace(t, "top", merged).Args, " "), "/dev/null")
	onTerminal.Stdin = "q"
	if once := onTerminal.OK(t).WantOutput(t, "HUNG"); strings.Contains(once.Stdout, "q quits") {
		t.Errorf("top watches a merged copy: %q", once.Stdout)
	}
}

// Real programs use MPI in ways that no story thinks of. All of them finish, so any finding about
// a hang or a misuse would be a false alarm.
func TestRealPrograms(t *testing.T) {
	for name, command := range map[string]func() mpitest.Cmd{
		"lammps": func() mpitest.Cmd { return mpitest.LAMMPS(t, 2, 100) },
		"hpcc":   func() mpitest.Cmd { return mpitest.HPCC(t, 2, 200) },
		"imb": func() mpitest.Cmd {
			return mpitest.IntelMPI.Mpirun(t, 2, mpitest.NeedProgram(t, mpitest.Tool("impi", "bin/IMB-MPI1")), "-msglog", "2:4", "-iter", "3")
		},
	} {
		job := command().Within(3 * time.Minute)
		t.Run(name, func(t *testing.T) { wantNoAlarm(t, job.Traced(t, "--stall-after", "1s").OK(t)) })
	}
}
