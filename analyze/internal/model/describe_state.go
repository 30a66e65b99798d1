package model

import (
	"slices"

	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// This file has the statements about threads, ranks and messages that several subjects make.

// WaitingIn reads "in MPI_Recv (4 B from rank 1, ...) at main (app.c:9)". For a wait or a poll it
// also names the request that is pending.
func (m *Model) WaitingIn(w *waitfor.Wait, need *waitfor.Need) report.Statement {
	text := report.Say("in %s", m.InFull(w.Call))
	if w.Polls {
		text = report.Say("polling %s", m.InFull(w.Call))
	}
	if need == nil || need.Origin.Func == w.Call.Func {
		return text
	}
	text = text.Then(report.Say(", on its %s", m.InFull(need.Origin)))
	// Beside a request that is surely pending, a send without a partner may well have been buffered.
	unmet := len(slices.DeleteFunc(slices.Collect(w.Unmet), func(n *waitfor.Need) bool { return n.Certain != need.Certain }))
	if all := len(w.Thread.Awaits); all > 1 && unmet > 0 && unmet <= all {
		text = text.Then(report.Say("; %d of its %d requests %s a partner", unmet, all, words.Agree(unmet, "awaits", "await")))
	}
	return text
}

// WaitLines describes threads, with a line for all that are at one place.
func (m *Model) WaitLines(waits []*waitfor.Wait, most int) []report.Statement {
	groups := GroupBy(waits, func(w *waitfor.Wait) CallLine { return m.LineOf(w.Call) })
	var lines []report.Statement
	for _, group := range groups[:min(len(groups), most)] {
		first, others := group[0], RanksOf(group)[1:]
		text := report.Say("%s waits %s", report.Rank(first.Rank), m.WaitingIn(first, NeedOf(first, trace.InvalidPeer)))
		if len(others) > 0 {
			text = text.Then(report.Say("; %s at the same line", report.Subject(others, "is", "are")))
		}
		lines = append(lines, text)
	}
	return lines
}

// WhereIs reads "is in MPI_Barrier at main (app.c:9)" or "has finalized".
func (m *Model) WhereIs(rank int32) report.Statement {
	for _, w := range m.Graph.Of(rank) {
		if w.Call != nil {
			return report.Say("is in %s", m.CallAt(w.Call))
		}
	}
	if m.Graph.Finished(rank) {
		return report.Text("has finalized")
	}
	return report.Text("is outside MPI")
}

// Ending reads "killed by SIGKILL" or "exited with status 1".
func Ending(r *trace.Rank) report.Statement {
	switch {
	case LibraryAborted(r):
		return report.Text("met a fatal error in MPI")
	case Aborts(r) && r.End != nil && r.End.Kind == trace.Aborted:
		return report.Say("called MPI_Abort with code %d", r.End.Status)
	case Aborts(r):
		return report.Say("called MPI_Abort with code %d", OpenCall(r).Tag)
	case r.End.Kind == trace.Exited:
		return report.Say("exited with status %d", r.End.Status)
	case Crashed(r.End):
		return report.Say("crashed with %s", r.End.Signal)
	case r.End.Signal != "":
		return report.Say("killed by %s", r.End.Signal)
	}
	return report.Text("vanished")
}

// HowEnded is Ending as what follows one rank or several: "were killed by SIGKILL".
func HowEnded(r *trace.Rank, ranks int) report.Statement {
	if !EndedItself(r) && r.End.Signal != "" {
		return report.Say("%s %s", words.Agree(ranks, "was", "were"), Ending(r))
	}
	return Ending(r)
}

// DescribeUnreceived says what a channel holds that no receive takes.
func (m *Model) DescribeUnreceived(c *ledger.Channel) report.Statement {
	from, to, messages := report.Rank(c.From), report.Rank(c.To), report.Count(c.Unmatched(), "message")
	if !c.OneTag() {
		return report.Say("%s has not received %s from %s on %s, of a group of tags that are counted together; the group's last send was %s",
			to, messages, from, m.Comm(c.Comm), m.InFull(c.LastSend))
	}
	return report.Say("%s has not received %s that %s sent with %s", to, messages, from, m.InFull(c.LastSend))
}

// DescribeFullWindow describes one of FullWindows.
func DescribeFullWindow(r *netmap.Route) report.Statement {
	from := r.From.Flow
	return report.Say("%s: zero window for %s; %s lie unread at %s, and %s wait behind them", r,
		report.Duration(from.Last-from.Waiting), report.Bytes(r.To.Flow.Unread), report.Rank(r.To.Rank), report.Bytes(from.Unsent))
}
