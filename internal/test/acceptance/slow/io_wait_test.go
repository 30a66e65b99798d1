package slow

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"mpitrace/internal/test/mpitest"
)

const ioPrograms = "internal/test/acceptance/slow/testdata/"

// onDisk returns a job of two ranks in a folder where a sync waits for something.
func onDisk(t *testing.T, lib *mpitest.Library, program string, args ...string) mpitest.Cmd {
	t.Helper()
	dir := t.TempDir()
	var system unix.Statfs_t
	mpitest.Must(t, unix.Statfs(dir, &system))
	mpitest.Need(t, system.Type != unix.TMPFS_MAGIC, "TMPDIR must be on a disk")
	return lib.Mpirun(t, 2, lib.Compile(t, ioPrograms+program)).Arg(args...).In(dir)
}

func TestASyncForEachWrite(t *testing.T) {
	onDisk(t, mpitest.OpenMPI4, "slow_fsync.c").Traced(t).OK(t).Analyze(t).
		Want(t, "io-wait").WantCulprits(t, 0).WantText(t, "state.ckpt", "slow_fsync.c:10")
}

func TestIOWaitWithoutPerfEvents(t *testing.T) {
	forbid := mpitest.OpenMPI4.Compile(t, ioPrograms+"no_perf.c")
	analysis := onDisk(t, mpitest.OpenMPI4, "output.c", "small").Traced(t).Under(forbid).OK(t).Analyze(t)
	analysis.Want(t, "io-wait").WantCulprits(t, 0).WantText(t, "small writes", "records.dat")
	if !strings.Contains(analysis.JSON, "without perf events") {
		t.Errorf("the report does not say that perf events were forbidden: %s", analysis.JSON)
	}
}

func TestSmallWritesOfMPIIO(t *testing.T) {
	onDisk(t, mpitest.MPICH4, "output.c", "mpi-small").Traced(t).OK(t).Analyze(t).
		Want(t, "io-wait").WantText(t, "small writes", "records.dat", "independent (output.c:", "16 B")
}

func TestDataWrittenWellIsNoIOWait(t *testing.T) {
	for _, way := range []string{"well", "mpi-well"} {
		onDisk(t, mpitest.OpenMPI4, "output.c", way).Traced(t).OK(t).Analyze(t).WantNone(t, "io-wait")
	}
}
