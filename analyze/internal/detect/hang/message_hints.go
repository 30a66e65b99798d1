package hang

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// messageHints says what else is known about the first few unmatched transfers.
func messageHints(m *model.Model, waits []*waitfor.Wait) []report.Statement {
	var hints []report.Statement
	for _, w := range waits[:min(len(waits), detect.MostLines)] {
		if isLibrarys(m, w) {
			continue
		}
		for need := range w.Unmet {
			if receives(need) && need.Peer >= 0 {
				hints = receiveHints(m, w, need)
			} else if need.Transfer != nil && need.Transfer.Sends {
				hints = sendHints(m, w, need)
			}
			if len(hints) > 0 {
				return hints
			}
			break
		}
	}
	return nil
}

func sendHints(m *model.Model, w *waitfor.Wait, need *waitfor.Need) []report.Statement {
	c := need.Transfer.Channel
	if c == nil || c.Folded || c.Largest == 0 || c.Largest >= need.Transfer.Bytes || need.Certain {
		return nil
	}
	completed, blocked := report.ContrastBytes(c.Largest, need.Transfer.Bytes)
	return []report.Statement{report.Say("the largest send from %s to %s that completed was %s; the one that blocks is %s, likely more than the library buffers",
		report.Rank(w.Rank), report.Rank(c.To), completed, blocked)}
}

func receiveHints(m *model.Model, w *waitfor.Wait, need *waitfor.Need) []report.Statement {
	comm, tag := need.Origin.Comm, need.Transfer.Tag
	var hints []report.Statement
	if c := m.Messages.OfTag(comm, need.Peer, w.Rank, tag); c != nil && c.Sent > 0 && c.Unmatched() == 0 && !need.Transfer.Doubted {
		hint := report.Say("%s has sent %s with %s, and %s waits for a %s", report.Rank(need.Peer), report.Count(c.Sent, "message"), report.Tag(tag), report.Rank(w.Rank), report.Ordinal(c.Sent+1))
		if wildcard := takenByWildcard(m, w, need); wildcard != nil {
			hint = hint.Then(report.Say("; the last went to the wildcard %s", m.CallAt(wildcard)))
		}
		hints = append(hints, hint)
	}
	for _, c := range m.Messages.Unreceived(w.Rank) {
		if c.LastSend != nil && c.From == need.Peer {
			hints = append(hints, m.DescribeUnreceived(c))
			break
		} else if c.LastSend != nil && c.Comm == comm && c.Tag == tag && c.Holds(c.Tag) {
			hints = append(hints, report.Say("same tag, other sender: %s", m.DescribeUnreceived(c)))
			break
		}
	}
	if c := misdirected(m, w, need); c != nil {
		hints = append(hints, report.Say("same tag, other destination: %s", m.DescribeUnreceived(c)))
	}
	return hints
}

// takenByWildcard returns the wildcard receive that took the last message of an awaited kind, or nil.
func takenByWildcard(m *model.Model, w *waitfor.Wait, need *waitfor.Need) *trace.Signature {
	if !receives(need) {
		return nil
	}
	c := m.Messages.LastTook(need.Origin.Comm, need.Peer, w.Rank, need.Transfer.Tag)
	if c == nil || c.LastReceive == nil || c.LastReceive.Peer != trace.AnySource {
		return nil
	}
	return c.LastReceive
}

// misdirected returns a message like the awaited one that its sender gave to a rank which went on
// without it, or nil.
func misdirected(m *model.Model, w *waitfor.Wait, need *waitfor.Need) *ledger.Channel {
	use := m.Ledgers.Use(need.Peer, need.Origin.Comm)
	if use == nil {
		return nil
	}
	for _, sent := range use.Sent {
		c := m.Messages.Channel(use.ID, need.Peer, sent.Peer, sent.Tag)
		if sent.Tag == need.Transfer.Tag && sent.Peer != w.Rank && c != nil && c.LastSend != nil && c.Holds(sent.Tag) && !awaitsMessage(m, c.To) {
			return c
		}
	}
	return nil
}

func awaitsMessage(m *model.Model, rank int32) bool {
	return slices.ContainsFunc(m.Graph.Of(rank), func(w waitfor.Wait) bool { return w.Has(waitfor.Message) || w.Has(waitfor.AnyMessage) })
}
