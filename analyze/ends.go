package analyze

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// When one rank dies, the launcher kills the rest, and when the user ends the job it kills them
// all. This file tells the rank that left by itself from those that were ended with the job.

const (
	// together is how close the ends of ranks are that one signal or one statement has ended.
	together = 250 * time.Millisecond
	// killGrace is longer than launchers wait between a polite signal and SIGKILL.
	killGrace = 3500 * time.Millisecond
)

var crashSignals = []string{"SIGSEGV", "SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGTRAP", "SIGSYS", "SIGXFSZ", "SIGPIPE"}

func crashed(end *trace.End) bool { return end != nil && slices.Contains(crashSignals, end.Signal) }

// openCall returns the call that a rank's first thread within MPI is in, or nil.
func openCall(r *trace.Rank) *trace.Signature {
	if i := slices.IndexFunc(r.Threads, func(t trace.Thread) bool { return t.Open != nil }); i >= 0 {
		return r.Threads[i].Open
	}
	return nil
}

func aborts(r *trace.Rank) bool {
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

// ownAct reports whether a rank's end looks like its own doing and not like a kill.
func ownAct(r *trace.Rank) bool {
	return aborts(r) || crashed(r.End) || r.End != nil && r.End.Kind == trace.Exited
}

type ending struct {
	*trace.Rank
	at time.Duration // on the wall clock
}

func (m *model) findLeavers() {
	var ends []ending
	var last time.Duration // the latest moment at which a rank is known to have been there
	for rank, p := range m.processes {
		if p.Rank == nil || p.Finalized && !crashed(p.End) && !calledTooLate(p.Rank) {
			continue
		}
		at := time.Duration(m.wall(int32(rank), p.Now))
		if last = max(last, at); p.End != nil && !p.End.Later || aborts(p.Rank) {
			ends = append(ends, ending{p.Rank, at})
		}
	}
	slices.SortStableFunc(ends, func(a, b ending) int { return cmp.Compare(a.at, b.at) })
	for _, e := range m.firstToLeave(ends, last) {
		m.leavers = append(m.leavers, e.Rank.Rank)
		m.processes[e.Rank.Rank].Gone = true
	}
}

func (m *model) firstToLeave(ends []ending, last time.Duration) []ending {
	if len(ends) == 0 {
		return nil
	}
	first := ends[0]
	those := func(pick func(ending) bool) []ending {
		return slices.DeleteFunc(slices.Clone(ends), func(e ending) bool { return !pick(e) })
	}
	alike := func(to ending) []ending {
		return those(func(e ending) bool { return sameEnd(e.Rank, to.Rank) && (e.at-to.at).Abs() <= together })
	}
	if !ownAct(first.Rank) && m.hungBefore(first) {
		return nil
	}
	// The job went on without it.
	if last-first.at > killGrace || m.report.Live && last-first.at > together && !m.signalled() || !m.job.Frozen.IsZero() && last-first.at > together {
		return alike(first)
	}
	if m.signalled() {
		return those(func(e ending) bool { return ownAct(e.Rank) && e.at < first.at+together && last-e.at > 2*time.Second })
	}
	// The clocks of different hosts may disagree, so a rank's own act outranks an earlier kill. An
	// exit from within a call may be the library's answer to the death of a peer.
	for _, e := range ends {
		if aborts(e.Rank) || ownAct(e.Rank) && (crashed(e.End) || openCall(e.Rank) == nil) {
			if sameHost := m.job.Host(e.Rank.Rank) == m.job.Host(first.Rank.Rank); ownAct(first.Rank) || !sameHost || e.at-first.at < together {
				return alike(e)
			}
		}
	}
	if rejected := those(func(e ending) bool { return m.objection(e.Rank) != "" }); len(rejected) > 0 && !m.waitedLong(rejected[0].Rank) {
		return rejected
	}
	if group := alike(first); ownAct(first.Rank) || m.singledOut(group, ends, last) {
		return group
	}
	// Hydra answers any death with SIGKILL for the rest, and so fast that the order may not show.
	odd := those(func(e ending) bool { return e.End != nil && e.End.Signal != "" && e.End.Signal != "SIGKILL" })
	if len(odd) == 1 && len(ends) > 1 && m.job.Run != nil {
		return odd
	}
	return m.missed(ends)
}

// hungBefore reports whether a rank died waiting in a job that had long stood still. Then its death
// is the end of a hang, as by a watchdog or the user's kill, and not the cause.
func (m *model) hungBefore(e ending) bool {
	for rank, p := range m.processes {
		if p.Rank != nil && e.at-time.Duration(m.wall(int32(rank), max(p.Progress, p.Start))) < min(m.threshold, killGrace) {
			return false
		}
	}
	return slices.ContainsFunc(e.Threads, inMPI)
}

// signalled reports whether mpitrace knows that the job was ended from outside.
func (m *model) signalled() bool {
	run := m.job.Run
	return run != nil && run.Signal != "" || !m.job.Frozen.IsZero()
}

func sameEnd(a, b *trace.Rank) bool {
	if aborts(a) || aborts(b) {
		return aborts(a) == aborts(b)
	}
	return a.End.Kind == b.End.Kind && a.End.Signal == b.End.Signal && a.End.Status == b.End.Status
}

func (m *model) waitedLong(r *trace.Rank) bool {
	return time.Duration(m.processes[r.Rank].Now-max(r.Progress, r.Start)) > killGrace
}

// singledOut reports whether the first ranks to be killed were killed apart from the job: they are
// few, and died well before the others or of something else. Launchers start with SIGTERM.
func (m *model) singledOut(group, ends []ending, last time.Duration) bool {
	first := group[0]
	if 2*len(group) > len(m.processes) || len(group) == len(ends) && last-first.at <= together {
		return false
	}
	if first.End.Signal == "SIGKILL" && slices.ContainsFunc(ends, func(e ending) bool { return e.End != nil && e.End.Signal == "SIGTERM" }) {
		return true
	}
	return len(group) == len(ends) || ends[len(group)].at-first.at > together || ownAct(ends[len(group)].Rank)
}

// missed covers a launcher that kills the rest in the same way and at once. The evidence is then
// that one rank died first and outside MPI, and that all others had only just come to wait.
func (m *model) missed(ends []ending) []ending {
	const instant = 2 * time.Millisecond
	var outside []ending
	for _, e := range ends {
		if !slices.ContainsFunc(e.Threads, inMPI) {
			outside = append(outside, e)
		}
	}
	orderly := !slices.ContainsFunc(m.job.Hosts, func(h *trace.Host) bool { return !h.Final })
	if len(outside) != 1 || len(ends) < 2 || !orderly || outside[0].End.Signal == "SIGTERM" || outside[0].End.Signal == "SIGINT" {
		return nil
	}
	e := outside[0]
	sudden := time.Duration(m.processes[e.Rank.Rank].Now-e.Progress) < together
	if sudden && e.at-ends[0].at < instant || e == ends[0] && ends[1].at-e.at > instant && m.job.Run != nil {
		return outside
	}
	return nil
}

// howEnded returns "was killed by SIGKILL" or "exited with status 1", for one rank or for several.
func howEnded(r *trace.Rank, ranks int) string {
	switch {
	case aborts(r) && r.End != nil && r.End.Kind == trace.Aborted:
		return fmt.Sprint("called MPI_Abort with code ", r.End.Status)
	case aborts(r):
		return fmt.Sprint("called MPI_Abort with code ", openCall(r).Tag)
	case r.End.Kind == trace.Exited:
		return fmt.Sprint("exited with status ", r.End.Status)
	case crashed(r.End):
		return "crashed with " + r.End.Signal
	case r.End.Signal != "":
		return words.Agree(ranks, "was", "were") + " killed by " + r.End.Signal
	}
	return "vanished"
}
