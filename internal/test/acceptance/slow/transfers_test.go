package slow

import (
	"testing"

	"mpitrace/internal/test/mpitest"
)

func TestTransfersThatMoveOnlyInTheWait(t *testing.T) {
	lab, lib := mpitest.NewLab(t, 2, 1), mpitest.OpenMPI4
	lab.Fault(t, "slow", "h2", 0, "400mbit")
	app := lib.Compile(t, "internal/test/acceptance/slow/testdata/overlap.c")
	analyze := func(manner string) *mpitest.Report {
		return lab.Mpirun(t, lib, 2, app, manner).Traced(t).OK(t).Analyze(t)
	}
	analyze("work").Want(t, "no-overlap").WantText(t, "MPI_Waitall", "overlap.c:", "MPI_Testall")
	analyze("test").WantNone(t, "no-overlap")
}

func TestAFloodOfEarlyMessages(t *testing.T) {
	const source = "internal/test/acceptance/slow/testdata/flood.c"
	onBoth(t, func(t *testing.T, lib *mpitest.Library) {
		run(t, lib, 2, source, "reversed", "18000").Analyze(t).Want(t, "message-flood").WantCulprits(t, 0).WantText(t, "MPI_Recv", "flood.c:")
		run(t, lib, 2, source, "in-order", "5000").Analyze(t).WantNone(t, "message-flood")
	})
}
