package leaks

import (
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

const (
	kind   = "resource-leak"
	source = "internal/test/acceptance/leaks/testdata/handles.c"
	script = "internal/test/acceptance/leaks/testdata/handles.py"
)

var libraries = []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4}

// lineOf returns the place of the line whose comment is the mark.
func lineOf(t *testing.T, file, mark string) string {
	t.Helper()
	text, err := os.ReadFile(mpitest.Path(file))
	mpitest.Must(t, err)
	i := slices.IndexFunc(strings.Split(string(text), "\n"), func(line string) bool {
		return strings.HasSuffix(line, "// "+mark) || strings.HasSuffix(line, "# "+mark)
	})
	name, isScript := strings.CutSuffix(path.Base(file), ".py")
	if isScript {
		i++ // Compile adds a line
	}
	return fmt.Sprintf("%s:%d)", name, i+1)
}

// wantLeaks checks that the report has a leak at each marked line, and no other.
func wantLeaks(t *testing.T, report *mpitest.Report, severity, file string, marks ...string) {
	t.Helper()
	leaks := slices.DeleteFunc(slices.Clone(report.Findings), func(f *mpitest.Finding) bool { return f.Kind != kind })
	missing := slices.ContainsFunc(marks, func(mark string) bool {
		return !slices.ContainsFunc(leaks, func(f *mpitest.Finding) bool {
			return f.Severity == severity && strings.Contains(f.Summary, lineOf(t, file, mark))
		})
	})
	if missing || len(leaks) != len(marks) {
		t.Errorf("want a %s for each of %v, got %v", severity, marks, report)
	}
}

func TestHandlesLeftAtTheEnd(t *testing.T) {
	for _, lib := range libraries {
		for freed, left := range map[string][]string{"fwrc": {"group", "datatype", "operation"}, "wotg": {"communicator", "request", "file"}} {
			t.Run(lib.Name+"/"+freed, func(t *testing.T) {
				wantLeaks(t, lib.Mpirun(t, 2, lib.Compile(t, source), "frees", freed).Traced(t).OK(t).Analyze(t), "note", source, left...)
			})
		}
	}
	lib := mpitest.OpenMPI4
	wantLeaks(t, lib.Mpirun(t, 2, lib.Compile(t, source), "frees", "frotgc").Traced(t).OK(t).Analyze(t), "note", source, "window")
}

func TestHandlesThatAreFreedLateOrInCallbacks(t *testing.T) {
	for _, lib := range libraries {
		t.Run(lib.Name, func(t *testing.T) {
			lib.Mpirun(t, 2, lib.Compile(t, source), "tidy").Traced(t).OK(t).Analyze(t).WantNone(t, kind, "unmatched-message", "invalid-argument")
		})
	}
}

func TestGrowthIsAWarningAndACacheIsNot(t *testing.T) {
	for _, lib := range libraries {
		t.Run(lib.Name, func(t *testing.T) {
			program := lib.Compile(t, source)
			wantLeaks(t, lib.Mpirun(t, 1, program, "grows", "500", "0").Traced(t).OK(t).Analyze(t), "warning", source, "grows")
			wantLeaks(t, lib.Mpirun(t, 1, program, "cache").Traced(t).OK(t).Analyze(t), "note", source, "cache")
		})
	}
}

func TestTheWatcherWarnsOfGrowth(t *testing.T) {
	t.Parallel()
	lib := mpitest.MPICH4
	job := lib.Mpirun(t, 1, lib.Compile(t, source), "grows", "1000000", "2000").Traced(t).Start(t)
	job.WaitFor(t, "grows steadily")
	job.Analyze(t).Want(t, kind).WantText(t, lineOf(t, source, "grows"))
	mpitest.Must(t, os.WriteFile(filepath.Join(job.Dir, "stop"), nil, 0o600))
	job.Wait(t).WantStatus(t, 0)
}

func TestRunningOutOfRequests(t *testing.T) {
	lib := mpitest.MPICH4
	report := lib.Mpirun(t, 1, lib.Compile(t, source), "requests").Traced(t).Run(t).Analyze(t)
	report.WantFirst(t, kind).WantText(t, "ran out of requests", lineOf(t, source, "requests"))
}

func TestRunningOutWhereErrorsReturn(t *testing.T) {
	lib := mpitest.MPICH4
	report := lib.Mpirun(t, 1, lib.Compile(t, source), "refused").Traced(t).Run(t).Analyze(t)
	report.WantFirst(t, kind).WantText(t, "refused another", lineOf(t, source, "refused"))
}

func TestPython(t *testing.T) {
	lib := mpitest.OpenMPI4
	wantLeaks(t, lib.Mpirun(t, 2, lib.Compile(t, script)).Traced(t).OK(t).Analyze(t), "note", script, "left")
}
