package matrix

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

// wantUnchanged runs a job untraced and traced, and returns the traced run.
func wantUnchanged(t *testing.T, job mpitest.Cmd) *mpitest.Result {
	t.Helper()
	return wantSameResults(t, job, func(run *mpitest.Result) []string { return strings.Split(run.Stdout, "\n") })
}

func wantSameResults(t *testing.T, job mpitest.Cmd, results func(*mpitest.Result) []string) *mpitest.Result {
	t.Helper()
	want := results(job.OK(t))
	traced := job.Traced(t).OK(t)
	if got := results(traced); len(want) < 2 || !slices.Equal(got, want) {
		t.Errorf("traced:\n%s\nuntraced:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}
	return traced
}

func TestARankKeepsItsSignalsLimitsAndChildren(t *testing.T) {
	t.Parallel()
	onEach(t, oneOfEachABI[:2], func(t *testing.T, lib *mpitest.Library) {
		run := wantUnchanged(t, lib.Mpirun(t, 1, lib.Compile(t, programs+"process.c")))
		run.WantOutput(t, "child: 7", "system: 9").Analyze(t).WantHealthy(t, "cpu-oversubscribed", "slow-host")
		checkTrace(t, run.Trace(), programs+"process.c")
	})
}

func TestLawfulHabitsChangeNothing(t *testing.T) {
	t.Parallel()
	onEach(t, oneOfEachABI[:2], func(t *testing.T, lib *mpitest.Library) {
		run := lib.Mpirun(t, 1, lib.Compile(t, programs+"habits.c")).Traced(t).OK(t).WantOutput(t, "the last thread flushes this")
		checkTrace(t, run.Trace(), programs+"habits.c")
		mpitest.Mpitrace(t, "dump", "--json", run.Trace()).OK(t).WantOutput(t, "FI_SET_BY_THE_PROGRAM")
	})
}

func TestProbesForAFunctionSeeTheLibrary(t *testing.T) {
	t.Parallel()
	for lib, want := range map[*mpitest.Library]struct {
		answer string
		calls  uint64
	}{mpitest.OpenMPI4: {"weak 0, dlsym 0", 0}, mpitest.MPICH4: {"weak 1, dlsym 1", 1}} { // dlsym leads past the shim
		t.Run(lib.Name, func(t *testing.T) {
			run := wantUnchanged(t, lib.Mpirun(t, 1, lib.Compile(t, programs+"probe_symbols.c"))).WantOutput(t, want.answer)
			if got := run.Analyze(t).Function("MPI_Send_c").Calls; got != want.calls {
				t.Errorf("%d calls of MPI_Send_c, want %d", got, want.calls)
			}
		})
	}
}

func TestACallAfterFinalizeGetsTheLibrarysOwnMessage(t *testing.T) {
	t.Parallel()
	lib := mpitest.OpenMPI4
	run := lib.Mpirun(t, 1, lib.Compile(t, programs+"too_late.c")).Traced(t).Run(t)
	run.WantOutput(t, "The MPI_Bcast() function was called after MPI_FINALIZE")
}

func TestASecondProfilerKeepsWorking(t *testing.T) {
	t.Parallel()
	onEach(t, oneOfEachABI[:2], func(t *testing.T, lib *mpitest.Library) {
		ring := lib.Compile(t, programs+"ring.c")
		tool := lib.Compile(t, programs+"other_tool.c", "-shared", "-fPIC")
		for name, job := range map[string]mpitest.Cmd{
			"preloaded": lib.Mpirun(t, 2, ring).With("LD_PRELOAD=" + tool),
			"linked":    lib.Mpirun(t, 2, lib.Compile(t, programs+"ring.c", mpitest.Path(programs+"other_tool.c"))),
		} {
			t.Run(name, func(t *testing.T) {
				run := job.Traced(t).OK(t).WantOutput(t, "the other tool saw 6 sends")
				if sends := run.Analyze(t).WantHealthy(t, mpitest.UnderLoad()...).Function("MPI_Send"); sends.Calls != 6 || sends.Bytes != 480 {
					t.Errorf("got %+v, want 6 calls and 480 bytes", sends)
				}
			})
		}
	})
}

func TestAnUnknownLibraryRunsUntracedWithAWarning(t *testing.T) {
	t.Parallel()
	source, dir := mpitest.Path(programs+"unknown_library.c"), mpitest.Dir(t)
	mpitest.Command("cc", "-DLIBRARY", "-shared", "-fPIC", "-o", "libmpi.so", source).In(dir).OK(t)
	mpitest.Command("cc", source, filepath.Join(dir, "libmpi.so")).In(dir).OK(t)
	wantUnchanged(t, mpitest.Command(filepath.Join(dir, "a.out"))).WantOutput(t, "got 4321", "untraced", "unknown")
}

func TestNoSecretEntersATrace(t *testing.T) {
	t.Parallel()
	const secret = "hunter2hunter2"
	names := []string{"OMPI_MCA_store_password", "UCX_AUTH_TOKEN", "FI_CXI_SECRET", "I_MPI_API_KEY", "AWS_SESSION_TOKEN", "NOT_FOR_MPI"}
	lib := mpitest.OpenMPI4
	job := lib.Mpirun(t, 1, lib.Compile(t, programs+"secrets.c"), secret).With("OMPI_MCA_coll_tuned_priority=31")
	for _, name := range names {
		job = job.With(name + "=" + secret)
	}
	run := job.Traced(t).OK(t)
	jobKey := run.Stdout
	dump := mpitest.Mpitrace(t, "dump", "--json", run.Trace()).OK(t).WantOutput(t, "OMPI_MCA_coll_tuned_priority", "MPI_Sendrecv")
	for _, text := range append(names, secret, jobKey, "precondition_transports") {
		if strings.Contains(dump.Stdout, text) {
			t.Errorf("the trace holds %q", text)
		}
	}
}

func TestRealProgramsGiveTheSameResults(t *testing.T) {
	t.Parallel()
	for _, program := range []struct {
		name    string
		job     func(*testing.T) mpitest.Cmd
		file    string // where it writes its results, if not to stdout
		results string // the parts of them that are not timings
	}{
		{"LAMMPS", func(t *testing.T) mpitest.Cmd { return mpitest.LAMMPS(t, 2, 250) }, "", `^ +\d+( +[-.\de]+){5} *$`},
		{"hpcc", func(t *testing.T) mpitest.Cmd { return mpitest.HPCC(t, 2, 300) }, "hpccoutf.txt", `^(Success|\w+_Errors|HPL_[RAX]normI)=.*`},
		{"NetPIPE", netPIPE, "np.out", `^ *\d+ `},
		{"IMB-MPI1", intelBenchmarks, "", `^# Benchmarking \w+|^ +\d+ +\d+ `},
	} {
		t.Run(program.name, func(t *testing.T) {
			run := wantSameResults(t, program.job(t), func(run *mpitest.Result) []string {
				text := run.Stdout
				if program.file != "" {
					file := filepath.Join(run.Dir, program.file)
					data, err := os.ReadFile(file)
					mpitest.Must(t, err)
					mpitest.Must(t, os.Remove(file))
					text = string(data)
				}
				return regexp.MustCompile("(?m)"+program.results).FindAllString(text, -1)
			})
			if report := run.Analyze(t).WantHealthy(t, mpitest.UnderLoad()...); report.Ranks != 2 || report.Calls < 1000 {
				t.Errorf("only %d calls of %d ranks were recorded", report.Calls, report.Ranks)
			}
		})
	}
}

func netPIPE(t *testing.T) mpitest.Cmd {
	return mpitest.OpenMPI4.Mpirun(t, 2, mpitest.NeedProgram(t, "NPopenmpi"), "-i", "-n", "50", "-u", "65536")
}

func intelBenchmarks(t *testing.T) mpitest.Cmd {
	return mpitest.IntelMPI.Mpirun(t, 2, mpitest.Tool("impi/bin/IMB-MPI1"), "-msglog", "16:16", "-iter", "10", "-iter_policy", "off")
}
