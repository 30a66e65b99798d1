package matrix

import (
	"slices"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

const programs = "testdata/programs/"

var (
	// oneOfEachABI suffices where the libraries of a family cannot differ.
	oneOfEachABI = []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4, mpitest.StandardABI}
	withMPI4     = []*mpitest.Library{mpitest.MPICH4, mpitest.MPICH5, mpitest.StandardABI, mpitest.MVAPICH}
)

func allBut(lib *mpitest.Library) []*mpitest.Library {
	return slices.DeleteFunc(slices.Clone(mpitest.Libraries), func(l *mpitest.Library) bool { return l == lib })
}

// family is a program whose comments say what its trace must hold.
type family struct {
	source    string
	ranks     int
	libraries []*mpitest.Library
}

var families = []family{
	{"point_to_point.c", 2, mpitest.Libraries},
	{"collectives.c", 3, mpitest.Libraries},
	{"communicators.c", 3, allBut(mpitest.MVAPICH)}, // which hangs by itself in MPI_Dist_graph_create
	{"one_sided.c", 2, mpitest.Libraries},
	{"bytes_moved.c", 3, oneOfEachABI},
	{"files.c", 2, mpitest.Libraries},
	{"datatypes.c", 1, mpitest.Libraries},
	{"threads.c", 1, oneOfEachABI},
	{"crowds.c", 1, oneOfEachABI},
	{"partitioned.c", 2, withMPI4},
	{"sessions.c", 2, append(withMPI4, mpitest.OpenMPI5)},
}

// forms returns the flags that choose the newer forms of calls. Half of the libraries that have
// large counts use them, so that both widths run on both ABIs.
func forms(lib *mpitest.Library) []string {
	switch lib {
	case mpitest.OpenMPI4:
		return nil
	case mpitest.MPICH5, mpitest.StandardABI, mpitest.IntelMPI:
		return []string{"-DPERSISTENT", "-DLARGE_COUNTS"}
	}
	return []string{"-DPERSISTENT"}
}

func onEach(t *testing.T, libraries []*mpitest.Library, test func(*testing.T, *mpitest.Library)) {
	for _, lib := range libraries {
		t.Run(lib.Name, func(t *testing.T) { test(t, lib) })
	}
}

func TestEveryFamilyOfCalls(t *testing.T) {
	t.Parallel()
	for _, f := range families {
		t.Run(f.source, func(t *testing.T) {
			onEach(t, f.libraries, func(t *testing.T, lib *mpitest.Library) {
				run := lib.Mpirun(t, f.ranks, lib.Compile(t, programs+f.source, forms(lib)...)).Traced(t).OK(t)
				checkTrace(t, run.Trace(), programs+f.source)
				run.Analyze(t).WantHealthy(t, mpitest.UnderLoad()...)
			})
		})
	}
}

func TestASpawnedJobIsAJobOfItsOwn(t *testing.T) {
	t.Parallel()
	onEach(t, []*mpitest.Library{mpitest.OpenMPI4, mpitest.OpenMPI5, mpitest.MPICH5}, func(t *testing.T, lib *mpitest.Library) {
		run := lib.Mpirun(t, 1, lib.Compile(t, programs+"spawn.c")).Traced(t).OK(t)
		checkTrace(t, run.Trace(), programs+"spawn.c")
		run.Analyze(t).WantHealthy(t, mpitest.UnderLoad()...)
		if jobs := openJobs(t, run.Trace()); len(jobs) != 2 || jobs[1].Rank(0) == nil || jobs[1].Rank(1) == nil {
			t.Errorf("want a second job of two ranks after %v", run)
		}
	})
}

func TestJobsOfOneNameStayApart(t *testing.T) {
	t.Parallel()
	lib := mpitest.MPICH4
	thrice := lib.Mpirun(t, 2, lib.Compile(t, programs+"ring.c")).Under("sh", "-c", `"$@" && "$@" && "$@"`, "sh")
	run := thrice.With("MPIEXEC_PORT_RANGE=21700:21799").Traced(t).OK(t) // so Hydra takes the same port each time
	if jobs := openJobs(t, run.Trace()); len(jobs) != 3 {
		t.Errorf("got %d jobs, want 3, after %v", len(jobs), run)
	}
}

func TestRejectedCallsReturnWhatTheyDoUntraced(t *testing.T) {
	t.Parallel()
	onEach(t, mpitest.Libraries, func(t *testing.T, lib *mpitest.Library) {
		run := wantUnchanged(t, lib.Mpirun(t, 1, lib.Compile(t, programs+"rejected.c")))
		checkTrace(t, run.Trace(), programs+"rejected.c")
	})
}

func TestHowRanksEnd(t *testing.T) {
	t.Parallel()
	ends := map[string]trace.End{
		"return":   {Kind: trace.Exited, Status: 5},
		"exit":     {Kind: trace.Exited, Status: 3},
		"abort":    {Kind: trace.Aborted, Status: 17},
		"_exit":    {Kind: trace.Exited, Status: 4, Abrupt: true},
		"segfault": {Kind: trace.Signaled, Signal: "SIGSEGV"},
		"kill":     {Kind: trace.Signaled, Signal: "SIGKILL"},
	}
	// The others leave no word in the rank, and the launcher may reap it before the agent looks.
	alwaysSeen := []string{"return", "exit", "abort", "segfault"}
	for how, want := range ends {
		t.Run(how, func(t *testing.T) {
			lib := mpitest.MPICH4
			run := lib.Mpirun(t, 2, lib.Compile(t, programs+"ends.c"), how).Traced(t).Run(t)
			rank := openJobs(t, run.Trace())[0].Rank(1)
			if rank == nil || rank.End == nil || rank.End.At < rank.Start || run.Status == 0 {
				t.Fatalf("rank 1 is %+v after %v", rank, run)
			}
			want.At, want.Task, want.Fault = rank.End.At, rank.End.Task, rank.End.Fault
			if *rank.End != want && (rank.End.Kind != trace.Vanished || slices.Contains(alwaysSeen, how)) {
				t.Errorf("got %+v, want %+v", *rank.End, want)
			}
		})
	}
}
