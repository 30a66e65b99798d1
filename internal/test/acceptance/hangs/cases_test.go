package hangs

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

var libraries = []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4}

// A testCase is a row of cases.tsv.
type testCase struct {
	file, outcome, call string
	ranks               int
	kinds               []string
	culprits            []int
}

func readCases(t *testing.T) []testCase {
	t.Helper()
	text, err := os.ReadFile(mpitest.Path("testdata/cases/cases.tsv"))
	mpitest.Must(t, err)
	number := func(field string) int {
		n, err := strconv.Atoi(field)
		mpitest.Must(t, err)
		return n
	}
	var cases []testCase
	for _, line := range strings.Split(strings.TrimSpace(string(text)), "\n")[1:] {
		row := strings.Split(line, "\t")
		c := testCase{file: row[0], ranks: number(row[1]), outcome: row[2], kinds: strings.Split(row[3], "|"), call: row[5]}
		for field := range strings.SplitSeq(row[4], ",") {
			if field != "-" {
				c.culprits = append(c.culprits, number(field))
			}
		}
		cases = append(cases, c)
	}
	return cases
}

// phrases has what a verdict must say beyond its kind and culprit.
var phrases = map[string][]string{
	"send_past_eager.c":      {"send_past_eager.c:12", "the largest send", "the one that blocks"},
	"error_path_barrier.c":   {"fail_together (error_path_barrier.c:7)"},
	"barrier_count_drift.c":  {"diverged earlier, at MPI_Barrier at run_batches (barrier_count_drift.c:7)"},
	"bcast_root_silent.c":    {"rank 3 names root 2"},
	"tag_drift.f90":          {"rank 0 sent tag 101; rank 1 waits for tag 100", "tag_drift.f90:18"},
	"any_source_race.c":      {"wildcard MPI_Recv at main (any_source_race.c:14)"},
	"py_exception.py":        {"uncaught exception"},
	"fortran_stop.f90":       {"exited with status 0"},
	"flock_across_barrier.c": {"blocked in flock", "rank 0 holds that lock"},
	"halo_skipped_f08.f90":   {"on its MPI_Irecv", "from rank 2", "halo_skipped_f08.f90:17"},
	"test_poll_livelock.c":   {"MPI_Issend"},
	"thread_probe_steal.c":   {"MPI_Mprobe"},
}

func TestCases(t *testing.T) {
	for _, c := range readCases(t) {
		if slices.Contains([]string{"straggler", "cpu-oversubscribed"}, c.kinds[0]) {
			continue // the tests of slow runs have those
		}
		for _, lib := range libraries {
			if filepath.Ext(c.file) == ".py" && lib != mpitest.OpenMPI4 {
				continue // Debian's mpi4py is linked with Open MPI
			}
			t.Run(c.file+"/"+lib.Name, func(t *testing.T) { c.run(t, lib) })
		}
	}
}

func (c *testCase) run(t *testing.T, lib *mpitest.Library) {
	t.Parallel()
	flags := []string{"--stall-after", "1s"}
	if c.outcome == "hang" {
		flags = []string{"--stall-after", "2s", "--kill-on-stall"} // on a busy machine, MPI_Init can take a second
	}
	result := lib.Mpirun(t, c.ranks, lib.Compile(t, "testdata/cases/"+c.file)).Traced(t, flags...).Run(t)
	t.Log(result)
	report := result.Analyze(t)
	switch c.outcome {
	case "hang":
		result.WantStatus(t, 124)
		result.WantOutput(t, "["+report.WantOutcome(t, "hung").WantFirst(t, c.kinds...).Kind+"]")
	case "exit":
		report.WantOutcome(t, "failed")
	default:
		result.WantStatus(t, 0)
		report.WantOutcome(t, "completed")
	}
	if c.kinds[0] == "none" {
		wantNoAlarm(t, result)
		return
	}
	f := report.WantFirst(t, c.kinds...).WantCulprits(t, c.culprits...).WantText(t, phrases[c.file]...)
	// A launcher may kill the other ranks before they reach the call.
	if f.Severity != "error" || c.outcome == "hang" && f.Call != c.call {
		t.Errorf("want an error in %s, got %v", c.call, f)
	}
}

func wantNoAlarm(t *testing.T, result *mpitest.Result) {
	t.Helper()
	result.Analyze(t).WantHealthy(t, mpitest.UnderLoad()...).WantNone(t, "deadlock", "unmatched-message", "unsafe-send", "rank-outside-mpi", "unexplained-stall")
	for _, alarm := range []string{"HUNG", "[deadlock]", "[unmatched-message]", "[collective-mismatch]", "[rank-exited]"} {
		if strings.Contains(result.Stderr, alarm) {
			t.Errorf("%s was said of a healthy job while it ran: %v", alarm, result)
		}
	}
}
