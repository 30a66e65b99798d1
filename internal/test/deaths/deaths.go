// Package deaths makes real jobs die in a known way, rank and step, and judges the reports on them.
package deaths

import (
	"fmt"
	"math/rand/v2"
	"slices"

	"mpitrace/internal/test/mpitest"
)

// A Way is one way to die.
type Way struct {
	Name   string // the program's first argument
	Cause  string // the "death" that the report must give
	source string // in testdata/deaths
}

// The ways that need more than a program.
var (
	// OutOfMemory is provoked only in the guest.
	OutOfMemory = Way{"memory", "out-of-memory", "die.c"}
	// TimeLimit has no culprit. The guest is too slow for a limit that is soon reached.
	TimeLimit = Way{"time-limit", "time-limit", "die.c"}
)

// Ways has every way.
var Ways = []Way{
	{"null", "crash", "die.c"},
	{"stack-overflow", "crash", "die.c"},
	{"bus", "crash", "die.c"},
	{"divide", "crash", "die.c"},
	{"illegal", "crash", "die.c"},
	{"abort", "abort", "die.c"},
	{"assert", "abort", "die.c"},
	{"mpi-abort", "abort", "die.c"},
	{"c++", "exception", "throw.cpp"},
	{"python", "exception", "raise.py"},
	{"fortran", "exit", "unread.f90"}, // its runtime calls exit
	{"exit", "exit", "die.c"},
	{"late-status", "exit", "die.c"},
	{"bad-rank", "library-abort", "die.c"},
	{"bad-count", "library-abort", "die.c"},
	{"sigkill", "killed", "die.c"},
	{"sigterm", "killed", "die.c"},
	OutOfMemory,
	TimeLimit,
}

// Named returns one of Ways.
func Named(name string) Way {
	return Ways[slices.IndexFunc(Ways, func(w Way) bool { return w.Name == name })]
}

// Libraries are those that Draw uses.
var Libraries = []*mpitest.Library{mpitest.OpenMPI4, mpitest.MPICH4, mpitest.OpenMPI5}

// A Death is a job in which Rank, one of Ranks, dies in a Step.
type Death struct {
	Way
	Library           *mpitest.Library
	Ranks, Rank, Step int
}

func (d Death) String() string {
	return fmt.Sprintf("%s on %s, rank %d of %d, step %d", d.Name, d.Library, d.Rank, d.Ranks, d.Step)
}

// Draw returns deaths for this machine and for the guest. Ways are dealt in rounds, so that each
// comes about equally often, and a way changes its library from round to round. The guest begins
// with a lack of memory on each library.
func Draw(seed uint64, here, inGuest int) (local, guest []Death) {
	random := rand.New(rand.NewPCG(seed, 0))
	place := func(way Way, turn int) Death {
		d := Death{Way: way, Library: Libraries[turn%len(Libraries)], Ranks: 3 + random.IntN(2), Step: random.IntN(20)}
		if d.Rank = random.IntN(d.Ranks); way.Name == "python" {
			d.Library = mpitest.OpenMPI4 // that of Debian's mpi4py
		}
		return d
	}
	ways := slices.DeleteFunc(slices.Clone(Ways), func(w Way) bool { return w == OutOfMemory })
	random.Shuffle(len(ways), func(i, j int) { ways[i], ways[j] = ways[j], ways[i] })
	for i := range here {
		local = append(local, place(ways[i%len(ways)], i%len(ways)+i/len(ways)))
	}
	// Kills come next, since no rank can announce them.
	first := slices.Concat(slices.Repeat([]Way{OutOfMemory}, len(Libraries)), slices.Repeat([]Way{Named("sigkill"), Named("sigterm")}, 2))
	ways = append(first, slices.DeleteFunc(ways, func(w Way) bool { return w == TimeLimit || slices.Contains(first, w) })...)
	for i := range inGuest {
		guest = append(guest, place(ways[i%len(ways)], i))
	}
	return local, guest
}

// A Verdict says how well a report names a death.
type Verdict string

// The verdicts.
const (
	Right   Verdict = "right"
	Unnamed Verdict = "unnamed" // it leaves the rank or the cause open, and what it says is true
	Wrong   Verdict = "wrong"
)

// Judge compares the leading finding with what happened.
func (d Death) Judge(report *mpitest.Report) Verdict {
	if len(report.Findings) == 0 || report.Findings[0].Kind != "rank-exited" {
		return Wrong
	}
	f, culprits := report.Findings[0], []int{d.Rank}
	if d.Way == TimeLimit {
		culprits = nil
	}
	rank, cause := slices.Equal(f.Culprits, culprits), f.Death == d.Cause
	switch {
	case rank && cause:
		return Right
	case (rank || len(f.Culprits) == 0) && (cause || f.Death == "unknown" || f.Death == ""):
		return Unnamed
	}
	return Wrong
}
