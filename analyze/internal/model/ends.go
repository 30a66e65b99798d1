package model

import (
	"cmp"
	"slices"
	"time"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// When one rank dies, the launcher kills the rest, and when the user ends the job it kills them
// all. This file tells the rank that left by itself from those that were ended with the job.

var crashSignals = []string{"SIGSEGV", "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGTRAP", "SIGSYS", "SIGXFSZ", "SIGPIPE"}

func Crashed(end *trace.End) bool { return end != nil && slices.Contains(crashSignals, end.Signal) }

// OpenCall returns the call that a rank's first thread within MPI is in, or nil.
func OpenCall(r *trace.Rank) *trace.Signature {
	if i := slices.IndexFunc(r.Threads, func(t trace.Thread) bool { return t.Open != nil }); i >= 0 {
		return r.Threads[i].Open
	}
	return nil
}

func Aborts(r *trace.Rank) bool {
	return r.End != nil && r.End.Kind == trace.Aborted || slices.ContainsFunc(r.Threads, func(t trace.Thread) bool {
		return t.Open != nil && t.Open.Func.Info().Class == calls.Abort
	})
}

// calledTooLate reports whether a rank ended in a call that it made after MPI_Finalize.
func calledTooLate(r *trace.Rank) bool {
	return r.Finalized && r.End != nil && slices.ContainsFunc(r.Threads, func(t trace.Thread) bool {
		return t.Open != nil && t.Last != nil && t.Last.Func.String() == "MPI_Finalize"
	})
}

// EndedItself reports whether a rank's end looks like its own doing and not like a kill.
func EndedItself(r *trace.Rank) bool {
	return Aborts(r) || LibraryAborted(r) || Crashed(r.End) || r.End != nil && r.End.Kind == trace.Exited
}

type ending struct {
	*trace.Rank
	at time.Duration // on the wall clock
}

func (m *Model) findFirstEnded() {
	var ends []ending
	var last time.Duration // the latest moment at which a rank is known to have been there
	for rank, p := range m.Processes {
		if p.Rank == nil || (p.Finalized || m.Completed) && !failedAfterFinalize(p.Rank) && !Crashed(p.End) && !calledTooLate(p.Rank) && !LibraryAborted(p.Rank) {
			continue
		}
		at := time.Duration(m.wall(int32(rank), p.Now))
		if last = max(last, at); p.End != nil && !p.End.Later || Aborts(p.Rank) {
			ends = append(ends, ending{p.Rank, at})
		}
	}
	slices.SortStableFunc(ends, func(a, b ending) int { return cmp.Compare(a.at, b.at) })
	m.findStop(ends, last)
	for _, e := range m.firstToEnd(ends, last) {
		m.FirstEnded = append(m.FirstEnded, e.Rank.Rank)
		m.Processes[e.Rank.Rank].Gone = true
	}
}

func (m *Model) firstToEnd(ends []ending, last time.Duration) []ending {
	if len(ends) == 0 {
		return nil
	}
	if victims := m.memoryVictims(ends); victims != nil {
		return victims
	}
	first := ends[0]
	Those := func(pick func(ending) bool) []ending {
		return slices.DeleteFunc(slices.Clone(ends), func(e ending) bool { return !pick(e) })
	}
	alike := func(to ending) []ending {
		return Those(func(e ending) bool {
			return sameEnd(e.Rank, to.Rank) && ((e.at-to.at).Abs() <= threshold.EndedTogether || e.Finalized && to.Finalized)
		})
	}
	if !EndedItself(first.Rank) && m.hungBefore(first) {
		return nil
	}
	if m.Stop.Handled || m.askedToEnd(alike(first)) && m.killedAlone(ends) == nil {
		return nil
	}
	if m.Stop.at != 0 && !m.Live {
		last = min(last, m.Stop.at) // ranks may take long to leave once they are asked
	}
	// The job went on without it.
	if last-first.at > threshold.KillGrace || m.Live && last-first.at > threshold.EndedTogether && !m.Signalled() ||
		!m.Job.Frozen.IsZero() && last-first.at > threshold.EndedTogether {
		return alike(first)
	}
	if m.Signalled() {
		return Those(func(e ending) bool {
			return EndedItself(e.Rank) && e.at < first.at+threshold.EndedTogether && last-e.at > threshold.BeforeSignal
		})
	}
	// The clocks of different hosts may disagree, so a rank's own act outranks an earlier kill. An
	// exit from within a call may be the library's answer to the death of a peer.
	for _, e := range ends {
		if m.answeredAnEnd(e, first) {
			continue
		}
		if Aborts(e.Rank) || erredByItself(e.Rank) || EndedItself(e.Rank) && (Crashed(e.End) || OpenCall(e.Rank) == nil) {
			if sameHost := m.Job.Host(e.Rank.Rank) == m.Job.Host(first.Rank.Rank); EndedItself(first.Rank) || !sameHost || e.at-first.at < threshold.EndedTogether {
				return alike(e)
			}
		}
	}
	if rejected := Those(func(e ending) bool { return !m.Objection(e.Rank).IsZero() }); len(rejected) > 0 && !m.waitedLong(rejected[0].Rank) {
		return rejected
	}
	if killed := m.killedAlone(ends); killed != nil {
		return killed
	}
	if group := alike(first); EndedItself(first.Rank) || m.singledOut(group, ends, last) {
		return group
	}
	// Hydra answers any death with SIGKILL for the rest, and so fast that the order may not show.
	odd := Those(func(e ending) bool { return e.End != nil && e.End.Signal != "SIGKILL" })
	if len(odd) == 1 && odd[0].End.Signal != "" && len(ends) > 1 && m.Job.Run != nil {
		return odd
	}
	return m.missed(ends)
}

// hungBefore reports whether a rank died waiting in a job that had long stood still. Then its death
// is the end of a hang, as by a watchdog or the user's kill, and not the cause.
func (m *Model) hungBefore(e ending) bool {
	for rank, p := range m.Processes {
		if p.Rank != nil && e.at-time.Duration(m.wall(int32(rank), max(p.Progress, p.Start))) < min(m.StallAfter, threshold.KillGrace) {
			return false
		}
	}
	return slices.ContainsFunc(e.Threads, InMPI)
}

// askedToEnd reports whether the first ranks to end obeyed a request to the whole job. Signals reach
// hosts at different times, and other ranks may first write a checkpoint.
func (m *Model) askedToEnd(group []ending) bool {
	first := group[0]
	signal := requestBehind(first.Rank)
	switch {
	case m.Live:
		return false
	case !m.Stop.TimeLimit.IsZero() && m.Stop.at == 0 && !Crashed(first.End):
		return signal != "" || m.atDeadline(first.at)
	case signal == "":
		return false
	case 2*len(group) > len(m.Processes):
		return true
	}
	// A launcher that saw one rank die of a signal has that signal in its status.
	run := m.EndedRun()
	return run != nil && first.End.Signal != "" && !statusNames(run.Status, signal) && m.isWholeHost(group)
}

func statusNames(status int, signal string) bool {
	return status&^128 == map[string]int{"SIGHUP": 1, "SIGINT": 2, "SIGUSR1": 10, "SIGUSR2": 12, "SIGTERM": 15, "SIGXCPU": 24}[signal]
}

func (m *Model) isWholeHost(group []ending) bool {
	host := m.Job.Host(group[0].Rank.Rank)
	return len(slices.DeleteFunc(slices.Clone(group), func(e ending) bool { return m.Job.Host(e.Rank.Rank) != host })) == len(host.Ranks)
}

func sameEnd(a, b *trace.Rank) bool {
	if Aborts(a) || Aborts(b) {
		return Aborts(a) == Aborts(b)
	}
	return a.End.Kind == b.End.Kind && a.End.Signal == b.End.Signal && a.End.Status == b.End.Status && LibraryErrorOf(a).Class == LibraryErrorOf(b).Class
}

func (m *Model) waitedLong(r *trace.Rank) bool {
	return time.Duration(m.Processes[r.Rank].Now-max(r.Progress, r.Start)) > threshold.KillGrace
}

// singledOut reports whether the first ranks to be killed were killed apart from the job: they are
// few, and died well before the others or of something else. Launchers start with SIGTERM.
func (m *Model) singledOut(group, ends []ending, last time.Duration) bool {
	first := group[0]
	if 2*len(group) > len(m.Processes) || len(group) == len(ends) && last-first.at <= threshold.EndedTogether {
		return false
	}
	if first.End.Signal == "SIGKILL" && slices.ContainsFunc(ends, func(e ending) bool { return e.End != nil && e.End.Signal == "SIGTERM" }) {
		return true
	}
	return len(group) == len(ends) || ends[len(group)].at-first.at > threshold.EndedTogether || EndedItself(ends[len(group)].Rank)
}

// missed covers a launcher that kills the rest in the same way and at once. The evidence is then
// that one rank died first and outside MPI, and that all others had only just come to wait.
func (m *Model) missed(ends []ending) []ending {
	var outside []ending
	for _, e := range ends {
		if !slices.ContainsFunc(e.Threads, InMPI) {
			outside = append(outside, e)
		}
	}
	orderly := !slices.ContainsFunc(m.Job.Hosts, func(h *trace.Host) bool { return !h.Final })
	if len(outside) != 1 || len(ends) < 2 || !orderly || outside[0].End.Signal == "SIGTERM" || outside[0].End.Signal == "SIGINT" {
		return nil
	}
	e := outside[0]
	away := time.Duration(m.Processes[e.Rank.Rank].Now - e.Progress)
	if away < threshold.EndedTogether && (e.at-ends[0].at < threshold.KillLoop || m.overtakenInDeath(e.Rank, away)) || e == ends[0] && ends[1].at-e.at > threshold.KillLoop && m.Job.Run != nil {
		return outside
	}
	return nil
}
