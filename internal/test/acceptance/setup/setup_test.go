// Package setup checks that what a rank does to be recorded takes nothing from its job.
package setup

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

const testdata = "internal/test/acceptance/setup/testdata/"

var lib = mpitest.MPICH4

func tricks(t *testing.T) string { return lib.Compile(t, testdata+"tricks.c") }

func wantRecorded(t *testing.T, run *mpitest.Result, ranks uint64) {
	t.Helper()
	if calls := run.Analyze(t).WantHealthy(t, mpitest.UnderLoad()...).Function("MPI_Barrier").Calls; calls != ranks {
		t.Errorf("%d barriers were recorded, want %d\n%s", calls, ranks, run)
	}
}

// status reads what footprint.c has printed.
func status(run *mpitest.Result) map[string]string {
	fields := map[string]string{}
	for line := range strings.Lines(run.Stdout) {
		name, value, _ := strings.Cut(line, ":")
		fields[name] = strings.TrimSuffix(strings.TrimSpace(value), " kB")
	}
	return fields
}

func TestARankGainsNoThreadAndFewHandlersAndAddresses(t *testing.T) {
	t.Parallel()
	for _, lib := range []*mpitest.Library{mpitest.MPICH4, mpitest.OpenMPI4} {
		t.Run(lib.Name, func(t *testing.T) {
			job := lib.Mpirun(t, 1, lib.Compile(t, testdata+"footprint.c", "-pthread"))
			run := job.Traced(t).OK(t)
			wantRecorded(t, run, 1)
			plain, traced := status(job.OK(t)), status(run)
			uncaught := status(job.Traced(t, "--catch-crashes", "off").OK(t))
			for _, name := range []string{"started-SigCgt", "threaded-SigCgt"} {
				const fatal = 1<<(syscall.SIGSEGV-1) | 1<<(syscall.SIGBUS-1) | 1<<(syscall.SIGFPE-1) | 1<<(syscall.SIGILL-1) | 1<<(syscall.SIGABRT-1)
				own, err := strconv.ParseUint(plain[name], 16, 64)
				if caught, _ := strconv.ParseUint(traced[name], 16, 64); err != nil || caught != own|fatal || uncaught[name] != plain[name] {
					t.Errorf("%s is %q, with --catch-crashes off %q, and untraced %q", name, traced[name], uncaught[name], plain[name])
				}
			}
			for _, name := range []string{"started-Threads", "threaded-Threads"} {
				if plain[name] == "" || plain[name] != traced[name] {
					t.Errorf("%s is %q, and untraced %q", name, traced[name], plain[name])
				}
			}
			addedMiB := func(name string) float64 {
				before, _ := strconv.Atoi(plain[name])
				after, _ := strconv.Atoi(traced[name])
				return float64(after-before) / 1024
			}
			const threads = 4
			started := addedMiB("started-VmSize")
			perThread := (addedMiB("threaded-VmSize") - started) / threads
			t.Logf("%.1f MiB more, and %.2f MiB for each thread", started, perThread)
			if started <= 0 || started > 32 || perThread > 2 {
				t.Error("want at most 32 MiB, and 2 MiB")
			}
		})
	}
}

func TestGoStartsOnlyOnRequest(t *testing.T) {
	t.Parallel()
	shim := filepath.Join(mpitest.Prefix(t), "lib/mpitrace/libmpitrace-shim.so")
	mpitest.Command(lib.Compile(t, testdata+"start_go.c", "-ldl"), shim).With("GOMEMLIMIT=4G").OK(t).WantOutput(t, "loaded: 1 thread", "Go runs")
}

func TestJobsAreUnharmedAndRecorded(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ before, trick, want string }{
		"a large allocation": {"ulimit -v 4194304", "allocate", "allocated: 1"},
		"a later limit":      {":", "limit-later", "allocated: 1"},
		"a large stack":      {"ulimit -v 8000000 -s 1000000", "", "finished"},
		"a soft limit":       {"ulimit -S -v 400000", "", "finished"},
		"Go's variables":     {"export GOMEMLIMIT=4G", "", "finished"},
		"a huge environment": {"for n in 1 2 3; do export LONG$n=$(printf %090000d 0); done", "", "finished"},
		"a subreaper":        {":", "subreaper", "children: 1, subreaper: 1"},
	} {
		t.Run(name, func(t *testing.T) {
			run := lib.Mpirun(t, 2, "bash", "-c", c.before+`; exec "$@"`, "bash", tricks(t), c.trick).Traced(t).OK(t)
			if strings.Count(run.Stdout, c.want) != 2 {
				t.Errorf("want %q from both ranks\n%s", c.want, run)
			}
			wantRecorded(t, run, 2)
		})
	}
}

func TestUnshareAfterFinalize(t *testing.T) {
	t.Parallel()
	job := lib.Mpirun(t, 1, tricks(t), "unshare")
	plain := job.OK(t)
	mpitest.Need(t, !strings.Contains(plain.Stdout, "Invalid argument"), "the MPI library leaves a thread of its own")
	wantRecorded(t, job.Traced(t).OK(t).WantOutput(t, plain.Stdout), 1)
}

func TestTheAgentIsNoChildOfProcess1(t *testing.T) {
	t.Parallel()
	mpitest.NeedRoot(t)
	run := mpitest.Command("unshare", "--pid", "--fork", "--mount-proc", tricks(t), "reap").Traced(t).OK(t)
	wantRecorded(t, run.WantOutput(t, "children: 1,"), 1)
}

func TestValgrindFindsNoError(t *testing.T) {
	t.Parallel()
	valgrind := mpitest.NeedProgram(t, "valgrind")
	run := lib.Mpirun(t, 1, valgrind, "-q", "--error-exitcode=9", tricks(t)).Within(3 * time.Minute).Traced(t).OK(t)
	wantRecorded(t, run, 1)
}

// The job runs as a user that nothing else runs as, since the limit counts all of a user's tasks.
func TestTheAgentTakesNoTaskThatTheJobMayNeed(t *testing.T) {
	t.Parallel()
	mpitest.NeedRoot(t)
	user := strconv.Itoa(2_000_000 + os.Getpid())
	job := func(limit, forks int) *mpitest.Result {
		dir := mpitest.Dir(t)
		mpitest.Must(t, os.Chmod(dir, 0o777))
		return mpitest.Command("prlimit", fmt.Sprint("--nproc=", limit), tricks(t), "fork", strconv.Itoa(forks)).In(dir).Traced(t).
			Under("setpriv", "--reuid", user, "--regid", user, "--clear-groups").OK(t).WantOutput(t, fmt.Sprintf("forked: %d\n", forks))
	}
	job(64, 30).WantOutput(t, "untraced", "ulimit -u")
	wantRecorded(t, job(4096, 30), 1)
}

func TestAProgramsOwnTracerStays(t *testing.T) {
	t.Parallel()
	yama := lib.Compile(t, testdata+"yama.c", "-shared", "-fPIC")
	for trick, want := range map[string]string{
		"none": "tracer: agent\n", "tracer-before": "tracer: own\n", "tracer-after": "tracer: agent\ntracer: own\n",
	} {
		run := mpitest.Command("sh", "-c", `LD_PRELOAD=$LD_PRELOAD:$0 exec "$@"`, yama, tricks(t), trick).Traced(t).OK(t)
		if want += "finished\n"; run.Stdout != want {
			t.Errorf("%s: got %q, want %q", trick, run.Stdout, want)
		}
	}
}

func TestATranslatingLayerIsPassedThrough(t *testing.T) {
	t.Parallel()
	mpitest.NeedProgram(t, "mpicc.mpich")
	source := mpitest.Path(testdata + "layer.c")
	for _, kind := range []string{"COMPLETE", "PARTIAL"} {
		t.Run(kind, func(t *testing.T) {
			dir := mpitest.Dir(t)
			mpitest.Command("cc", "-DLAYER", "-D"+kind, "-shared", "-fPIC", "-o", "liblayer.so", source, "-ldl").In(dir).OK(t)
			mpitest.Command("cc", source, filepath.Join(dir, "liblayer.so")).In(dir).OK(t)
			run := mpitest.Command(filepath.Join(dir, "a.out")).With("LAYER_BELOW=libmpich.so.12").Traced(t).OK(t)
			run.WantOutput(t, "barrier: 0", "untraced", "unknown")
		})
	}
}

func TestAProgramThatARankRunsIsAnotherJob(t *testing.T) {
	t.Parallel()
	for _, lib := range mpitest.Libraries {
		t.Run(lib.Name, func(t *testing.T) {
			// MPICH starts as a job of its own once it lacks the launcher's connection. The child has
			// all that names the rank's job.
			inner := "env -u PMI_FD -u PMI_PORT -u PMI_RANK -u PMI_SIZE -u PMIX_RANK -u LD_LIBRARY_PATH " + tricks(t)
			run := lib.Mpirun(t, 2, lib.Compile(t, testdata+"tricks.c"), "system", inner).Traced(t).OK(t).WantOutput(t, "system: 0")
			wantJobs(t, run, 2, 1, 1)
		})
	}
	t.Run("through another launcher", func(t *testing.T) {
		inner := mpitest.OpenMPI4.Mpirun(t, 2, mpitest.OpenMPI4.Compile(t, testdata+"tricks.c"))
		run := lib.Mpirun(t, 1, tricks(t), "system", strings.Join(inner.Args, " ")).With(inner.Env...).Traced(t).OK(t)
		wantJobs(t, run.WantOutput(t, "system: 0"), 2, 1)
	})
}

// wantJobs checks the number of ranks of each job, from the largest down.
func wantJobs(t *testing.T, run *mpitest.Result, want ...int) {
	t.Helper()
	file, err := trace.OpenState(run.Trace())
	mpitest.Must(t, err)
	defer file.Close()
	var got []int
	for _, job := range file.Jobs {
		got = append(got, len(job.Hosts[0].Ranks))
	}
	slices.Sort(got)
	if slices.Reverse(got); !slices.Equal(got, want) {
		t.Errorf("the jobs have %v ranks, want %v\n%s", got, want, run)
	}
}
