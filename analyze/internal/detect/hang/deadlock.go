package hang

import (
	"cmp"
	"fmt"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "deadlock", Doc: "ranks wait for each other",
		Class: report.Cycle, Certainty: report.Proven, Run: deadlocks,
	})
}

// deadlocks reports the ranks that wait for each other. Those whose messages narrowly miss their
// receives come first, as a finding of their own.
func deadlocks(m *model.Model) []report.Finding {
	var missed, tangled []*waitfor.Wait
	var misses []nearMiss
	var knots []waitfor.Knot
	heldUp := behindEndOrDisagreement(m)
	for _, knot := range m.Graph.Knots(func(rank int32) bool { return !heldUp[rank] }) {
		if found := nearMisses(m, knot.Waits); len(found) > 0 {
			misses, missed = append(misses, found...), append(missed, knot.Waits...)
		} else {
			knots, tangled = append(knots, knot), append(tangled, knot.Waits...)
		}
	}
	var findings []report.Finding
	if len(misses) > 0 {
		findings = append(findings, nearMissFinding(m, misses, missed))
	}
	if len(knots) > 0 {
		findings = append(findings, deadlock(m, knots, tangled))
	}
	return findings
}

// A tangle is the threads of some knots, and what is made of them.
type tangle struct {
	report.Finding
	waits []*waitfor.Wait
	start *waitfor.Wait // where the story of the cycle begins
}

func deadlock(m *model.Model, knots []waitfor.Knot, waits []*waitfor.Wait) report.Finding {
	t := tangle{Finding: report.Finding{Kind: report.Deadlock}, waits: waits}
	for _, read := range []func(*model.Model, *tangle) bool{heldLock, probeRace, wildcardRace, oddCollective, skippedTransfer, plainCycle} {
		if read(m, &t) {
			break
		}
	}
	knot := knots[slices.IndexFunc(knots, func(k waitfor.Knot) bool { return slices.Contains(k.Waits, t.start) })]
	cycle := m.Graph.Cycle(knot, t.start)
	lines := report.Texts(cycleLines(m, cycle))
	if len(cycle) == 1 { // a wildcard also waits for its own rank, which hides the other senders
		lines = append(lines, m.WaitLines(model.Those(knot.Waits, func(w *waitfor.Wait) bool { return w != t.start }), 2)...)
	}
	t.Evidence = slices.Concat(lines, t.Evidence, report.Texts(messageHints(m, cycle)), report.Texts(blockedThreads(m, cycle)))
	if len(knots) > 1 {
		t.Evidence = append(t.Evidence, report.Say("that is one of %s separate cycles", words.Number(len(knots))))
	}
	if slices.ContainsFunc(knot.Waits, func(w *waitfor.Wait) bool { return w.Polls }) {
		t.Evidence = append(t.Evidence, report.Text("a polling loop is taken to wait, as nothing else has moved; one with a time limit may yet give up"))
	}
	blameStuck(m, &t.Finding, t.Culprits, waits)
	detect.SetCall(m, &t.Finding, t.start)
	return t.Finding
}

func cycleLines(m *model.Model, cycle []*waitfor.Wait) []string {
	var lines []string
	for i, w := range cycle[:min(len(cycle), detect.MostLines)] {
		next := cycle[(i+1)%len(cycle)].Rank
		need, whom := model.NeedOf(w, next), report.Rank(next).String()
		if need.Reason == waitfor.AnyMessage {
			whom = "any rank"
		}
		lines = append(lines, fmt.Sprintf("rank %d waits for %s %s", w.Rank, whom, m.WaitingIn(w, need)))
	}
	if len(cycle) > detect.MostLines {
		lines = append(lines, "and so on, around a cycle of "+words.Count(len(cycle), "rank"))
	}
	return lines
}

// blockedThreads names a thread of the program's own that is held up within a rank of a cycle.
func blockedThreads(m *model.Model, cycle []*waitfor.Wait) []string {
	for _, w := range cycle[:min(len(cycle), detect.MostLines)] {
		for _, task := range m.Job.Rank(w.Rank).Process.Tasks {
			if site := m.Job.Site(m.OwnFrame(task.Stack)); task.Activity == trace.AwaitingThread && site != nil && site.Line > 0 {
				return []string{fmt.Sprintf("another thread of rank %d waits for a mutex or a thread, at %s", w.Rank, words.Site(site))}
			}
		}
	}
	return nil
}

func having(waits []*waitfor.Wait, reason waitfor.Reason) []*waitfor.Wait {
	return model.Those(waits, func(w *waitfor.Wait) bool { return w.Has(reason) })
}

// heldLock reads a cycle that runs through the lock of a window.
func heldLock(m *model.Model, t *tangle) bool {
	locked := having(t.waits, waitfor.Lock)
	if len(locked) == 0 {
		return false
	}
	t.start, t.Culprits = locked[0], model.RanksOf(t.waits)
	holder := m.Graph.Holders(t.start.Rank, t.start.Call)[0]
	t.Summary = report.Say("rank %d waits for a window lock that rank %d holds, and rank %d can't go on to release it.", t.start.Rank, holder.Rank, holder.Rank)
	t.Evidence = []report.Statement{report.Say("rank %d took the lock with %s", holder.Rank, m.InFull(holder.Call))}
	t.Advice = []report.Statement{report.Text("Unlock the window before waiting for another rank, and take several locks in the same order on all ranks.")}
	return true
}

// probeRace reads a receive whose message another thread took after both had probed for it.
func probeRace(m *model.Model, t *tangle) bool {
	robbed := model.Those(t.waits, func(w *waitfor.Wait) bool { return stolenProbe(m, w) != nil })
	if len(robbed) == 0 {
		return false
	}
	t.Kind, t.start, t.Culprits = report.UnmatchedMessage, robbed[0], model.RanksOf(robbed)
	t.Summary = report.Say("a thread of rank %d probed for a message, and another thread received it first.", t.start.Rank)
	t.Evidence = []report.Statement{report.Say("the thread's call before was %s; the message went to %s", m.CallAt(t.start.Thread.Last), m.CallAt(stolenProbe(m, t.start)))}
	t.Advice = []report.Statement{report.Text("Use MPI_Mprobe and MPI_Mrecv, which reserve the message for the thread that found it.")}
	return true
}

// wildcardRace reads a receive whose sender's last message went to a wildcard receive, while a like
// message of another sender lies unreceived.
func wildcardRace(m *model.Model, t *tangle) bool {
	for _, w := range having(t.waits, waitfor.Message) {
		need := model.NeedOf(w, trace.InvalidPeer)
		wildcard := takenByWildcard(m, w, need)
		if wildcard == nil || !slices.ContainsFunc(m.Messages.Unreceived(w.Rank), func(c *ledger.Channel) bool {
			return c.Comm == wildcard.Comm && (c.Tag == wildcard.Tag || wildcard.Tag == trace.AnyTag) && c.Holds(wildcard.Tag)
		}) {
			continue
		}
		t.Kind, t.start, t.Culprits = report.UnmatchedMessage, w, []int32{w.Rank, need.Peer}
		t.Summary = report.Say("rank %d waits for a message of rank %d that its wildcard %s has probably taken.", w.Rank, need.Peer, m.CallAt(wildcard))
		t.Advice = []report.Statement{report.Text("Give each kind of message a tag of its own, or name the source: a wildcard takes whichever message comes first.")}
		return true
	}
	return false
}

// oddCollective reads ranks that are all in collectives, most of them on one communicator.
func oddCollective(m *model.Model, t *tangle) bool {
	if len(having(t.waits, waitfor.Arrival)) < len(t.waits) {
		return false
	}
	groups := model.GroupBy(t.waits, func(w *waitfor.Wait) trace.CommID { return model.OperationOf(w).Comm })
	usual := groups[0]
	if len(groups) < 2 || 2*len(usual) <= len(t.waits) {
		return false
	}
	t.start, t.Culprits = usual[0], report.Without(model.RanksOf(t.waits), model.RanksOf(usual))
	wanted, odd := model.OperationOf(t.start), model.OperationOf(groups[1][0])
	t.Summary = report.Say("%s in %s on %s, while %s for %s in %s on %s.", report.Subject(t.Culprits, "is", "are"), odd.Func, m.Comm(odd.Comm),
		report.Subject(model.RanksOf(usual), "waits", "wait"), words.Agree(len(t.Culprits), "it", "them"), wanted.Func, m.Comm(wanted.Comm))
	t.Advice = []report.Statement{report.Say("Check whether rank %d skipped that %s, or passes another communicator.", t.Culprits[0], wanted.Func), report.Text(sameCollectives)}
	if comm := m.Job.Comm(wanted.Comm); comm != nil && (comm.Kind == trace.File || comm.Kind == trace.Window) {
		t.Kind = report.CollectiveMismatch
	}
	return true
}

// skippedTransfer reads a cycle in which some ranks went on to a collective, and left others waiting
// for their messages. The fault is at one end of those transfers, and the rest only queue.
func skippedTransfer(m *model.Model, t *tangle) bool {
	var left []*waitfor.Wait
	var ahead []int32
	skippedBoth := true
	for _, w := range t.waits {
		for need := range w.Unmet {
			if need.Reason == waitfor.Message && onlyInCollective(m, need.Peer) {
				left, ahead = append(left, w), append(ahead, need.Peer)
				skippedBoth = skippedBoth && receives(need) && (unreceivedFrom(m, w.Rank, need.Peer, need.Origin.Comm) || misdirected(m, w, need) != nil)
			}
		}
	}
	if len(left) == 0 {
		return false
	}
	waiters, peer := model.RanksOf(left), ahead[0]
	ahead = report.RankSet(ahead)
	t.start, t.Culprits = left[0], commonEnd(waiters, ahead)
	if skippedBoth && len(waiters) >= len(ahead) {
		t.Culprits = ahead
	}
	need := model.NeedOf(t.start, peer)
	verb := "sending what %s for"
	if !receives(need) {
		verb = "receiving what %s to send"
	}
	t.Summary = report.Say("%s went on to %s without "+verb+".", words.Ranks(ahead), model.OperationOf(&m.Graph.Of(peer)[0]).Func, report.Subject(waiters, "waits", "wait"))
	if receives(need) && len(left) == 1 {
		if c := misdirected(m, t.start, need); c != nil {
			t.Summary = t.Summary.Then(report.Say(" It sent such a message to rank %d, which has not received it.", c.To))
		}
	}
	for _, c := range m.Messages.Unreceived(peer) {
		if c.From == t.start.Rank && c.LastSend != nil && receives(need) {
			t.Evidence = []report.Statement{m.DescribeUnreceived(c)}
		}
	}
	if len(left) == 1 && receives(need) {
		if witnesses := sentOneMore(m, t.start.Rank, need); len(witnesses) > 1 {
			t.Culprits = ahead
			t.Evidence = append(t.Evidence, report.Say("%s each sent their partners one such message more than rank %d did", words.Ranks(witnesses), peer))
		}
	}
	t.Advice = []report.Statement{report.Say("Check whether rank %d skips a transfer or has the wrong partner, or whether rank %d expects one too many.", peer, t.start.Rank),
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

func plainCycle(m *model.Model, t *tangle) bool {
	wild, direct := having(t.waits, waitfor.AnyMessage), having(t.waits, waitfor.Message)
	t.start, t.Culprits = cmp.Or(model.Commonest(direct), model.Commonest(wild), model.Commonest(t.waits)), model.RanksOf(t.waits)
	who, need := words.Ranks(t.Culprits), model.NeedOf(t.start, trace.InvalidPeer)
	sends := model.Those(t.waits, func(w *waitfor.Wait) bool { return w.Needs[0].Transfer != nil && w.Needs[0].Transfer.Sends })
	switch {
	case len(wild) > 0 && len(direct) == 0 && (len(wild) < len(t.waits) || len(t.Culprits) == 1):
		t.Kind, t.Culprits = report.UnmatchedMessage, model.RanksOf(wild)
		t.Summary = report.Text(report.Subject(t.Culprits, "waits", "wait").String() + " for a message from any rank, and no rank is left that could send one.")
		tally, short := wildcardTally(m, t.start)
		if t.Evidence = report.Texts(tally); len(short) > 0 {
			t.Culprits = report.RankSet(append(t.Culprits, short...))
			t.Summary = t.Summary.Then(report.Say(" It has had one fewer from %s than from each of the others.", words.Ranks(short)))
		}
		t.Advice = []report.Statement{report.Text("Count the messages: this rank expects more than the others send. One of them may have skipped its send.")}
	case len(t.Culprits) == 1:
		t.Summary = report.Text(who + " waits for itself.")
		t.Advice = []report.Statement{report.Text("Check how the partner is computed. To exchange with oneself, use MPI_Sendrecv.")}
	case len(sends) == len(t.waits):
		t.Summary = report.Text(who + " wait for each other: each sends, and none receives.")
		t.Advice = []report.Statement{report.Text("Use MPI_Sendrecv, or post the receive first with MPI_Irecv. A send may wait until its receive is posted.")}
	case len(sends) == 0 && len(direct)+len(wild) >= len(t.waits):
		t.Summary = report.Text(who + " wait for each other: each receives, and none sends.")
		t.Advice = []report.Statement{report.Text("Look for a send that is skipped, goes elsewhere, or comes only after the receive. MPI_Sendrecv does both at once.")}
	case need.Reason == waitfor.Arrival:
		t.Summary = report.Text(who + " wait for each other in collectives on different communicators.")
		t.Advice = []report.Statement{report.Text("Have all ranks use the communicators that they share in the same order.")}
	default:
		t.Summary = report.Text(who + " wait for each other, and none can go on.")
		t.Advice = []report.Statement{report.Text("Reorder the calls on one of these ranks, or make one of them non-blocking.")}
	}
	return true
}

// wildcardTally says how many messages a wildcard receive has had, and returns the sender that
// alone is one short of all the others, if there is one.
func wildcardTally(m *model.Model, w *waitfor.Wait) (evidence []string, short []int32) {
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
	var tally []string
	for _, group := range groups {
		tally = append(tally, fmt.Sprintf("%s from %s", words.Number(counts[group[0]]), words.Ranks(group)))
	}
	if len(counts) == 0 {
		return nil, nil
	}
	if len(groups) == 2 && len(groups[0]) > 1 && len(groups[1]) == 1 && counts[groups[1][0]]+1 == counts[groups[0][0]] {
		short = groups[1]
	}
	return []string{fmt.Sprintf("messages with %s that rank %d has had, by sender: %s", report.Tag(want.Tag), w.Rank, words.List(tally))}, short
}
