package death_test

import (
	"testing"
	"time"

	"mpitrace/analyze/report"
	"mpitrace/internal/test/storytest"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func meetFatalError(r *tracetest.Rank, e trace.FatalError) {
	e.TID = r.TID()
	r.End(trace.End{Kind: trace.LibraryAborted, FatalError: &e})
}

func TestLibraryEndsTheJob(t *testing.T) {
	const mpich = "Abort(1) on node 1 (rank 1 in comm 0): Fatal error in "
	for name, c := range map[string]struct {
		tell   func(*tracetest.Rank)
		fatal  trace.FatalError
		call   string
		phrase string
	}{
		"tag above the limit": {
			func(r *tracetest.Rank) { r.Send(0, 40000, 4).At("app.c:7").Hang() },
			trace.FatalError{TagLimit: 32767, Message: []string{"MPI_Send: MPI_ERR_TAG: invalid tag"}},
			"MPI_Send", "(app.c:7): the tag 40000 is above MPI_TAG_UB, which is 32767 here",
		},
		"the library's reason outranks what the arguments suggest": {
			func(r *tracetest.Rank) { r.Send(0, 0, trace.UnknownSize).Hang() },
			trace.FatalError{FileLimit: 256, Message: []string{mpich + "PMPI_Send: Invalid buffer pointer, error stack:",
				"PMPI_Send(120): MPI_Send(buf=(nil), count=1) failed", "PMPI_Send(79).: Null buffer pointer"}},
			"MPI_Send", `: it reported "Invalid buffer pointer: Null buffer pointer".`,
		},
		"a call that is not recorded": {
			func(*tracetest.Rank) {},
			trace.FatalError{Message: []string{mpich + "internal_Cart_rank: Invalid topology"}},
			"MPI_Cart_rank", `the library ended rank 1 in MPI_Cart_rank: it reported "Invalid topology".`,
		},
		"an assertion of the library, out of descriptors": {
			func(r *tracetest.Rank) { r.Barrier().Hang() },
			trace.FatalError{FileLimit: 1024, Message: []string{"Assertion failed in file shm.c at line 6: 100%s"}},
			"MPI_Barrier", "limit of 1,024 open files.\nthe library reported \"Assertion failed in file shm.c at line 6: 100%s\"",
		},
	} {
		t.Run(name, func(t *testing.T) {
			j := tracetest.New(2)
			j.Quiet = time.Millisecond
			j.Rank(0).Kill("SIGKILL") // outside MPI, and seen to end first
			c.tell(j.Rank(1))
			meetFatalError(j.Rank(1), c.fatal)
			f := storytest.WantKinds(t, storytest.ReportOn(t, j.Build(t)), report.RankExited)
			storytest.WantBlame(t, f, []int32{1}, c.phrase)
			if f.Death != report.DeathByLibraryAbort || f.Call != c.call {
				t.Errorf("got %s in %q, want a library-abort in %s", f.Death, f.Call, c.call)
			}
		})
	}
}

func TestLibraryThatLostAPeerIsNotTheCause(t *testing.T) {
	j := tracetest.New(2)
	j.Quiet = time.Millisecond
	j.Rank(0).Kill("SIGKILL")
	j.Rank(1).Recv(0, 0, 4).Hang()
	meetFatalError(j.Rank(1), trace.FatalError{Message: []string{"Abort(1) on node 1: Fatal error in PMPI_Recv: Other MPI error, error stack:",
		"MPIDI_OFI_handle_cq_error(593): OFI poll failed (Input/output error)"}})
	f := storytest.WantKinds(t, storytest.ReportOn(t, j.Build(t)), report.RankExited)
	storytest.WantBlame(t, f, []int32{0}, "afterwards rank 1 met a fatal error in MPI")
}
