package hang

import (
	"cmp"
	"slices"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// skippedTransfer reads a cycle in which some ranks went on to a collective, and left others waiting
// for their messages. The fault is at one end of those transfers, and the rest only queue.
func skippedTransfer(m *model.Model, f *cycleFinding) bool {
	var left []*waitfor.Wait
	var ahead []int32
	skippedBoth, polled := true, true
	for _, w := range f.waits {
		for need := range w.Unmet {
			if need.Reason == waitfor.Message && onlyInCollective(m, need.Peer) {
				left, ahead = append(left, w), append(ahead, need.Peer)
				polled = polled && w.Polls && receives(need)
				skippedBoth = skippedBoth && receives(need) && (unreceivedFrom(m, w.Rank, need.Peer, need.Origin.Comm) || misdirected(m, w, need) != nil)
			}
		}
	}
	if len(left) == 0 {
		return false
	}
	waiters, peer := model.RanksOf(left), ahead[0]
	ahead = report.RankSet(ahead)
	f.start, f.Culprits = left[0], commonEnd(waiters, ahead)
	if (skippedBoth || polled) && len(waiters) >= len(ahead) {
		f.Culprits = ahead
	}
	need := model.NeedOf(f.start, peer)
	omitted := report.Say("sending what %s for", report.Subject(waiters, "waits", "wait"))
	if !receives(need) {
		omitted = report.Say("receiving what %s to send", report.Subject(waiters, "waits", "wait"))
	}
	f.Summary = report.Say("%s went on to %s without %s.", report.Ranks(ahead), model.OperationOf(&m.Graph.Of(peer)[0]).Func, omitted)
	if receives(need) && len(left) == 1 {
		if c := misdirected(m, f.start, need); c != nil {
			f.Summary = f.Summary.Then(report.Say(" It sent such a message to %s, which has not received it.", report.Rank(c.To)))
		}
	}
	for _, c := range m.Messages.Unreceived(peer) {
		if c.From == f.start.Rank && c.LastSend != nil && receives(need) {
			f.Evidence = []report.Statement{m.DescribeUnreceived(c)}
		}
	}
	if len(left) == 1 && receives(need) {
		if witnesses := sentOneMore(m, f.start.Rank, need); len(witnesses) > 1 {
			f.Culprits = ahead
			f.Evidence = append(f.Evidence, report.Say("%s each sent their partners one such message more than %s did", report.Ranks(witnesses), report.Rank(peer)))
		}
	}
	f.Advice = []report.Statement{report.Say("Check whether %s skips a transfer or has the wrong partner, or whether %s expects one too many.", report.Rank(peer), report.Rank(f.start.Rank)),
		report.Text("If the partner's call comes after the collective, move it before, or make this end non-blocking and wait for it afterwards.")}
	return true
}

// sentOneMore returns the other ranks that reached a collective after messages of the awaited tag,
// if every one of them sent one more than the awaited rank. That rank is then the odd one out.
func sentOneMore(m *model.Model, waiter int32, need *waitfor.Need) []int32 {
	comm, tag := need.Origin.Comm, need.Transfer.Tag
	short := m.Messages.OfTag(comm, need.Peer, waiter, tag)
	if short == nil || short.Sent == 0 {
		return nil
	}
	var witnesses []int32
	for rank := range int32(len(m.Processes)) {
		use := m.Ledgers.Use(rank, comm)
		if use == nil || rank == need.Peer || !onlyInCollective(m, rank) {
			continue
		}
		for _, sent := range use.Sent {
			if sent.Tag != tag {
				continue
			}
			if c := m.Messages.OfTag(comm, rank, sent.Peer, tag); c == nil || c.Sent != short.Sent+1 {
				return nil
			}
			witnesses = append(witnesses, rank)
		}
	}
	return report.RankSet(witnesses)
}

func onlyInCollective(m *model.Model, rank int32) bool {
	threads := m.Graph.Of(rank)
	return len(threads) > 0 && threads[0].Has(waitfor.Arrival) && !awaitsMessage(m, rank)
}

// unreceivedFrom reports whether a rank has left a message of another unreceived.
func unreceivedFrom(m *model.Model, from, to int32, comm trace.CommID) bool {
	use := m.Ledgers.Use(from, comm)
	if use == nil {
		return false
	}
	first, _ := slices.BinarySearchFunc(use.Sent, to, func(c trace.Channel, peer int32) int { return cmp.Compare(c.Peer, peer) })
	for _, sent := range use.Sent[first:] {
		if sent.Peer != to {
			break
		}
		if c := m.Messages.Channel(comm, from, to, sent.Tag); c != nil && c.Unmatched() > 0 {
			return true
		}
	}
	return false
}
