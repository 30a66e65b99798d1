// Package arguments tests that real jobs' forbidden arguments are named, whatever the library makes of them.
package arguments

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

const source = "internal/test/acceptance/arguments/testdata/arguments.c"

var both = []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4}

func lineOf(t *testing.T, mistake string) string {
	t.Helper()
	text, err := os.ReadFile(mpitest.Path(source))
	mpitest.Must(t, err)
	i := slices.IndexFunc(strings.Split(string(text), "\n"), func(line string) bool { return strings.HasSuffix(line, "// "+mistake) })
	return fmt.Sprintf("arguments.c:%d)", i+1)
}

func wantOnce(t *testing.T, report *mpitest.Report, kind string, reasons ...string) {
	t.Helper()
	for _, reason := range reasons {
		var kinds []string
		for _, f := range report.Findings {
			if strings.Contains(f.Summary, reason) {
				kinds = append(kinds, f.Kind)
			}
		}
		if !slices.Equal(kinds, []string{kind}) {
			t.Errorf("want one %s that says %q, got %v in %s", kind, reason, kinds, report.JSON)
		}
	}
}

func TestLawfulCallsRaiseNoAlarm(t *testing.T) {
	for _, lib := range []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4, mpitest.MPICH5} {
		t.Run(lib.Name, func(t *testing.T) {
			report := lib.Mpirun(t, 2, lib.Compile(t, source)).Traced(t).OK(t).Analyze(t).WantOutcome(t, "completed")
			report.WantNone(t, "invalid-argument")
		})
	}
}

func TestADeathNamesTheArgument(t *testing.T) {
	for _, c := range []struct {
		lib             *mpitest.Library
		mistake, reason string
	}{
		{mpitest.OpenMPI4, "early", "it was called before MPI_Init"},
		{mpitest.MPICH4, "early-send", "it was called before MPI_Init"},
		{mpitest.MPICH4, "again", "MPI had been initialized before"},
		{mpitest.OpenMPI4, "late", "it was called after MPI_Finalize"},
		{mpitest.OpenMPI4, "null", "the send buffer (argument 1) is a null pointer"},
		{mpitest.MPICH4, "length", "element of the block lengths (argument 2) is negative (-3)"},
		{mpitest.MPICH4, "freed", "the datatype (argument 3) has been freed"},
		{mpitest.MPICH4, "restart", "is still active from an earlier start"},
		{mpitest.OpenMPI4, "wrapped", "what an overflow of 32 bits makes of 2147483648"},
	} {
		t.Run(c.lib.Name+"/"+c.mistake, func(t *testing.T) {
			report := c.lib.Mpirun(t, 2, c.lib.Compile(t, source), c.mistake).Traced(t).Run(t).Analyze(t)
			report.WantFirst(t, "rank-exited").WantText(t, lineOf(t, c.mistake), "the MPI standard")
			wantOnce(t, report, "rank-exited", c.reason)
		})
	}
}

func TestAnErrorThatIsReturnedNamesTheArgument(t *testing.T) {
	for _, lib := range both {
		t.Run(lib.Name, func(t *testing.T) {
			report := lib.Mpirun(t, 2, lib.Compile(t, source), "rejected").Traced(t).OK(t).Analyze(t)
			wantOnce(t, report, "rejected-call", "MPI_ANY_TAG", "is MPI_OP_NULL", "a grid of 6 ranks", "names rank 2, in a group of 2")
		})
	}
}

func unchecked(t *testing.T, mistake string) mpitest.Cmd {
	lib := mpitest.OpenMPI4
	return lib.Mpirun(t, 2, lib.Compile(t, source), mistake).With("OMPI_MCA_mpi_param_check=0")
}

func TestWhatTheLibraryLetsThrough(t *testing.T) {
	report := unchecked(t, "unchecked").Traced(t).OK(t).Analyze(t)
	wantOnce(t, report, "invalid-argument", "is not committed", "are the same memory", "is negative (-5)", "within the block of rank 0")
}

func TestAnArgumentThatHangsTheJobLeads(t *testing.T) {
	report := unchecked(t, "hang").Traced(t, "--stall-after", "1s", "--kill-on-stall").Run(t).Analyze(t)
	report.WantFirst(t, "invalid-argument").WantText(t, "the tag is negative (-9)", lineOf(t, "hang"))
}
