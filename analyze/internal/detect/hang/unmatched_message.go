package hang

import (
	"fmt"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// nearMiss is a receive without a message, beside a message from its sender that no receive takes.
type nearMiss struct {
	wait *waitfor.Wait
	need *waitfor.Need
	sent *ledger.Channel
}

func receives(need *waitfor.Need) bool { return need.Transfer != nil && !need.Transfer.Sends }

// nearMisses returns at most one for each thread. A kind of message that the rank has received before
// is none: it is only waiting its turn.
func nearMisses(m *model.Model, waits []*waitfor.Wait) []nearMiss {
	var misses []nearMiss
	for _, w := range waits {
		strays := map[int32][]*ledger.Channel{}
		for _, c := range m.Messages.Unreceived(w.Rank) {
			if c.Holds(c.Tag) && c.Received == 0 && c.LastSend != nil && len(strays[c.From]) < detect.MostLines {
				strays[c.From], strays[trace.AnySource] = append(strays[c.From], c), append(strays[trace.AnySource], c)
			}
		}
		for need := range w.Unmet {
			i := slices.IndexFunc(strays[need.Peer], func(c *ledger.Channel) bool {
				return receives(need) && (c.Comm == need.Origin.Comm || c.Tag == need.Transfer.Tag || need.Transfer.Tag == trace.AnyTag)
			})
			if i >= 0 {
				misses = append(misses, nearMiss{w, need, strays[need.Peer][i]})
				break
			}
		}
	}
	return misses
}

func describeMiss(m *model.Model, miss nearMiss) string {
	c, want := miss.sent, miss.need.Transfer
	if c.Comm == want.Origin.Comm {
		return fmt.Sprintf("rank %d sent tag %d; rank %d waits for %s", c.From, c.Tag, c.To, report.Tag(want.Tag))
	}
	return fmt.Sprintf("same tag, other communicator: rank %d sent on %s; rank %d waits on %s", c.From, m.Comm(c.Comm), c.To, m.Comm(want.Origin.Comm))
}

func nearMissFinding(m *model.Model, misses []nearMiss, waits []*waitfor.Wait) report.Finding {
	first := misses[0]
	f := report.Finding{
		Kind: report.UnmatchedMessage, Summary: report.Text("a message misses its receive: " + describeMiss(m, first) + "."),
		Evidence: []report.Statement{
			report.Say("rank %d waits %s", first.wait.Rank, m.WaitingIn(first.wait, first.need)),
			report.Say("rank %d called %s, which no receive matches", first.sent.From, m.InFull(first.sent.LastSend)),
		},
		Advice: []report.Statement{report.Text("Make the two calls agree in tag and communicator. If they are meant to differ, receive the messages in the order of sending.")},
	}
	if c := m.Messages.OfTag(first.need.Origin.Comm, first.sent.From, first.wait.Rank, first.need.Transfer.Tag); c != nil && c.Received > 0 {
		f.Evidence = append(f.Evidence, report.Say("until then they agreed: %s of the awaited kind arrived", words.Count(c.Received, "message")))
	}
	if !slices.ContainsFunc(m.Graph.Of(first.sent.From), func(w waitfor.Wait) bool { return w.Call == first.sent.LastSend }) {
		f.Evidence = append(f.Evidence, report.Say("rank %d went on, and %s", first.sent.From, m.WhereIs(first.sent.From)))
	}
	if len(misses) > 1 {
		f.Evidence = append(f.Evidence, report.Say("likewise, %s (%s in all)", describeMiss(m, misses[1]), words.Count(len(misses), "receive")))
	}
	var senders, receivers []int32
	for _, miss := range misses {
		senders, receivers = append(senders, miss.sent.From), append(receivers, miss.wait.Rank)
	}
	blameStuck(m, &f, commonEnd(report.RankSet(senders), report.RankSet(receivers)), waits)
	detect.SetCall(m, &f, first.wait)
	return f
}

// commonEnd returns the rank that is at one end of all of several broken transfers, or else both ends.
func commonEnd(these, others []int32) []int32 {
	switch {
	case len(these) == 1 && len(report.Without(others, these)) > 1:
		return these
	case len(others) == 1 && len(report.Without(these, others)) > 1:
		return others
	}
	return slices.Concat(these, others)
}

// messageHints says what else is known about the first few unmatched transfers.
func messageHints(m *model.Model, waits []*waitfor.Wait) []string {
	var hints []string
	for _, w := range waits[:min(len(waits), detect.MostLines)] {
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

func sendHints(m *model.Model, w *waitfor.Wait, need *waitfor.Need) []string {
	c := need.Transfer.Channel
	if c == nil || c.Folded || c.Largest == 0 || c.Largest >= need.Transfer.Bytes || need.Certain {
		return nil
	}
	completed, blocked := words.ContrastSizes(c.Largest, need.Transfer.Bytes)
	return []string{fmt.Sprintf("the largest send from rank %d to rank %d that completed was %s; the one that blocks is %s, likely more than the library buffers",
		w.Rank, c.To, completed, blocked)}
}

func receiveHints(m *model.Model, w *waitfor.Wait, need *waitfor.Need) []string {
	comm, tag := need.Origin.Comm, need.Transfer.Tag
	var hints []string
	if c := m.Messages.OfTag(comm, need.Peer, w.Rank, tag); c != nil && c.Sent > 0 && c.Unmatched() == 0 && !need.Transfer.Doubted {
		hint := fmt.Sprintf("rank %d has sent %s with tag %d, and rank %d waits for a %s", need.Peer, words.Count(c.Sent, "message"), tag, w.Rank, words.Ordinal(c.Sent+1))
		if wildcard := takenByWildcard(m, w, need); wildcard != nil {
			hint += "; the last went to the wildcard " + m.CallAt(wildcard).String()
		}
		hints = append(hints, hint)
	}
	for _, c := range m.Messages.Unreceived(w.Rank) {
		if c.LastSend != nil && c.From == need.Peer {
			hints = append(hints, m.DescribeUnreceived(c).String())
			break
		} else if c.LastSend != nil && c.Comm == comm && c.Tag == tag && c.Holds(c.Tag) {
			hints = append(hints, "same tag, other sender: "+m.DescribeUnreceived(c).String())
			break
		}
	}
	if c := misdirected(m, w, need); c != nil {
		hints = append(hints, "same tag, other destination: "+m.DescribeUnreceived(c).String())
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
