package hang

import (
	"cmp"
	"slices"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// Each function here recognises one way for a cycle to come about, and then words the finding.

// heldLock reads a cycle that runs through the lock of a window.
func heldLock(m *model.Model, f *cycleFinding) bool {
	locked := having(f.waits, waitfor.Lock)
	if len(locked) == 0 {
		return false
	}
	f.start, f.Culprits = locked[0], model.RanksOf(f.waits)
	holder := m.Graph.Holders(f.start.Rank, f.start.Call)[0]
	f.Summary = report.Say("%s waits for a window lock that %s holds, and %s can't go on to release it.", report.Rank(f.start.Rank), report.Rank(holder.Rank), report.Rank(holder.Rank))
	f.Evidence = []report.Statement{report.Say("%s took the lock with %s", report.Rank(holder.Rank), m.InFull(holder.Call))}
	f.Advice = []report.Statement{report.Text("Unlock the window before waiting for another rank, and take several locks in the same order on all ranks.")}
	return true
}

// probeRace reads a receive whose message another thread took after both had probed for it.
func probeRace(m *model.Model, f *cycleFinding) bool {
	robbed := model.Those(f.waits, func(w *waitfor.Wait) bool { return stolenProbe(m, w) != nil })
	if len(robbed) == 0 {
		return false
	}
	f.Kind, f.start, f.Culprits = report.UnmatchedMessage, robbed[0], model.RanksOf(robbed)
	f.Summary = report.Say("a thread of %s probed for a message, and another thread received it first.", report.Rank(f.start.Rank))
	f.Evidence = []report.Statement{report.Say("the thread's call before was %s; the message went to %s", m.CallAt(f.start.Thread.Last), m.CallAt(stolenProbe(m, f.start)))}
	f.Advice = []report.Statement{report.Text("Use MPI_Mprobe and MPI_Mrecv, which reserve the message for the thread that found it.")}
	return true
}

// oddCollective reads ranks that are all in collectives, most of them on one communicator.
func oddCollective(m *model.Model, f *cycleFinding) bool {
	if len(having(f.waits, waitfor.Arrival)) < len(f.waits) {
		return false
	}
	groups := model.GroupBy(f.waits, func(w *waitfor.Wait) trace.CommID { return model.OperationOf(w).Comm })
	usual := groups[0]
	if len(groups) < 2 || 2*len(usual) <= len(f.waits) {
		return false
	}
	f.start, f.Culprits = usual[0], report.Without(model.RanksOf(f.waits), model.RanksOf(usual))
	wanted, odd := model.OperationOf(f.start), model.OperationOf(groups[1][0])
	f.odd = sideOf(m, model.RanksOf(groups[1]), groups[1][0].Call)
	f.Summary = report.Say("%s in %s on %s%s, while %s for %s in %s on %s.", report.Subject(f.Culprits, "is", "are"), odd.Func, m.Comm(odd.Comm), f.odd.when(),
		report.Subject(model.RanksOf(usual), "waits", "wait"), words.Agree(len(f.Culprits), "it", "them"), wanted.Func, m.Comm(wanted.Comm))
	f.Advice = []report.Statement{report.Say("Check whether %s skipped that %s, or passes another communicator.", report.Rank(f.Culprits[0]), wanted.Func), sameCollectives}
	if comm := m.Job.Comm(wanted.Comm); comm != nil && (comm.Kind == trace.File || comm.Kind == trace.Window) {
		f.Kind = report.CollectiveMismatch
	}
	return true
}

func plainCycle(m *model.Model, f *cycleFinding) bool {
	wild, direct := having(f.waits, waitfor.AnyMessage), having(f.waits, waitfor.Message)
	f.start, f.Culprits = cmp.Or(model.Commonest(direct), model.Commonest(wild), model.Commonest(f.waits)), model.RanksOf(f.waits)
	who, need := report.Ranks(f.Culprits), model.NeedOf(f.start, trace.InvalidPeer)
	sends := model.Those(f.waits, func(w *waitfor.Wait) bool { return w.Needs[0].Transfer != nil && w.Needs[0].Transfer.Sends })
	switch {
	case len(wild) > 0 && len(direct) == 0 && (len(wild) < len(f.waits) || len(f.Culprits) == 1):
		f.Kind, f.Culprits = report.UnmatchedMessage, model.RanksOf(wild)
		f.Summary = report.Say("%s for a message from any rank, and no rank is left that could send one.", report.Subject(f.Culprits, "waits", "wait").String())
		var short []int32
		if f.Evidence, short = wildcardTally(m, f.start); len(short) > 0 {
			f.Culprits = report.RankSet(append(f.Culprits, short...))
			f.Summary = f.Summary.Then(report.Say(" It has had one fewer from %s than from each of the others.", report.Ranks(short)))
		}
		f.Advice = []report.Statement{report.Text("Count the messages: this rank expects more than the others send. One of them may have skipped its send.")}
	case len(f.Culprits) == 1:
		f.Summary = report.Say("%s waits for itself.", who)
		f.Advice = []report.Statement{report.Text("Check how the partner is computed. To exchange with oneself, use MPI_Sendrecv.")}
	case len(sends) == len(f.waits):
		f.Summary = report.Say("%s wait for each other: each sends, and none receives.", who)
		f.Advice = []report.Statement{report.Text("Use MPI_Sendrecv, or post the receive first with MPI_Irecv. A send may wait until its receive is posted.")}
	case len(sends) == 0 && len(direct)+len(wild) >= len(f.waits):
		f.Summary = report.Say("%s wait for each other: each receives, and none sends.", who)
		f.Advice = []report.Statement{report.Text("Look for a send that is skipped, goes elsewhere, or comes only after the receive. MPI_Sendrecv does both at once.")}
	case need.Reason == waitfor.Arrival:
		f.Summary = report.Say("%s wait for each other in collectives on different communicators.", who)
		f.Advice = []report.Statement{report.Text("Have all ranks use the communicators that they share in the same order.")}
	default:
		f.Summary = report.Say("%s wait for each other, and none can go on.", who)
		f.Advice = []report.Statement{report.Text("Reorder the calls on one of these ranks, or make one of them non-blocking.")}
	}
	return true
}

// wildcardTally says how many messages a wildcard receive has had, and returns the sender that
// alone is one short of all the others, if there is one.
func wildcardTally(m *model.Model, w *waitfor.Wait) (evidence []report.Statement, short []int32) {
	want := model.NeedOf(w, trace.AnySource).Transfer
	use, comm := m.Ledgers.Use(w.Rank, want.Origin.Comm), m.Job.Comm(want.Origin.Comm)
	if use == nil || comm == nil || len(comm.Remote) > 0 || !m.Job.Rank(w.Rank).CountsReceives() {
		return nil, nil
	}
	counts := map[int32]uint64{}
	for _, c := range use.Received {
		if c.Folded && want.Tag != trace.AnyTag {
			return nil, nil
		}
		if c.Tag == want.Tag || want.Tag == trace.AnyTag {
			counts[c.Peer] += c.Messages
		}
	}
	groups := model.GroupBy(report.Without(slices.Collect(comm.Members.All), []int32{w.Rank}), func(rank int32) uint64 { return counts[rank] })
	var tally []report.Statement
	for _, group := range groups {
		tally = append(tally, report.Say("%s from %s", report.Number(counts[group[0]]), report.Ranks(group)))
	}
	if len(counts) == 0 {
		return nil, nil
	}
	if len(groups) == 2 && len(groups[0]) > 1 && len(groups[1]) == 1 && counts[groups[1][0]]+1 == counts[groups[0][0]] {
		short = groups[1]
	}
	return []report.Statement{report.Say("messages with %s that %s has had, by sender: %s", report.Tag(want.Tag), report.Rank(w.Rank), report.List(tally))}, short
}

// stolenProbe returns the receive of another thread that took the message which a thread had
// probed for and now waits for, or nil.
func stolenProbe(m *model.Model, w *waitfor.Wait) *trace.Signature {
	probe := w.Thread.Last
	if probe == nil || probe.Func.Info().Class != calls.Probe || len(m.Job.Rank(w.Rank).Threads) < 2 || len(w.Needs) != 1 || !receives(&w.Needs[0]) {
		return nil
	}
	need := &w.Needs[0]
	c := m.Messages.LastTook(need.Origin.Comm, need.Peer, w.Rank, need.Transfer.Tag)
	if c == nil || probe.Comm != c.Comm || probe.Func.Info().Has(calls.Polls) && w.Polls {
		return nil
	}
	return c.LastReceive
}
