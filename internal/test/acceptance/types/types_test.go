// Package types checks that real jobs show the type signatures of their transfers.
package types

import (
	"slices"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

const (
	folder = "internal/test/acceptance/types/testdata/"
	kind   = "type-mismatch"
)

var libraries = []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4}

func run(t *testing.T, lib *mpitest.Library, source string, args ...string) *mpitest.Report {
	t.Helper()
	return lib.Mpirun(t, 2, append([]string{lib.Compile(t, folder+source)}, args...)...).Traced(t).Run(t).Analyze(t)
}

// wantOnly checks that there is one finding of the kind for each phrase, with the severity before the colon.
func wantOnly(t *testing.T, r *mpitest.Report, wanted ...string) {
	t.Helper()
	found := slices.DeleteFunc(slices.Clone(r.Findings), func(f *mpitest.Finding) bool { return f.Kind != kind })
	if len(found) != len(wanted) {
		t.Errorf("want %d findings, got %v", len(wanted), r)
	}
	for _, want := range wanted {
		severity, phrase, _ := strings.Cut(want, ": ")
		if !slices.ContainsFunc(found, func(f *mpitest.Finding) bool { return f.Severity == severity && strings.Contains(f.Summary, phrase) }) {
			t.Errorf("want %s, got %v", want, r)
		}
	}
}

func TestMismatchesThatPass(t *testing.T) {
	for group, wanted := range map[string][]string{
		"messages":    {"error: receives 3 x MPI_FLOAT", "error: receives 9 x MPI_FLOAT", "error: receives 5 x MPI_FLOAT", "error: receive 6 x MPI_FLOAT"},
		"collectives": {"error: in MPI_Bcast", "error: in MPI_Allgather", "error: in MPI_Gatherv", "error: in MPI_Alltoallw"},
		"others": {"error: sends 3 x {MPI_DOUBLE, 2 x MPI_INT}", "error: 2 x MPI_INT at the origin into 2 x MPI_FLOAT at the target",
			"error: 3 x MPI_FLOAT at the target into 3 x MPI_INT at the origin"},
	} {
		for _, lib := range libraries {
			t.Run(group+"/"+lib.Name, func(t *testing.T) {
				wantOnly(t, run(t, lib, "signatures.c", group, "wrong").WantOutcome(t, "completed"), wanted...)
			})
		}
	}
}

func TestMismatchIsTheCauseOfAnAbort(t *testing.T) {
	for group, phrase := range map[string]string{"truncated": "receives 4 x MPI_INT", "broadcast": "expects 4 x MPI_INT", "operation": "MPI_BXOR to 1 x MPI_DOUBLE"} {
		for _, lib := range libraries {
			t.Run(group+"/"+lib.Name, func(t *testing.T) {
				run(t, lib, "signatures.c", group, "wrong").WantOutcome(t, "failed").WantFirst(t, kind).WantText(t, phrase, "signatures.c:")
			})
		}
	}
}

func TestLawfulTwins(t *testing.T) {
	for _, lib := range libraries {
		t.Run(lib.Name, func(t *testing.T) {
			run(t, lib, "signatures.c", "all", "right").WantOutcome(t, "completed").WantNone(t, kind)
		})
	}
}

func TestFortran(t *testing.T) {
	for _, lib := range libraries {
		t.Run(lib.Name, func(t *testing.T) {
			wantOnly(t, run(t, lib, "signatures.f90"), "error: sends 3 x MPI_INTEGER", "note: 2 x MPI_REAL8")
		})
	}
}

func TestNamesOnTheStandardABI(t *testing.T) {
	run(t, mpitest.StandardABI, "signatures.c", "others", "wrong").Want(t, kind).WantText(t, "MPI_INT", "MPI_FLOAT")
}
