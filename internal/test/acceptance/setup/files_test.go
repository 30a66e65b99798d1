package setup

import (
	"os"
	"testing"

	"mpitrace/internal/test/mpitest"
)

// The limit is hard, and binds the recorder and the agent too.
func TestAJobUnderALowFileSizeLimitIsRecorded(t *testing.T) {
	t.Parallel()
	job := lib.Mpirun(t, 2, lib.Compile(t, testdata+"footprint.c", "-pthread"))
	free, limited := job.Traced(t).OK(t), job.Traced(t).Under("prlimit", "--fsize=8000000").OK(t)
	wantRecorded(t, limited, 2)
	if got, want := totalCalls(t, limited), totalCalls(t, free); got != want {
		t.Errorf("%d calls were recorded, and %d without the limit\n%s", got, want, limited)
	}
}

func totalCalls(t *testing.T, run *mpitest.Result) (calls uint64) {
	t.Helper()
	for _, function := range run.Analyze(t).Functions {
		calls += function.Calls
	}
	return calls
}

func TestAnyUmaskLeavesATrace(t *testing.T) {
	t.Parallel()
	for _, mask := range []string{"0277", "0777"} {
		dir := mpitest.Dir(t)
		mpitest.Must(t, os.Chmod(dir, 0o777))
		// The library's own shared memory would fail under such a mask.
		run := mpitest.Command("sh", "-c", `umask; exec "$0"`, tricks(t)).With("UCX_TLS=self").In(dir).Traced(t).
			Under("sh", "-c", "umask "+mask+`; exec "$@"`, "sh").Unprivileged().OK(t)
		wantRecorded(t, run.WantOutput(t, mask), 1)
	}
}

func TestTheWarningOfAnUntracedRankNeverKillsIt(t *testing.T) {
	t.Parallel()
	for name, stderr := range map[string]string{
		"a full file":   "truncate -s 8M log; ulimit -f 8192; exec 2>>log",
		"a broken pipe": "exec 2> >(:); wait $!",
	} {
		t.Run(name, func(t *testing.T) {
			mpitest.Command("bash", "-c", stderr+`; ulimit -n 45; exec "$0"`, tricks(t)).Traced(t).OK(t).WantOutput(t, "finished", "no MPI rank")
		})
	}
}
