// Package libraries_test proves that a fault of one rank is named at the user's own line, whatever
// language and library lie between that line and MPI.
package libraries_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
)

const ranks = 3 // the last has the fault

var lib = mpitest.OpenMPI4

type program struct {
	file   string
	needs  string            // a Python module, or a package of pkg-config
	flags  []string          // for the compiler
	faults map[string]string // and a phrase of the finding on each
}

var programs = []program{
	{file: "solve.py", needs: "petsc4py", faults: map[string]string{"extra": "PETSc", "skip": "PETSc"}},
	{file: "solve.c", needs: "PETSc", faults: map[string]string{"extra": "KSPSolve", "tolerance": "KSPSolve"}},
	{file: "checkpoint.py", needs: "h5py", faults: map[string]string{"raise": "during an exception", "skip": "HDF5"}},
	{file: "checkpoint.f90", needs: "hdf5-openmpi", flags: []string{"-lhdf5_fortran"}, faults: map[string]string{"skip": "HDF5", "close": "HDF5"}},
	{file: "mesh.py", needs: "mpi4py", faults: map[string]string{"destructor": "__del__", "exit": "at the interpreter's exit"}},
	{file: "particles.cpp", faults: map[string]string{"throw": "during an exception", "return": "destructor"}},
}

func (p program) source() string {
	return mpitest.Path("internal/test/acceptance/libraries/testdata/" + p.file)
}

func (p program) job(t *testing.T, ranks int) mpitest.Cmd {
	t.Helper()
	if filepath.Ext(p.file) == ".py" {
		python := mpitest.NeedProgram(t, "/usr/bin/python3")
		// Debian's petsc4py finds PETSc only through PETSC_DIR.
		petsc, _ := filepath.Glob("/usr/lib/petscdir/petsc*/*-real")
		var env []string
		for _, dir := range petsc {
			env = append(env, "PETSC_DIR="+dir)
		}
		found := mpitest.Command(python, "-c", "import "+p.needs).With(env...).Run(t).Status == 0
		mpitest.Need(t, found, "%s has no %s (see scripts/setup.sh)", python, p.needs)
		return lib.Mpirun(t, ranks, python, p.source()).With(env...)
	}
	flags := append([]string{"-O2"}, p.flags...)
	if p.needs != "" {
		config := mpitest.Command(mpitest.NeedProgram(t, "pkg-config"), "--cflags", "--libs", p.needs).Run(t)
		mpitest.Need(t, config.Status == 0, "%s is not installed (see scripts/setup.sh)", p.needs)
		flags = append(flags, strings.Fields(config.Stdout)...)
	}
	return lib.Mpirun(t, ranks, lib.Compile(t, p.source(), flags...))
}

// lineOf returns "file:line" for the line whose comment lists a fault.
func (p program) lineOf(t *testing.T, fault string) string {
	t.Helper()
	text, err := os.ReadFile(p.source())
	mpitest.Must(t, err)
	for i, line := range strings.Split(string(text), "\n") {
		for _, mark := range []string{" # ", " // ", " ! "} {
			if _, comment, _ := strings.Cut(line, mark); slices.Contains(strings.Split(comment, ", "), fault) {
				return fmt.Sprintf("%s:%d", p.file, i+1)
			}
		}
	}
	t.Fatalf("no line of %s is marked %q", p.file, fault)
	return ""
}

func TestAFaultIsNamedAtTheUsersLine(t *testing.T) {
	for _, p := range programs {
		t.Run(p.file, func(t *testing.T) {
			t.Parallel()
			job := p.job(t, ranks).With("OPENBLAS_NUM_THREADS=1").Within(2 * time.Minute)
			// The healthy twin comes first, and so loads the libraries from the disk.
			healthy := job.Traced(t).OK(t)
			if analysis := healthy.Analyze(t).WantOutcome(t, "completed"); slices.ContainsFunc(analysis.Findings, isError) {
				t.Errorf("the healthy twin has an error: %v", analysis)
			}
			// No pause of a healthy job, such as an import, lasts longer than the whole of it.
			patience := (3*time.Second + 2*healthy.Elapsed).Round(time.Second)
			runs := map[string]*mpitest.Process{}
			for fault := range p.faults {
				runs[fault] = job.Arg(fault).Traced(t, "--stall-after", patience.String(), "--kill-on-stall").Start(t)
			}
			for fault, phrase := range p.faults {
				t.Run(fault, func(t *testing.T) { wantFault(t, runs[fault].Wait(t).Analyze(t), p.lineOf(t, fault), phrase) })
			}
		})
	}
}

func TestCheckNamesTheUsersLineAboveACallThatHasReturned(t *testing.T) {
	p := program{file: "solve.c", needs: "PETSc"}
	job := p.job(t, 2).Arg("order").With("OPENBLAS_NUM_THREADS=1")
	job.Traced(t).OK(t).Analyze(t).Want(t, "collective-mismatch").WantText(t, "record again with --check")
	job.Traced(t, "--check").OK(t).Analyze(t).Want(t, "collective-mismatch").WantText(t, "PETSc VecNorm", p.lineOf(t, "order"))
}

func isError(f *mpitest.Finding) bool { return f.Severity == "error" }

func wantFault(t *testing.T, analysis *mpitest.Report, line, phrase string) {
	t.Helper()
	if len(analysis.Findings) == 0 || !isError(analysis.Findings[0]) {
		t.Fatalf("want an error, got %v", analysis)
	}
	analysis.Findings[0].WantCulprits(t, ranks-1).WantText(t, line, phrase)
	var sites struct {
		Findings []struct {
			UserSite string `json:"user_site"`
		}
	}
	mpitest.Must(t, json.Unmarshal([]byte(analysis.JSON), &sites))
	if got := sites.Findings[0].UserSite; !strings.HasSuffix(strings.TrimSuffix(got, ")"), line) {
		t.Errorf("want the user's site %s, got %q in %v", line, got, analysis)
	}
}
