// Package stacks_test proves call sites and stacks on real jobs.
package stacks_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mpitrace/internal/present/words"
	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

func jobOf(t *testing.T, run *mpitest.Result) *trace.Job {
	t.Helper()
	opened, err := trace.Open(run.Trace())
	mpitest.Must(t, err)
	mpitest.Must(t, opened.Close())
	return opened.Jobs[0]
}

func sitesOf(job *trace.Job) []string {
	var sites []string
	for _, total := range job.Rank(0).Ledger.Totals {
		sites = append(sites, words.Site(job.Site(total.Site)))
	}
	return slices.Compact(slices.Sorted(slices.Values(sites)))
}

func TestCallSites(t *testing.T) {
	const source = "testdata/programs/sites.cpp"
	text, err := os.ReadFile(mpitest.Path(source))
	mpitest.Must(t, err)
	var want []string // each call names its function in a comment
	for i, line := range strings.Split(string(text), "\n") {
		if code, function, ok := strings.Cut(line, " // "); ok && strings.Contains(code, "MPI_") {
			want = append(want, fmt.Sprintf("%s (sites.cpp:%d)", function, i+1))
		}
	}
	slices.Sort(want)

	lib := mpitest.MPICH4
	library := lib.Compile(t, source, "-O2", "-DLIBRARY", "-shared", "-fPIC")
	app := lib.Compile(t, source, "-O2", library)
	copied := filepath.Join(mpitest.Dir(t), "my app")
	mpitest.Command("cp", app, copied).OK(t)
	run := lib.Mpirun(t, 2, copied).Traced(t).OK(t)
	mpitest.Must(t, os.Remove(copied)) // the trace carries its lines
	if got := sitesOf(jobOf(t, run)); !slices.Equal(got, want) {
		t.Errorf("got %q\nwant %q", got, want)
	}

	mpitest.Command("strip", "--strip-debug", "-o", copied, app).OK(t)
	got := sitesOf(jobOf(t, lib.Mpirun(t, 1, copied).Traced(t).OK(t)))
	if !slices.ContainsFunc(got, func(site string) bool { return strings.HasPrefix(site, "mesh::Grid::share+0x") }) {
		t.Errorf("want a symbol and an offset without debug information, got %q", got)
	}
}

func TestCallSitesOfFortranAndOfAStrippedProgram(t *testing.T) {
	lib := mpitest.OpenMPI4
	for _, c := range []struct{ source, flag, want string }{
		{"ring.F90", "-DMPI_F08", "halo::exchange (ring.F90:"},
		{"ring.c", "-no-pie", " (ring.c:"},
		{"ring.c", "-s", "ring+0x"},
	} {
		sites := sitesOf(jobOf(t, lib.Mpirun(t, 2, lib.Compile(t, "testdata/programs/"+c.source, c.flag)).Traced(t).OK(t)))
		if !slices.ContainsFunc(sites, func(site string) bool { return strings.Contains(site, c.want) }) {
			t.Errorf("%s with %s: want %q among %q", c.source, c.flag, c.want, sites)
		}
	}
}

// tasksOf describes each thread of a rank that is outside MPI by its activity and the program's functions.
func tasksOf(job *trace.Job, rank int32) []string {
	var lines []string
	for _, task := range job.Rank(rank).Process.Tasks {
		line := string(task.Activity)
		for _, id := range task.Stack {
			if site := job.Site(id); site != nil && filepath.Base(site.File) == "absent.c" && site.Function != "now" {
				line += " " + site.Function
			}
		}
		lines = append(lines, line)
	}
	return lines
}

func TestStacksWithoutRoot(t *testing.T) {
	for _, lib := range []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4} {
		t.Run(lib.Name, func(t *testing.T) {
			app := lib.Compile(t, "testdata/programs/absent.c", "-O2")
			run := lib.Mpirun(t, 5, app, "60").Traced(t, "--stall-after", "2s", "--kill-on-stall").Unprivileged().Run(t)
			job := jobOf(t, run.WantStatus(t, 124))
			for rank, want := range map[int32][]string{
				1: {"computing solve main"},
				2: {"sleeping rest main"},
				3: {"sleeping await_events main"},
				4: {"awaiting-thread await_worker main", "sleeping rest worker"},
			} {
				if got := tasksOf(job, rank); !slices.Equal(got, want) {
					t.Errorf("rank %d: got %q, want %q, from %+v", rank, got, want, job.Rank(rank).Process.Tasks)
				}
			}
			run.WantOutput(t, "absent.c:")
		})
	}
}

// Without optimisation a stack needs a stop, which a sleep must not notice and epoll_wait would.
func TestInspectedRanksBehaveAsBefore(t *testing.T) {
	lib := mpitest.OpenMPI4
	app := lib.Compile(t, "testdata/programs/absent.c", "-O0")
	run := lib.Mpirun(t, 5, app, "4").Traced(t, "--stall-after", "1s").OK(t).WantOutput(t, "absent.c:")
	run.Analyze(t).WantHealthy(t, mpitest.UnderLoad()...)
}

func TestHolderOfAFileLock(t *testing.T) {
	lib := mpitest.OpenMPI4
	app := lib.Compile(t, "testdata/cases/flock_across_barrier.c")
	job := jobOf(t, lib.Mpirun(t, 2, app).Traced(t, "--stall-after", "2s", "--kill-on-stall").Run(t).WantStatus(t, 124))
	tasks := job.Rank(1).Process.Tasks
	if len(tasks) != 1 || tasks[0].Syscall != "flock" || tasks[0].HeldBy != job.Rank(0).PID || !strings.Contains(tasks[0].On, "kernel-cache") {
		t.Errorf("want flock on the file that process %d holds: %+v", job.Rank(0).PID, tasks)
	}
}
