package windows

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

const (
	source = "internal/test/acceptance/windows/testdata/windows.c"
	kind   = "rma-misuse"
)

var libraries = []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4}

func analyzed(t *testing.T, lib *mpitest.Library, name string, flags ...string) *mpitest.Report {
	t.Helper()
	return lib.Mpirun(t, 2, lib.Compile(t, source, "-pthread"), name).Traced(t, flags...).Run(t).Analyze(t)
}

func TestLawfulUseIsNoMisuse(t *testing.T) {
	for _, lib := range libraries {
		t.Run(lib.Name, func(t *testing.T) {
			analyzed(t, lib, "lawful").WantOutcome(t, "completed").WantNone(t, kind)
			analyzed(t, lib, "lawful", "--check").WantOutcome(t, "completed").WantNone(t, kind)
		})
	}
	t.Run("threads", func(t *testing.T) {
		analyzed(t, mpitest.MPICH4, "threads", "--check").WantOutcome(t, "completed").WantNone(t, kind)
	})
}

// The libraries let some of these through, and end the job over others.
func TestMisuseIsNamedAtItsLine(t *testing.T) {
	text, err := os.ReadFile(mpitest.Path(source))
	mpitest.Must(t, err)
	lines := strings.Split(string(text), "\n")
	check := []string{"--check"}
	for _, c := range []struct {
		name, phrase string
		flags        []string
	}{
		{"no-epoch", "accesses rank 1 outside any epoch", nil},
		{"unlock", "has no lock to release", nil},
		{"complete", "has no epoch of MPI_Win_start", nil},
		{"flush", "without a lock", nil},
		{"lock-type", "the lock type 77", nil},
		{"left-locked", "still locked", nil},
		{"twice", "locks rank 1 a second time", nil},
		{"no-fence", "before a fence has completed", nil},
		{"beyond", "bytes 64 to 67 of a window that has 64 bytes", nil},
		{"far", "bytes 4398046511104 to", nil},
		{"unattached", "has not attached", nil},
		{"put-put", "between the same two fences", check},
		{"types", "the same predefined datatype", check},
		{"no-flush", "bytes 12 to 15", check},
	} {
		line := slices.IndexFunc(lines, func(line string) bool { return strings.HasSuffix(line, "// "+c.name) }) + 1
		for _, lib := range libraries {
			if c.name == "twice" && lib == mpitest.OpenMPI4 {
				continue // it hangs, which a story tells
			}
			t.Run(c.name+"/"+lib.Name, func(t *testing.T) {
				report := analyzed(t, lib, c.name, c.flags...)
				report.Want(t, kind).WantText(t, c.phrase, fmt.Sprintf("windows.c:%d)", line))
			})
		}
	}
}
