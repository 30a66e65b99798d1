package ledger

import (
	"slices"

	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// SentAfter reports whether the state shows that the one unreceived message of a channel was sent only
// after its receiver had taken the last of another: a reply or a collective lies between the two.
func (m *Messages) SentAfter(later, taken *Channel) bool {
	if later.Unmatched() != 1 {
		return false
	}
	before := func(at trace.Time) bool { return later.open || at <= later.sentAt }
	for _, c := range m.inboxes[later.From] {
		if c.From == taken.To && c.Received == c.Sent && c.Sent > 0 && c.sentAt >= taken.receivedAt && before(c.receivedAt) {
			return true
		}
	}
	return slices.ContainsFunc(m.job.Rank(taken.To).Ledger.Comms, func(receiver trace.CommUse) bool {
		sender := m.job.Use(later.From, receiver.ID)
		return sender != nil && sender.Collectives == receiver.Collectives &&
			lastMeeting(&receiver) > taken.receivedAt && before(lastMeeting(sender))
	})
}

// lastMeeting returns when a rank last left a collective that waits for all members, or zero.
func lastMeeting(use *trace.CommUse) (at trace.Time) {
	for _, c := range use.Calls {
		if c.Last != nil && c.Last.Func.Info().Flow == calls.AllToAll && !c.Last.Func.Info().Has(calls.Nonblocking|calls.Persistent) {
			at = max(at, c.At)
		}
	}
	return at
}
