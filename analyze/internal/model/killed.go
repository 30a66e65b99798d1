package model

import (
	"slices"
	"time"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/trace"
)

// No rank can announce that it is killed, and before Linux 6.15 only its launcher is sure to learn by what.

// KillByStatus returns the signal that killed a rank according to the launcher's exit status, or "".
// Hydra exits with the signal's number, and the others add 128.
func (m *Model) KillByStatus() string {
	run := m.Job.Run
	if run == nil || run.End == 0 || !run.RanLauncher() || m.Signalled() {
		return ""
	}
	return map[int]string{9: "SIGKILL", 128 + 9: "SIGKILL", 15: "SIGTERM", 128 + 15: "SIGTERM"}[run.Status]
}

// killedAlone returns the one rank whose kill the launcher answered by killing the rest, if that shows.
func (m *Model) killedAlone(ends []ending) []ending {
	signal := m.KillByStatus()
	if signal == "" || len(ends) < 2 || slices.ContainsFunc(ends, func(e ending) bool { return e.End == nil }) {
		return nil
	}
	fits := slices.DeleteFunc(slices.Clone(ends), func(e ending) bool { return e.End.Signal != signal && e.End.Kind != trace.Vanished })
	if len(fits) == 0 {
		return nil
	}
	// One signal for all would not set the first so far apart from the rest.
	pause, rest := ends[1].at-ends[0].at, ends[len(ends)-1].at-ends[1].at
	sameHost := m.Job.Host(ends[0].Rank.Rank) == m.Job.Host(ends[1].Rank.Rank)
	only := len(fits) == 1 && fits[0].at-ends[0].at < threshold.EndedTogether
	if only || fits[0] == ends[0] && sameHost && pause > max(threshold.LauncherPause, rest) {
		return fits[:1]
	}
	return nil
}

// overtakenInDeath reports whether a rank that was outside MPI for so long had died first, though
// its end was seen after others'. A dying process can lose its core to the launcher between closing
// the launcher's socket and ours. A bystander would have been caught in a pause of its usual length.
func (m *Model) overtakenInDeath(r *trace.Rank, away time.Duration) bool {
	outside, calls := time.Duration(r.Progress-r.Start), uint64(0)
	for total := range m.Job.Totals(r) {
		outside, calls = outside-total.Time, calls+total.Calls
	}
	return m.KillByStatus() == "SIGKILL" && calls >= threshold.UsualPauseCalls && away > threshold.UnusualPause*outside/time.Duration(calls)
}
