// Package container records and diagnoses jobs in Apptainer's containers, from outside them.
package container

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

const program = "testdata/programs/foreign.c"

func line(t *testing.T, mark string) string { return mpitest.MarkedLine(t, program, mark) }

func wantHang(t *testing.T, r *mpitest.Report) {
	t.Helper()
	r.WantFirst(t, "rank-outside-mpi").WantCulprits(t, 1).WantText(t, line(t, "hang"), line(t, "barrier"))
}

func wantNoNoise(t *testing.T, run *mpitest.Result) {
	t.Helper()
	for _, noise := range []string{"ld.so", "WARNING", "ERROR", "FATAL", "untraced"} {
		if strings.Contains(run.Stderr, noise) {
			t.Errorf("want no %q from %v", noise, run)
		}
	}
}

func TestApptainer(t *testing.T) {
	mpitest.Prefix(t) // built before the jobs' time runs
	image := buildImage(t)
	for name, job := range map[string]func(*testing.T, string) mpitest.Cmd{
		"a container for each rank": image.rankEach,
		"the launcher inside":       image.wholeJob,
	} {
		t.Run(name+"/healthy", func(t *testing.T) {
			t.Parallel()
			run := job(t, "healthy").Traced(t).OK(t).WantOutput(t, "sum 1\n")
			wantNoNoise(t, run)
			if r := run.Analyze(t).WantOutcome(t, "completed"); r.Ranks != 2 || r.Function("MPI_Reduce").Calls != 2000 {
				t.Errorf("want 1,000 reductions in each of 2 ranks in %v", r)
			}
		})
		t.Run(name+"/hang", func(t *testing.T) {
			t.Parallel()
			wantHang(t, job(t, "hang").Traced(t, "--stall-after", "2s", "--kill-on-stall").Run(t).WantStatus(t, 124).Analyze(t))
		})
		t.Run(name+"/crash", func(t *testing.T) {
			t.Parallel()
			job(t, "crash").Traced(t).Run(t).Analyze(t).WantFirst(t, "rank-exited").WantCulprits(t, 1).WantText(t, line(t, "crash"), "SIGSEGV")
		})
		t.Run(name+"/attach", func(t *testing.T) {
			t.Parallel()
			running := job(t, "hang").Start(t)
			running.WaitFor(t, "ready")
			wantHang(t, mpitest.Mpitrace(t, "attach", "--json", strconv.Itoa(running.PID())).Unprivileged().Run(t).Report(t))
			mpitest.Must(t, os.WriteFile(filepath.Join(running.Dir, "stop"), nil, 0o644))
			running.Wait(t).WantStatus(t, 0).WantOutput(t, "sum 1\n")
		})
	}
	t.Run("the user's binds and preloads stay", image.testSettingsStay)
	t.Run("what can't be recorded runs untraced", image.testUntraced)
	t.Run("a site that takes no binds", image.testSiteWithoutBinds)
}

func TestASolverNamedLikeARuntimeIsRecorded(t *testing.T) {
	solver := filepath.Join(mpitest.Dir(t), "singularity")
	mpitest.Command("cp", mpitest.MPICH4.Compile(t, program), solver).OK(t)
	run := mpitest.MPICH4.Mpirun(t, 2, solver, "run").Traced(t).OK(t).WantOutput(t, "sum 1\n")
	if r := run.Analyze(t); r.Ranks != 2 {
		t.Errorf("want 2 ranks in %v", r)
	}
}

func (i image) testSettingsStay(t *testing.T) {
	t.Parallel()
	data := mpitest.Dir(t)
	mpitest.Must(t, os.WriteFile(filepath.Join(data, "input"), []byte("bound\n"), 0o644))
	const show = `cat /first/input /second/input; printenv LD_PRELOAD ASAN_OPTIONS GIVEN; echo "${OMPI_MCA_orte_fork_agent-no prefix}"`
	for _, path := range []string{i.path, filepath.Join(i.path, "..", "bare")} {
		run := image{i.apptainer, path}.exec([]string{"--bind", data + ":/first", "--env", "GIVEN=given"}, "sh", "-c", show).
			With("APPTAINER_BIND="+data+":/second", "LD_PRELOAD=libm.so.6", "ASAN_OPTIONS=verbosity=0").Traced(t).OK(t)
		wantNoNoise(t, run.WantOutput(t, "bound\nbound\n/.mpitrace/libmpitrace-preload.so:libm.so.6\n", "\nverify_asan_link_order=0:verbosity=0\ngiven\nno prefix\n"))
	}
}

func (i image) testUntraced(t *testing.T) {
	t.Parallel()
	// The library of a build for a newer C library ends every program that it is loaded into. One
	// that needs a file which only the host has does the same.
	prefix := mpitest.Dir(t)
	const needy = `cp -r "$1"/{bin,lib} "$2" && cd "$3" && LDFLAGS="-Wl,--no-as-needed -l:libBrokenLocale.so.1" CFLAGS=-O0 shim/build.sh "$2"/lib/mpitrace/libmpitrace-preload.so`
	mpitest.Command("bash", "-c", needy, "bash", mpitest.Prefix(t), prefix, mpitest.Path(".")).OK(t)
	i.wholeJob(t, "healthy").Under(filepath.Join(prefix, "bin", "mpitrace"), "--").OK(t).WantOutput(t, "sum 1\n", "runs untraced", "make dist", "libBrokenLocale")

	i.exec([]string{"--writable", "--contain", "--no-home"}, "sh", "-c", "echo ran").Traced(t).OK(t).WantOutput(t, "ran\n", "use --writable-tmpfs")
	i.exec([]string{"--net", "--network", "none"}, "sh", "-c", "ulimit -c 0; solver healthy").With(transports).Traced(t).Run(t).WantOutput(t, "leave out --net")
}

func (i image) testSiteWithoutBinds(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{"enable overlay = no\nenable underlay = no\n", "user bind control = no\n"} {
		conf := filepath.Join(mpitest.Dir(t), "apptainer.conf")
		mpitest.Must(t, os.WriteFile(conf, []byte(settings), 0o644))
		run := i.exec([]string{"--contain", "--no-home"}, "sh", "-c", "echo ran; exit 7").With("APPTAINER_CONFIG_FILE=" + conf).Traced(t).Run(t)
		if run.WantStatus(t, 7).WantOutput(t, "runs untraced", "a trial"); run.Stdout != "ran\n" {
			t.Errorf("want the program run once in %v", run)
		}
	}
}
