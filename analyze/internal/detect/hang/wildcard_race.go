package hang

import (
	"slices"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// wildcardRace reads a cycle that began when a wildcard took the wrong message.
func wildcardRace(m *model.Model, f *cycleFinding) bool {
	robbed := blameWildcard(m, &f.Finding, f.waits)
	if robbed != nil {
		f.start = robbed
	}
	return robbed != nil
}

// blameWildcard looks for a receive whose sender's last message went to a wildcard, while a message of
// another sender that fits the wildcard lies unreceived. It words the finding and returns that thread, or nil.
func blameWildcard(m *model.Model, f *report.Finding, waits []*waitfor.Wait) *waitfor.Wait {
	for _, w := range having(waits, waitfor.Message) {
		need := model.NeedOf(w, trace.InvalidPeer)
		wildcard := takenByWildcard(m, w, need)
		if wildcard == nil {
			continue
		}
		rivals := slices.DeleteFunc(m.Messages.Unreceived(w.Rank), func(c *ledger.Channel) bool {
			fits := c.Comm == wildcard.Comm && (c.Tag == wildcard.Tag || wildcard.Tag == trace.AnyTag) && c.Holds(wildcard.Tag)
			return !fits || c.From == need.Peer
		})
		if len(rivals) == 0 {
			continue
		}
		f.Kind, f.Culprits = report.UnmatchedMessage, []int32{w.Rank, need.Peer}
		f.Summary = report.Say("%s waits for a message of %s that its wildcard %s has probably taken.", report.Rank(w.Rank), report.Rank(need.Peer), m.CallAt(wildcard))
		f.Advice = []report.Statement{report.Text("Give each kind of message a tag of its own, or name the source: a wildcard takes whichever message comes first.")}
		taken := m.Messages.LastTook(wildcard.Comm, need.Peer, w.Rank, need.Transfer.Tag)
		i := slices.IndexFunc(rivals, func(c *ledger.Channel) bool { return c.LastSend != nil && !m.Messages.SentAfter(c, taken) })
		if i >= 0 && taken.LastSend != nil {
			f.Kind = report.MessageRace
			f.Evidence = append(f.Evidence, report.Say("the wildcard met %s of %s, and could as well have met %s of %s",
				m.CallAt(taken.LastSend), report.Rank(taken.From), m.CallAt(rivals[i].LastSend), report.Rank(rivals[i].From)))
		}
		return w
	}
	return nil
}
