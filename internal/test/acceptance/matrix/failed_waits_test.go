package matrix

import (
	"testing"

	"mpitrace/internal/test/mpitest"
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
	// With threads, Open MPI 4 hangs in this program by itself.
	t.Run("threads", func(t *testing.T) { check("threads")(t, mpitest.OpenMPI5) })
}
