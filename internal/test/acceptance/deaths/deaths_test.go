package deaths_test

import (
	"cmp"
	"testing"

	"mpitrace/internal/test/deaths"
	"mpitrace/internal/test/mpitest"
)

func wantRight(t *testing.T, d deaths.Death, report *mpitest.Report) *mpitest.Report {
	t.Helper()
	if verdict := d.Judge(report); verdict != deaths.Right {
		t.Fatalf("%v is %s in %v", d, verdict, report)
	}
	return report
}

// One round has each way once. "make bench ROWS=deaths" goes on from there.
func TestEveryWayToDie(t *testing.T) {
	round, _ := deaths.Draw(1, len(deaths.Ways)-1, 0)
	// Where the launcher ends the other ranks by the victim's signal, only time tells who was first.
	otherSignal := map[string]*mpitest.Library{"sigkill": mpitest.OpenMPI4, "sigterm": mpitest.MPICH4}
	for _, d := range round {
		d.Library = cmp.Or(otherSignal[d.Name], d.Library)
		t.Run(d.Name, func(t *testing.T) { wantRight(t, d, d.Run(t).Analyze(t)) })
	}
}
