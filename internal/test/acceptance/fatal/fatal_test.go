package fatal

import (
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

const source = "internal/test/acceptance/fatal/testdata/fatal_errors.c"

// lineOf returns the place of the line that ends in a comment with the name of a mistake.
func lineOf(t *testing.T, mistake string) string {
	t.Helper()
	text, err := os.ReadFile(mpitest.Path(source))
	mpitest.Must(t, err)
	i := slices.IndexFunc(strings.Split(string(text), "\n"), func(line string) bool { return strings.HasSuffix(line, "// "+mistake) })
	return fmt.Sprintf("fatal_errors.c:%d)", i+1)
}

func wantLibraryAbort(t *testing.T, run *mpitest.Result, mistake, call string) *mpitest.Finding {
	t.Helper()
	report := run.Analyze(t).WantOutcome(t, "failed")
	if mistake == "communicators" || mistake == "files" {
		report.WantFirst(t, "resource-leak").WantCulprits(t, 1).WantText(t, lineOf(t, mistake))
	} else {
		report.WantFirst(t, "rank-exited")
	}
	f := report.Want(t, "rank-exited").WantCulprits(t, 1)
	if f.Call != call || !strings.Contains(report.JSON, `"library-abort"`) || !strings.Contains(f.Summary, lineOf(t, mistake)) {
		t.Errorf("want a library-abort in %s at %s, got %v", call, lineOf(t, mistake), f)
	}
	return f
}

func TestTagAboveTheLimit(t *testing.T) {
	for _, lib := range mpitest.Libraries {
		t.Run(lib.Name, func(t *testing.T) {
			run := lib.Mpirun(t, 2, lib.Compile(t, source), "tag").Traced(t).Run(t)
			f := wantLibraryAbort(t, run, "tag", "MPI_Send")
			limit := regexp.MustCompile(`limit (\d+)`).FindStringSubmatch(run.Stdout)
			if limit == nil {
				t.Fatalf("no limit in %v", run)
			}
			f.WantText(t, "MPI_TAG_UB, which is "+limit[1])
		})
	}
}

func TestReasons(t *testing.T) {
	for _, c := range []struct {
		lib                   *mpitest.Library
		mistake, call, reason string
	}{
		{mpitest.MPICH4, "buffer", "MPI_Send", "Null buffer pointer"},
		{mpitest.MPICH4, "communicators", "MPI_Comm_dup", "run out of communicators"},
		{mpitest.MPICH4, "unrecorded", "MPI_Comm_size", "Invalid communicator"},
		{mpitest.OpenMPI5, "unrecorded", "MPI_Comm_size", "invalid communicator"},
		{mpitest.MPICH5, "truncated", "MPI_Recv", "rank 0 sent 32 B"},
		{mpitest.OpenMPI4, "files", "MPI_File_open", "limit of 256 open files"},
		{mpitest.OpenMPI4, "rank", "MPI_Send", "there is no rank 2"},
	} {
		t.Run(c.lib.Name+"/"+c.mistake, func(t *testing.T) {
			run := c.lib.Mpirun(t, 2, c.lib.Compile(t, source), c.mistake).Traced(t).Run(t)
			wantLibraryAbort(t, run, c.mistake, c.call).WantText(t, c.reason)
		})
	}
}

func TestHandledErrorIsNoAbort(t *testing.T) {
	for _, lib := range []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4, mpitest.IntelMPI} {
		t.Run(lib.Name, func(t *testing.T) {
			run := lib.Mpirun(t, 2, lib.Compile(t, source), "tag", "handle").Traced(t).OK(t).WantOutput(t, "handled")
			run.Analyze(t).WantOutcome(t, "completed").WantNone(t, "rank-exited")
		})
	}
}

func TestLibraryEndsTheJobAsItWould(t *testing.T) {
	for lib, message := range map[*mpitest.Library]string{mpitest.OpenMPI4: "", mpitest.MPICH4: "Invalid rank has value 2"} {
		t.Run(lib.Name, func(t *testing.T) {
			job := lib.Mpirun(t, 2, lib.Compile(t, source), "rank")
			job.Traced(t).Run(t).WantStatus(t, job.Run(t).Status).WantOutput(t, message)
		})
	}
}
