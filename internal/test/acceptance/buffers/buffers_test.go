// Package buffers tests what --check finds in the buffers of real jobs.
package buffers

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

const (
	kind   = "buffer-race"
	lawful = "sends receives types windows partitions shared_handles given_up ended_in_callback untouched_arguments"
)

var uses = mpitest.Path("internal/test/acceptance/buffers/testdata/buffers.c")

func checked(t *testing.T, lib *mpitest.Library, args ...string) *mpitest.Report {
	t.Helper()
	return lib.Mpirun(t, 2, lib.Compile(t, uses)).Arg(args...).Traced(t, "--check").OK(t).Analyze(t)
}

// wantMarkedLines wants one error for each line that is marked with the case's name, and no other.
func wantMarkedLines(t *testing.T, report *mpitest.Report, source, name string) {
	t.Helper()
	text, err := os.ReadFile(source)
	mpitest.Must(t, err)
	found := slices.DeleteFunc(slices.Clone(report.Findings), func(f *mpitest.Finding) bool { return f.Kind != kind })
	marked := 0
	for i, line := range strings.Split(string(text), "\n") {
		_, phrase, ok := strings.Cut(line, "// "+name+": ")
		if !ok {
			continue
		}
		marked++
		place := fmt.Sprintf("%s:%d)", filepath.Base(source), i+1)
		if !slices.ContainsFunc(found, func(f *mpitest.Finding) bool {
			return f.Severity == "error" && strings.Contains(f.Summary, place) && strings.Contains(f.Summary, phrase)
		}) {
			t.Errorf("no error says %q at line %d: %v", phrase, i+1, report)
		}
	}
	if len(found) != marked {
		t.Errorf("want %d findings of %s, got %v", marked, kind, report)
	}
}

func TestRacesAreFoundAndLawfulUsesAreNot(t *testing.T) {
	for lib, faults := range map[*mpitest.Library][]string{
		mpitest.OpenMPI4: {"sends", "receives", "types", "windows"},
		mpitest.MPICH5:   {"sends", "types", "partitions"},
	} {
		t.Run(lib.Name, func(t *testing.T) {
			checked(t, lib, lawful).WantNone(t, kind)
			for _, name := range faults {
				t.Run(name, func(t *testing.T) { wantMarkedLines(t, checked(t, lib, name, "faulty"), uses, name) })
			}
		})
	}
}

func TestTheBytesOfSeededTypesAreThoseThatTheLibraryPacks(t *testing.T) {
	lib, source := mpitest.OpenMPI4, mpitest.Path("internal/test/acceptance/buffers/testdata/holes.c")
	run := lib.Mpirun(t, 1, lib.Compile(t, source)).Traced(t, "--check").OK(t)
	report := run.Analyze(t)
	wantMarkedLines(t, report, source, "holes")
	report.Want(t, kind).WantText(t, "seen "+strings.TrimSpace(run.Stdout)+" times")
}

func TestEveryFamilyOfCallsPassesTheCheck(t *testing.T) {
	for _, c := range []struct {
		lib     *mpitest.Library
		program string
		ranks   int
	}{
		{mpitest.OpenMPI4, "collectives.c", 3}, {mpitest.OpenMPI4, "communicators.c", 3}, {mpitest.OpenMPI4, "threads.c", 1},
		{mpitest.OpenMPI4, "failed_waits.c", 2}, {mpitest.MPICH5, "failed_waits.c", 2},
	} {
		t.Run(c.program+"/"+c.lib.Name, func(t *testing.T) {
			app := c.lib.Compile(t, "testdata/programs/"+c.program)
			c.lib.Mpirun(t, c.ranks, app).Traced(t, "--check").OK(t).Analyze(t).WantNone(t, kind)
		})
	}
}

func TestUnreadableBuffersAreCounted(t *testing.T) {
	f := checked(t, mpitest.OpenMPI4, "unreadable").Want(t, kind).WantText(t, "6 buffers on ranks 0-1 were not checked", "could not be read")
	if f.Severity != "note" {
		t.Errorf("want a note, got %v", f)
	}
}

func TestBuffersAreNotReadWithoutCheck(t *testing.T) {
	lib := mpitest.OpenMPI4
	lib.Mpirun(t, 2, lib.Compile(t, uses), "sends unreadable", "faulty").Traced(t).OK(t).Analyze(t).WantNone(t, kind)
}
