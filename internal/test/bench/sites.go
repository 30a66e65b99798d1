package main

import "mpitrace/internal/test/mpitest"

// addedToCall returns the nanoseconds of a call without mpitrace, and those that it adds.
func addedToCall(b *bench, job mpitest.Cmd) (plain, added float64) {
	var none, ours callTimes
	for range 4 {
		none.keepBest(b, job.OK(b))
		ours.keepBest(b, job.Traced(b).OK(b))
		b.cleanUp()
	}
	return none.fastest, ours.fastest - none.fastest
}

// benchSites sets a call from Python against the same from C, which looks for no line.
func benchSites(b *bench) {
	lib := mpitest.OpenMPI4
	script := lib.Compile(b, "testdata/programs/callcost.py")
	for _, loop := range []struct{ title, name, frames string }{
		{"p2p", "p2p", "0"}, {"allreduce", "allreduce", "0"}, {"iprobe", "iprobe", "0"}, {"8 deep in a package", "allreduce", "8"},
	} {
		_, inC := addedToCall(b, callcost(b, loop.name, 1000))
		plain, added := addedToCall(b, lib.Mpirun(b, 1, script, loop.name, "1000", "100", loop.frames).With(spinning))
		b.row(added-inC <= 100, loop.title, "at most 100 ns more than C",
			"%+.1f ns: mpitrace %+.1f in C, and %+.1f through mpi4py, %.2f times untraced", added-inC, inC, added, 1+added/plain)
	}
	plain, added := addedToCall(b, callcost(b, "dup", 100))
	b.note("dup and free, in C", "%+.0f ns a call with its callers, %.2f times untraced", added, 1+added/plain)
}
