package order

import (
	"testing"

	"mpitrace/internal/test/mpitest"
)

const source = "internal/test/acceptance/order/testdata/order.c"

func TestFaultsOfOrder(t *testing.T) {
	const threads, race, mismatch = "thread-misuse", "message-race", "collective-mismatch"
	for _, c := range []struct {
		fault, kind, severity, phrase string
		ranks                         int
		hangs                         bool
		culprits                      []int
	}{
		{"worker", threads, "warning", "meet (order.c:", 1, false, []int{0}},
		{"finalize", threads, "warning", "finalize (order.c:", 1, false, []int{0}},
		{"at-once", threads, "error", "receive_late (order.c:", 2, true, []int{0}},
		{"race", race, "note", "race (order.c:", 3, false, []int{0}},
		{"bcast", mismatch, "error", "lone_bcast (order.c:", 2, false, []int{0, 1}},
		{"gather", mismatch, "error", "rank 0 expects 8 bytes", 2, false, []int{0}},
		{"gatherv", mismatch, "error", "rank 2 provides 4 bytes", 3, false, []int{2}},
		{"nap", "deadlock", "error", "MPI_Iprobe", 2, true, []int{1}},
	} {
		for _, lib := range []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4} {
			t.Run(c.fault+"/"+lib.Name, func(t *testing.T) {
				t.Parallel()
				job := lib.Mpirun(t, c.ranks, lib.Compile(t, source, "-pthread"), c.fault)
				job.Arg("lawful").Traced(t).OK(t).Analyze(t).WantNone(t, c.kind)

				var flags []string
				if c.hangs {
					flags = []string{"--stall-after", "2s", "--kill-on-stall"}
				}
				report := job.Traced(t, flags...).Run(t).Analyze(t)
				if f := report.Want(t, c.kind).WantCulprits(t, c.culprits...).WantText(t, c.phrase); f.Severity != c.severity {
					t.Errorf("want the severity %s, got %v", c.severity, f)
				}
				if c.severity == "error" {
					report.WantFirst(t, c.kind)
				}
			})
		}
	}
}

func TestThreadsBeyondTheLevelLeaveTheCountsExact(t *testing.T) {
	t.Parallel()
	lib := mpitest.OpenMPI4
	report := lib.Mpirun(t, 1, lib.Compile(t, source, "-pthread"), "storm").Traced(t).OK(t).Analyze(t)
	report.WantNone(t, "unmatched-message").Want(t, "thread-misuse")
	if waits := report.Function("MPI_Wait").Calls; waits != 3*2*20000 {
		t.Errorf("%d waits were counted: %v", waits, report)
	}
}
