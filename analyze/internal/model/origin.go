package model

import (
	"path"

	"mpitrace/trace"
)

// Command returns the program of the lowest rank and, for an interpreter, its script.
func Command(job *trace.Job) string {
	for r := range job.Ranks {
		switch {
		case r.Script != "":
			return path.Base(r.Program) + " " + path.Base(r.Script)
		case r.Program != "":
			return r.Name()
		}
	}
	return ""
}

// Started returns when the first rank made its first MPI call, or else when a host was first seen,
// in nanoseconds since 1970. It is zero where no host read its clock.
func Started(job *trace.Job) (first int64) {
	note := func(at int64) {
		if first == 0 || at < first {
			first = at
		}
	}
	for _, h := range job.Hosts {
		if len(h.Clock) == 0 {
			continue
		}
		if !job.HasRanks() {
			note(h.Clock[0].Wall)
		}
		clock := h.WallClock()
		for _, r := range h.Ranks {
			note(clock.Nanos(r.Start))
		}
	}
	return first
}

// Cores counts one for each rank, or for each of its busy threads that could have a CPU.
func Cores(job *trace.Job) int {
	cores, counts := job.Size, map[string]int{}
	for r := range job.Ranks {
		if u := r.Usage; threaded(u) {
			if counts[u.CPUs] == 0 {
				counts[u.CPUs] = max(CoreCount(ParseCPUs(u.CPUs)), 1)
			}
			cores += min(u.Threads, counts[u.CPUs]) - 1
		}
	}
	return cores
}

func threaded(u *trace.Usage) bool { return u != nil && u.Threads > 1 }
