package matrix

import (
	"testing"

	"mpitrace/internal/mpitest"
)

func TestFailedWaitsDoWhatTheyDoUntraced(t *testing.T) {
	t.Parallel()
	const source = programs + "failed_waits.c"
	check := func(mode string) func(*testing.T, *mpitest.Library) {
		return func(t *testing.T, lib *mpitest.Library) {
			run := wantUnchanged(t, lib.Mpirun(t, 2, lib.Compile(t, source), mode))
			checkTrace(t, run.Trace(), source)
		}
	}
	onEach(t, mpitest.Libraries, check("single"))
	t.Run("threads", func(t *testing.T) {
		onEach(t, []*mpitest.Library{mpitest.OpenMPI4, mpitest.OpenMPI5}, check("threads"))
	})
}
