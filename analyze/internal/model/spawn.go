package model

import (
	"slices"
	"strings"

	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/trace"
)

// outsiders counts the members of a communicator that belong to another job.
func outsiders(c *trace.Comm) (count int) {
	if c == nil {
		return 0
	}
	for _, group := range []trace.Members{c.Members, c.Remote} {
		if group.Index(trace.OutsideJob) < 0 {
			continue
		}
		for rank := range group.All {
			if rank == trace.OutsideJob {
				count++
			}
		}
	}
	return count
}

func hasComm(job *trace.Job, fits func(outsiders int) bool) bool {
	return slices.ContainsFunc(job.Hosts, func(h *trace.Host) bool {
		return slices.ContainsFunc(h.Comms, func(c *trace.Comm) bool { return fits(outsiders(c)) })
	})
}

// Spawns reports whether a job has called MPI_Comm_spawn.
func Spawns(job *trace.Job) bool {
	for r := range job.Ranks {
		if slices.ContainsFunc(r.Ledger.Totals, func(t trace.Total) bool { return strings.HasPrefix(t.Func.String(), "MPI_Comm_spawn") }) {
			return true
		}
	}
	return false
}

// Tied returns the jobs that a job has spawned or was spawned by, directly or not. A trace does not
// name the job across an intercommunicator, so one that has the size of the far group is taken for it.
func Tied(job *trace.Job, all []*trace.Job) []*trace.Job {
	reaches := func(j *trace.Job) bool { return hasComm(j, func(n int) bool { return n > 0 }) }
	if len(all) < 2 || !unfinished(job) || !reaches(job) {
		return nil
	}
	spawned := func(parent, child *trace.Job) bool {
		return hasComm(parent, func(n int) bool { return n == child.Size }) && Spawns(parent)
	}
	group, rest := []*trace.Job{job}, slices.DeleteFunc(slices.Clone(all), func(j *trace.Job) bool { return j == job || !unfinished(j) || !reaches(j) })
	for i := 0; i < len(group); i++ {
		rest = slices.DeleteFunc(rest, func(other *trace.Job) bool {
			tied := spawned(group[i], other) || spawned(other, group[i])
			if tied {
				group = append(group, other)
			}
			return tied
		})
	}
	return group[1:]
}

func unfinished(job *trace.Job) bool {
	for r := range job.Ranks {
		if !r.Finalized {
			return true
		}
	}
	return false
}

// WaitsAcross returns the threads that wait on a communicator that reaches another job.
func (m *Model) WaitsAcross() []*waitfor.Wait {
	known := map[trace.CommID]bool{}
	reaches := func(s *trace.Signature) bool {
		if _, ok := known[s.Comm]; !ok {
			known[s.Comm] = outsiders(m.Job.Comm(s.Comm)) > 0
		}
		return known[s.Comm]
	}
	return Those(m.InCalls(), func(w *waitfor.Wait) bool {
		return reaches(w.Call) || slices.ContainsFunc(w.Needs, func(n waitfor.Need) bool { return n.Origin != nil && reaches(n.Origin) })
	})
}

// addTied judges a stall together with the tied jobs. Their progress counts for a job that waits for
// them, and a job that was ended while they waited for it has stalled with them.
func (m *Model) addTied(opts Options) {
	for _, job := range opts.Tied {
		m.Tied = append(m.Tied, Build(job, Options{Code: opts.Code, ReadHistory: func(*Model) bool { return false }}))
	}
	if len(m.Tied) == 0 {
		return
	}
	waitsForThem := m.Live && len(m.WaitsAcross()) > 0
	for _, other := range m.Tied {
		switch {
		case waitsForThem && other.Live && other.sinceProgress < m.StallAfter:
			m.Stalled, m.Quiet = false, min(m.Quiet, other.sinceProgress)
		case !m.Live && !m.Completed && !m.Stalled && other.Stalled && m.sinceProgress >= m.StallAfter && len(other.WaitsAcross()) > 0:
			m.Stalled, m.Quiet = true, m.sinceProgress
		default:
			continue
		}
		m.Graph = m.buildGraph(false)
	}
}
