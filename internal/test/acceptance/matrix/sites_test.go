package matrix

import (
	"fmt"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/shim/calls"
	"mpitrace/shim/cpython"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// chainOf puts a site and its callers as lines.py does. Those in layers.c have no line.
func chainOf(job *trace.Job, id trace.SiteID) string {
	var chain []string
	for site := job.Site(id); site != nil; site = job.Site(site.Caller) {
		switch file := filepath.Base(site.File); {
		case file == "layers.c":
			chain = append(chain, site.Function)
		case strings.Contains(site.Module, "libffi"):
			chain = append(chain, "native")
		default:
			chain = append(chain, fmt.Sprintf("%s %s:%d", site.Function, file, site.Line))
		}
	}
	return strings.Join(chain, " < ")
}

func layers(t *testing.T, lib *mpitest.Library) string {
	return lib.Compile(t, programs+"layers.c", "-O2", "-shared", "-fPIC")
}

func linesJob(t *testing.T, python string, args ...string) mpitest.Cmd {
	lib := mpitest.MPICH4
	return lib.Mpirun(t, 1, mpitest.NeedProgram(t, python), mpitest.Path(programs+"lines.py"), layers(t, lib)).Arg(args...).Traced(t)
}

// sendSites returns where the sends of lines.py were recorded and where it says that they were, by tag.
func sendSites(t *testing.T, run *mpitest.Result) (got, want []string) {
	t.Helper()
	for line := range strings.Lines(run.Stdout) {
		if chain, ok := strings.CutPrefix(line, strconv.Itoa(len(want))+"\t"); ok {
			want = append(want, strings.TrimSpace(chain))
		}
	}
	job := openJobs(t, run.Trace())[0]
	for _, e := range eventsOf(t, job, 0) {
		if e.Call.Func == calls.Lookup("MPI_Send") {
			got = append(got, chainOf(job, e.Call.Site))
		}
	}
	if len(got) != len(want) || len(want) == 0 || job.Rank(0).Ledger.Inexact {
		t.Fatalf("%d sends recorded of %d, inexact %t, by %v", len(got), len(want), job.Rank(0).Ledger.Inexact, run)
	}
	return got, want
}

func wantStatedSites(t *testing.T, run *mpitest.Result) {
	t.Helper()
	got, want := sendSites(t, run)
	for tag := range want {
		if got[tag] != want[tag] {
			t.Errorf("send %d is at %q, want %q", tag, got[tag], want[tag])
		}
	}
}

const debianPython = "/usr/bin/python3"

func TestLinesOfEveryPython(t *testing.T) {
	t.Parallel()
	pythons := map[string]string{"Debian": debianPython}
	for _, layout := range cpython.Layouts {
		name := fmt.Sprintf("python3.%d", layout.Minor)
		pythons[name] = mpitest.Tool(name, "bin", name)
	}
	for name, python := range pythons {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wantStatedSites(t, linesJob(t, python).OK(t))
		})
	}
}

func TestPythonLinesOutliveAKill(t *testing.T) {
	t.Parallel()
	wantStatedSites(t, linesJob(t, debianPython, "kill").Run(t).WantStatus(t, 9))
}

func TestPythonLinesAreBounded(t *testing.T) {
	t.Parallel()
	got, want := sendSites(t, linesJob(t, debianPython, "flood").OK(t))
	for tag := range want {
		if got[tag] != want[tag] && got[tag] != "native" {
			t.Fatalf("send %d is at %q, want %q or the native site", tag, got[tag], want[tag])
		}
	}
	if sites := len(slices.Compact(slices.Sorted(slices.Values(got)))); sites < 1000 || sites > shm.MaxNotedSites {
		t.Errorf("%d sites", sites)
	}
}

func TestCommunicatorsKnowTheirCallers(t *testing.T) {
	t.Parallel()
	onEach(t, withModules[:2], func(t *testing.T, lib *mpitest.Library) {
		program := lib.Compile(t, programs+"layers_main.F90", "-fno-inline", layers(t, lib))
		job := openJobs(t, lib.Mpirun(t, 1, program).Traced(t).OK(t).Trace())[0]
		var got []string
		for _, e := range eventsOf(t, job, 0) {
			if job.Site(e.Call.Site).Caller != 0 {
				t.Errorf("callers split the totals of %v", e.Call.Func)
			}
			if e.Call.Func == calls.Lookup("MPI_Barrier") {
				// gfortran has a main function of its own, which calls the program.
				got = append(got, strings.TrimSuffix(chainOf(job, job.Comm(e.Call.Comm).Site), " < main layers_main.F90:3"))
			}
		}
		want := []string{
			"duplicate < set_up < layered layers_main.F90:13",
			"duplicate < set_up < set_up < set_up < layered layers_main.F90:14",
			"duplicate" + strings.Repeat(" < set_up", 32),
			"split layers_main.F90:21 < layered layers_main.F90:16",
		}
		if !slices.Equal(got, want) {
			t.Errorf("made at\n%s\nwant\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	})
}
