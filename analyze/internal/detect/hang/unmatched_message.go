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
		if isLibrarys(m, w) {
			continue // its tags are not the user's to change
		}
		strays := map[int32][]*ledger.Channel{}
		for _, c := range m.Messages.Unreceived(w.Rank) {
			if c.Holds(c.Tag) && c.Received == 0 && c.LastSend != nil && m.LibraryOf(c.LastSend) == "" && len(strays[c.From]) < detect.MostLines {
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

func describeMiss(m *model.Model, miss nearMiss) report.Statement {
	c, want := miss.sent, miss.need.Transfer
	if c.Comm == want.Origin.Comm {
		return report.Say("%s sent %s; %s waits for %s", report.Rank(c.From), report.Tag(c.Tag), report.Rank(c.To), report.Tag(want.Tag))
	}
	return report.Say("same tag, other communicator: %s sent on %s; %s waits on %s", report.Rank(c.From), m.Comm(c.Comm), report.Rank(c.To), m.Comm(want.Origin.Comm))
}

func nearMissFinding(m *model.Model, misses []nearMiss, waits []*waitfor.Wait) report.Finding {
	first := misses[0]
	f := report.Finding{
		Kind: report.UnmatchedMessage, Summary: report.Say("a message misses its receive: %s.", describeMiss(m, first)),
		Evidence: []report.Statement{
			report.Say("%s waits %s", report.Rank(first.wait.Rank), m.WaitingIn(first.wait, first.need)),
			report.Say("%s called %s, which no receive matches", report.Rank(first.sent.From), m.InFull(first.sent.LastSend)),
		},
		Advice: []report.Statement{report.Text("Make the two calls agree in tag and communicator. If they are meant to differ, receive the messages in the order of sending.")},
	}
	if c := m.Messages.OfTag(first.need.Origin.Comm, first.sent.From, first.wait.Rank, first.need.Transfer.Tag); c != nil && c.Received > 0 {
		f.Evidence = append(f.Evidence, report.Say("until then they agreed: %s of the awaited kind arrived", report.Count(c.Received, "message")))
	}
	if !slices.ContainsFunc(m.Graph.Of(first.sent.From), func(w waitfor.Wait) bool { return w.Call == first.sent.LastSend }) {
		f.Evidence = append(f.Evidence, report.Say("%s went on, and %s", report.Rank(first.sent.From), m.WhereIs(first.sent.From)))
	}
	if len(misses) > 1 {
		f.Evidence = append(f.Evidence, report.Say("likewise, %s (%s in all)", describeMiss(m, misses[1]), report.Count(len(misses), "receive")))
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
