package deaths

import (
	"strconv"
	"strings"

	"mpitrace/internal/test/mpitest"
)

// memoryLimit is that of a job that is to run out of memory.
const memoryLimit = 256 << 20

// Program returns the words that each rank runs.
func (d Death) Program(t mpitest.T) []string {
	t.Helper()
	words := []string{d.Library.Compile(t, "testdata/deaths/"+d.source), d.Name, strconv.Itoa(d.Rank), strconv.Itoa(d.Step)}
	if d.Name == "python" { // without this the rank would wait in MPI_Finalize
		words = append([]string{"/usr/bin/python3", "-m", "mpi4py"}, words...)
	}
	return words
}

func (d Death) command(t mpitest.T) mpitest.Cmd {
	t.Helper()
	return d.Library.Mpirun(t, d.Ranks, d.Program(t)...).Traced(t).Under("prlimit", "--core=0", "--stack=8388608")
}

// Run lets the job die on this machine.
func (d Death) Run(t mpitest.T) *mpitest.Result {
	t.Helper()
	switch d.Way {
	case OutOfMemory:
		t.Fatalf("only the guest may run out of memory")
	case TimeLimit:
		for seconds := 2; seconds < 60; seconds *= 2 { // until the job has had time to start
			if run := d.command(t).Under("timeout", "--foreground", strconv.Itoa(seconds)).Run(t); strings.Contains(run.Stderr, "under way") {
				return run
			}
		}
		t.Fatalf("%v never started", d)
	}
	return d.command(t).Run(t)
}

// AddTo lets the job die in a guest.
func (d Death) AddTo(t mpitest.T, guest *mpitest.Guest) mpitest.GuestJob {
	t.Helper()
	if d.Way == OutOfMemory {
		return guest.Add(d.command(t), memoryLimit)
	}
	return guest.Add(d.command(t), 0)
}
