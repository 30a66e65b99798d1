package slow

import (
	"runtime"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

func threaded(t *testing.T, seconds string, flags ...string) mpitest.Cmd {
	t.Helper()
	mpitest.Need(t, runtime.NumCPU() > 1, "a binding needs a core to leave out")
	lib := mpitest.MPICH4
	return lib.Mpirun(t, 1, flags...).Arg(lib.Compile(t, "internal/test/acceptance/slow/testdata/threads.c", "-fopenmp"), seconds)
}

func TestThreadsBoundToOneCore(t *testing.T) {
	threaded(t, "2", "-bind-to", "hwthread").With("OMP_NUM_THREADS=4").Traced(t).OK(t).Analyze(t).
		Want(t, "cpu-oversubscribed").WantCulprits(t, 0).WantText(t, "4 busy threads on 1 core", "mpiexec -bind-to core:")

	// On a busy machine the twin may lose its core, but not to its idle helper.
	twin := threaded(t, "1", "-bind-to", "hwthread").With("OMP_NUM_THREADS=1").Traced(t).OK(t).Analyze(t)
	if strings.Contains(twin.JSON, "busy threads") {
		t.Errorf("one busy thread is blamed: %v", twin)
	}
}
