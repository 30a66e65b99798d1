package model

import (
	"path"

	"mpitrace/trace"
)

// Command returns the program of the lowest rank and, for an interpreter, its script.
func (m *Model) Command() string {
	for r := range m.Job.Ranks {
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
func (m *Model) Started() (first int64) {
	note := func(at int64) {
		if first == 0 || at < first {
			first = at
		}
	}
	for _, h := range m.Job.Hosts {
		if len(h.Clock) == 0 {
			continue
		}
		if !m.Job.HasRanks() {
			note(h.Clock[0].Wall)
		}
		for _, r := range h.Ranks {
			note(m.wall(r.Rank, r.Start))
		}
	}
	return first
}

// Cores counts one for each rank, or for each of its busy threads that could have a CPU.
func (m *Model) Cores() int {
	cores, counts := m.Job.Size, map[string]int{}
	for r := range m.Job.Ranks {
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
