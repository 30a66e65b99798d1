package analyze

import (
	"fmt"
	"slices"

	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/model/waitfor"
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
func (m *model) nearMisses(waits []*waitfor.Wait) []nearMiss {
	var misses []nearMiss
	for _, w := range waits {
		strays := map[int32][]*ledger.Channel{}
		for _, c := range m.messages.Unreceived(w.Rank) {
			if c.Holds(c.Tag) && c.Received == 0 && c.LastSend != nil && len(strays[c.From]) < mostLines {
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

func (m *model) describeMiss(miss nearMiss) string {
	c, want := miss.sent, miss.need.Transfer
	if c.Comm == want.Origin.Comm {
		return fmt.Sprintf("rank %d sent tag %d; rank %d waits for %s", c.From, c.Tag, c.To, tagName(want.Tag))
	}
	return fmt.Sprintf("same tag, other communicator: rank %d sent on %s; rank %d waits on %s", c.From, m.commName(c.Comm), c.To, m.commName(want.Origin.Comm))
}

func (m *model) nearMissFinding(misses []nearMiss, waits []*waitfor.Wait) Finding {
	first := misses[0]
	f := Finding{
		Kind: UnmatchedMessage, Severity: m.severityOfStuck(waits), Summary: "a message misses its receive: " + m.describeMiss(first) + ".",
		Evidence: []string{
			fmt.Sprintf("rank %d waits %s", first.wait.Rank, m.waitingIn(first.wait, first.need)),
			fmt.Sprintf("rank %d called %s, which no receive matches", first.sent.From, m.inFull(first.sent.LastSend)),
		},
		Advice: []string{"Make the two calls agree in tag and communicator. If they are meant to differ, receive the messages in the order of sending."},
	}
	if c := m.messages.OfTag(first.need.Origin.Comm, first.sent.From, first.wait.Rank, first.need.Transfer.Tag); c != nil && c.Received > 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("until then they agreed: %s of the awaited kind arrived", words.Count(c.Received, "message")))
	}
	if !slices.ContainsFunc(m.graph.Of(first.sent.From), func(w waitfor.Wait) bool { return w.Call == first.sent.LastSend }) {
		f.Evidence = append(f.Evidence, fmt.Sprintf("rank %d went on, and %s", first.sent.From, m.whereIs(first.sent.From)))
	}
	if len(misses) > 1 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("likewise, %s (%s in all)", m.describeMiss(misses[1]), words.Count(len(misses), "receive")))
	}
	var senders, receivers []int32
	for _, miss := range misses {
		senders, receivers = append(senders, miss.sent.From), append(receivers, miss.wait.Rank)
	}
	m.hedge(&f, waits)
	m.blame(&f, commonEnd(rankSet(senders), rankSet(receivers)), m.graph.Behind(waits))
	m.setCall(&f, first.wait)
	return f
}

// commonEnd returns the rank that is at one end of all of several broken transfers, or else both ends.
func commonEnd(these, others []int32) []int32 {
	switch {
	case len(these) == 1 && len(without(others, these)) > 1:
		return these
	case len(others) == 1 && len(without(these, others)) > 1:
		return others
	}
	return slices.Concat(these, others)
}

// messageHints says what else is known about the first few unmatched transfers.
func (m *model) messageHints(waits []*waitfor.Wait) []string {
	var hints []string
	for _, w := range waits[:min(len(waits), mostLines)] {
		for need := range w.Unmet {
			if receives(need) && need.Peer >= 0 {
				hints = m.receiveHints(w, need)
			} else if need.Transfer != nil && need.Transfer.Sends {
				hints = m.sendHints(w, need)
			}
			if len(hints) > 0 {
				return hints
			}
			break
		}
	}
	return nil
}

func (m *model) sendHints(w *waitfor.Wait, need *waitfor.Need) []string {
	c := need.Transfer.Channel
	if c == nil || c.Folded || c.Largest == 0 || c.Largest >= need.Transfer.Bytes || need.Certain {
		return nil
	}
	completed, blocked := words.ContrastSizes(c.Largest, need.Transfer.Bytes)
	return []string{fmt.Sprintf("the largest send from rank %d to rank %d that completed was %s; the one that blocks is %s, likely more than the library buffers",
		w.Rank, c.To, completed, blocked)}
}

func (m *model) receiveHints(w *waitfor.Wait, need *waitfor.Need) []string {
	comm, tag := need.Origin.Comm, need.Transfer.Tag
	var hints []string
	if c := m.messages.OfTag(comm, need.Peer, w.Rank, tag); c != nil && c.Sent > 0 && c.Unmatched() == 0 && !need.Transfer.Doubted {
		hint := fmt.Sprintf("rank %d has sent %s with tag %d, and rank %d waits for a %s", need.Peer, words.Count(c.Sent, "message"), tag, w.Rank, words.Ordinal(c.Sent+1))
		if wildcard := m.takenByWildcard(w, need); wildcard != nil {
			hint += "; the last went to the wildcard " + m.callAt(wildcard)
		}
		hints = append(hints, hint)
	}
	for _, c := range m.messages.Unreceived(w.Rank) {
		if c.LastSend != nil && c.From == need.Peer {
			hints = append(hints, m.describeUnreceived(c))
			break
		} else if c.LastSend != nil && c.Comm == comm && c.Tag == tag && c.Holds(c.Tag) {
			hints = append(hints, "same tag, other sender: "+m.describeUnreceived(c))
			break
		}
	}
	if c := m.misdirected(w, need); c != nil {
		hints = append(hints, "same tag, other destination: "+m.describeUnreceived(c))
	}
	return hints
}

// takenByWildcard returns the wildcard receive that took the last message of an awaited kind, or nil.
func (m *model) takenByWildcard(w *waitfor.Wait, need *waitfor.Need) *trace.Signature {
	if !receives(need) {
		return nil
	}
	c := m.messages.LastTook(need.Origin.Comm, need.Peer, w.Rank, need.Transfer.Tag)
	if c == nil || c.LastReceive == nil || c.LastReceive.Peer != trace.AnySource {
		return nil
	}
	return c.LastReceive
}

// misdirected returns a message like the awaited one that its sender gave to a rank which went on
// without it, or nil.
func (m *model) misdirected(w *waitfor.Wait, need *waitfor.Need) *ledger.Channel {
	use := m.ledgers.Use(need.Peer, need.Origin.Comm)
	if use == nil {
		return nil
	}
	for _, sent := range use.Sent {
		c := m.messages.Channel(use.ID, need.Peer, sent.Peer, sent.Tag)
		if sent.Tag == need.Transfer.Tag && sent.Peer != w.Rank && c != nil && c.LastSend != nil && c.Holds(sent.Tag) && !m.awaitsMessage(c.To) {
			return c
		}
	}
	return nil
}

func (m *model) awaitsMessage(rank int32) bool {
	return slices.ContainsFunc(m.graph.Of(rank), func(w waitfor.Wait) bool { return w.Has(waitfor.Message) || w.Has(waitfor.AnyMessage) })
}

func (m *model) describeUnreceived(c *ledger.Channel) string {
	if !c.OneTag() {
		return fmt.Sprintf("rank %d has not received %s from rank %d on %s, of a group of tags that are counted together; the group's last send was %s",
			c.To, words.Count(c.Unmatched(), "message"), c.From, m.commName(c.Comm), m.inFull(c.LastSend))
	}
	return fmt.Sprintf("rank %d has not received %s that rank %d sent with %s", c.To, words.Count(c.Unmatched(), "message"), c.From, m.inFull(c.LastSend))
}

// stolenProbe returns the receive of another thread that took the message which a thread had
// probed for and now waits for, or nil.
func (m *model) stolenProbe(w *waitfor.Wait) *trace.Signature {
	probe := w.Thread.Last
	if probe == nil || probe.Func.Info().Class != calls.Probe || len(m.job.Rank(w.Rank).Threads) < 2 || len(w.Needs) != 1 || !receives(&w.Needs[0]) {
		return nil
	}
	need := &w.Needs[0]
	c := m.messages.LastTook(need.Origin.Comm, need.Peer, w.Rank, need.Transfer.Tag)
	if c == nil || probe.Comm != c.Comm || probe.Func.Info().Has(calls.Polls) && w.Polls {
		return nil
	}
	return c.LastReceive
}
