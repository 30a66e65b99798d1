package model

import (
	"slices"

	"mpitrace/trace"
)

// ExitStatus returns the status of the command that was run, where it speaks for this job. A script or
// another job may have set it, so then it does not count against ranks that are seen to have succeeded.
func (m *Model) ExitStatus() (status int, known bool) {
	run := m.EndedRun()
	if run == nil || run.End == 0 || run.Program == "mpitrace exec" {
		return 0, false
	}
	if run.Status != 0 && (m.Job.OneOfSeveral || !run.RanLauncher()) && m.allSucceeded() || run.KilledOnStall && m.Completed {
		return 0, false
	}
	return run.Status, true
}

func (m *Model) allSucceeded() bool {
	for r := range m.Job.Ranks {
		if !r.Finalized || !succeeded(r.End) {
			return false
		}
	}
	return m.Job.HasRanks()
}

func succeeded(end *trace.End) bool { return end != nil && end.Kind == trace.Exited && end.Status == 0 }

func failedAfterFinalize(r *trace.Rank) bool {
	return r.Finalized && r.End != nil && r.End.Kind == trace.Exited && r.End.Status != 0
}

// Succeeded reports whether a job came through MPI_Finalize, and nothing shows a failure after it.
func (m *Model) Succeeded() bool {
	status, _ := m.ExitStatus()
	for r := range m.Job.Ranks {
		if failedAfterFinalize(r) {
			return false
		}
	}
	return m.Completed && len(m.FirstEnded) == 0 && status == 0
}

// onlyStale reports whether a job ran to its end, though the last state of some ranks is from before they
// had finalized. A script may hide its launcher's status, so there a long wait still counts.
func (m *Model) onlyStale() bool {
	run := m.Job.Run
	if m.Live || run == nil || run.End == 0 || run.Status >= timeoutStatus || run.Signal != "" || run.Program == "mpitrace exec" || !m.Job.Frozen.IsZero() {
		return false
	}
	finalizing := func(r *trace.Rank) bool {
		return r.Finalized || OpenCall(r) != nil && OpenCall(r).Func.String() == "MPI_Finalize"
	}
	ranks := slices.Collect(m.Job.Ranks)
	return slices.ContainsFunc(ranks, finalizing) && !slices.ContainsFunc(ranks, func(r *trace.Rank) bool {
		switch {
		case r.Finalized:
			return false
		case !run.RanLauncher() && m.waitedLong(r):
			return true
		case r.End == nil:
			return !finalizing(r) && (run.Status != 0 || m.Job.Host(r.Rank).Final)
		}
		return run.Status != 0 || !finalizing(r) || !succeeded(r.End) && r.End.Kind != trace.Vanished
	})
}
