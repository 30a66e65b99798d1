package analyze

import (
	"cmp"
	"fmt"
	"slices"

	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// deadlocks reports the ranks that wait for each other. Those whose messages narrowly miss their
// receives come first, as a finding of their own.
func deadlocks(m *model) []Finding {
	var missed, tangled []*waitfor.Wait
	var misses []nearMiss
	var knots []waitfor.Knot
	for _, knot := range m.graph.Knots(func(rank int32) bool { return !m.accounted[rank] }) {
		if found := m.nearMisses(knot.Waits); len(found) > 0 {
			misses, missed = append(misses, found...), append(missed, knot.Waits...)
		} else {
			knots, tangled = append(knots, knot), append(tangled, knot.Waits...)
		}
	}
	var findings []Finding
	if len(misses) > 0 {
		findings = append(findings, m.nearMissFinding(misses, missed))
	}
	if len(knots) > 0 {
		findings = append(findings, m.deadlock(knots, tangled))
	}
	return findings
}

// likelyDeadlocks looks again, without the doubts that kept a cycle from being proven.
func likelyDeadlocks(m *model) []Finding {
	doubted := slices.IndexFunc(m.graph.Waits, hasDoubtedTransfer)
	if !m.still() || !m.graph.Doubtful && doubted < 0 || m.explained() {
		return nil
	}
	doubt := "a thread that has not called MPI yet, or a matched transfer, could still end the wait"
	if doubted >= 0 {
		doubt = fmt.Sprintf("the counts of messages leave open whether the transfer that rank %d waits for has a partner", m.graph.Waits[doubted].Rank)
	}
	m.messages.SetDoubted(ledger.Unmatched)
	defer m.messages.SetDoubted(ledger.Unknown)
	proven := m.graph
	m.graph, m.presuming = m.buildGraph(true), true
	findings := slices.Concat(unreadyPartitions(m), finalizedEarly(m), deadlocks(m))
	m.graph, m.presuming = proven, false
	for i := range findings {
		findings[i].Summary = "probably, " + findings[i].Summary
		findings[i].Evidence = append(findings[i].Evidence, "not proven: "+doubt)
	}
	return findings
}

func hasDoubtedTransfer(w waitfor.Wait) bool {
	return slices.ContainsFunc(w.Needs, func(n waitfor.Need) bool { return n.Transfer != nil && n.Transfer.Doubted })
}

// A tangle is the threads of some knots, and what is made of them.
type tangle struct {
	Finding
	waits []*waitfor.Wait
	start *waitfor.Wait // where the story of the cycle begins
}

func (m *model) deadlock(knots []waitfor.Knot, waits []*waitfor.Wait) Finding {
	t := tangle{Finding: Finding{Kind: Deadlock, Severity: m.severityOfStuck(waits)}, waits: waits}
	for _, read := range []func(*tangle) bool{m.heldLock, m.probeRace, m.wildcardRace, m.oddCollective, m.skippedTransfer, m.plainCycle} {
		if read(&t) {
			break
		}
	}
	knot := knots[slices.IndexFunc(knots, func(k waitfor.Knot) bool { return slices.Contains(k.Waits, t.start) })]
	cycle := m.graph.Cycle(knot, t.start)
	lines := m.cycleLines(cycle)
	if len(cycle) == 1 { // a wildcard also waits for its own rank, which hides the other senders
		lines = append(lines, m.waitLines(those(knot.Waits, func(w *waitfor.Wait) bool { return w != t.start }), 2)...)
	}
	t.Evidence = slices.Concat(lines, t.Evidence, m.messageHints(cycle), m.blockedThreads(cycle))
	if len(knots) > 1 {
		t.Evidence = append(t.Evidence, fmt.Sprintf("that is one of %s separate cycles", words.Number(len(knots))))
	}
	if slices.ContainsFunc(knot.Waits, func(w *waitfor.Wait) bool { return w.Polls }) {
		t.Evidence = append(t.Evidence, "a polling loop is taken to wait, as nothing else has moved; one with a time limit may yet give up")
	}
	m.hedge(&t.Finding, waits)
	m.blame(&t.Finding, t.Culprits, m.graph.Behind(waits))
	m.setCall(&t.Finding, t.start)
	return t.Finding
}

func (m *model) cycleLines(cycle []*waitfor.Wait) []string {
	var lines []string
	for i, w := range cycle[:min(len(cycle), mostLines)] {
		next := cycle[(i+1)%len(cycle)].Rank
		need, whom := needOf(w, next), peerName(next)
		if need.Reason == waitfor.AnyMessage {
			whom = "any rank"
		}
		lines = append(lines, fmt.Sprintf("rank %d waits for %s %s", w.Rank, whom, m.waitingIn(w, need)))
	}
	if len(cycle) > mostLines {
		lines = append(lines, "and so on, around a cycle of "+words.Count(len(cycle), "rank"))
	}
	return lines
}

// blockedThreads names a thread of the program's own that is held up within a rank of a cycle.
func (m *model) blockedThreads(cycle []*waitfor.Wait) []string {
	for _, w := range cycle[:min(len(cycle), mostLines)] {
		for _, task := range m.job.Rank(w.Rank).Process.Tasks {
			if site := m.job.Site(m.ownFrame(task.Stack)); task.Activity == trace.AwaitingThread && site != nil && site.Line > 0 {
				return []string{fmt.Sprintf("another thread of rank %d waits for a mutex or a thread, at %s", w.Rank, words.Site(site))}
			}
		}
	}
	return nil
}

func having(waits []*waitfor.Wait, reason waitfor.Reason) []*waitfor.Wait {
	return those(waits, func(w *waitfor.Wait) bool { return w.Has(reason) })
}

// heldLock reads a cycle that runs through the lock of a window.
func (m *model) heldLock(t *tangle) bool {
	locked := having(t.waits, waitfor.Lock)
	if len(locked) == 0 {
		return false
	}
	t.start, t.Culprits = locked[0], ranksOf(t.waits)
	holder := m.graph.Holders(t.start.Rank, t.start.Call)[0]
	t.Summary = fmt.Sprintf("rank %d waits for a window lock that rank %d holds, and rank %d can't go on to release it.", t.start.Rank, holder.Rank, holder.Rank)
	t.Evidence = []string{fmt.Sprintf("rank %d took the lock with %s", holder.Rank, m.inFull(holder.Call))}
	t.Advice = []string{"Unlock the window before waiting for another rank, and take several locks in the same order on all ranks."}
	return true
}

// probeRace reads a receive whose message another thread took after both had probed for it.
func (m *model) probeRace(t *tangle) bool {
	robbed := those(t.waits, func(w *waitfor.Wait) bool { return m.stolenProbe(w) != nil })
	if len(robbed) == 0 {
		return false
	}
	t.Kind, t.start, t.Culprits = UnmatchedMessage, robbed[0], ranksOf(robbed)
	t.Summary = fmt.Sprintf("a thread of rank %d probed for a message, and another thread received it first.", t.start.Rank)
	t.Evidence = []string{fmt.Sprintf("the thread's call before was %s; the message went to %s", m.callAt(t.start.Thread.Last), m.callAt(m.stolenProbe(t.start)))}
	t.Advice = []string{"Use MPI_Mprobe and MPI_Mrecv, which reserve the message for the thread that found it."}
	return true
}

// wildcardRace reads a receive whose sender's last message went to a wildcard receive, while a like
// message of another sender lies unreceived.
func (m *model) wildcardRace(t *tangle) bool {
	for _, w := range having(t.waits, waitfor.Message) {
		need := needOf(w, trace.InvalidPeer)
		wildcard := m.takenByWildcard(w, need)
		if wildcard == nil || !slices.ContainsFunc(m.messages.Unreceived(w.Rank), func(c *ledger.Channel) bool {
			return c.Comm == wildcard.Comm && (c.Tag == wildcard.Tag || wildcard.Tag == trace.AnyTag) && c.Holds(wildcard.Tag)
		}) {
			continue
		}
		t.Kind, t.start, t.Culprits = UnmatchedMessage, w, []int32{w.Rank, need.Peer}
		t.Summary = fmt.Sprintf("rank %d waits for a message of rank %d that its wildcard %s has probably taken.", w.Rank, need.Peer, m.callAt(wildcard))
		t.Advice = []string{"Give each kind of message a tag of its own, or name the source: a wildcard takes whichever message comes first."}
		return true
	}
	return false
}

// oddCollective reads ranks that are all in collectives, most of them on one communicator.
func (m *model) oddCollective(t *tangle) bool {
	if len(having(t.waits, waitfor.Arrival)) < len(t.waits) {
		return false
	}
	groups := groupBy(t.waits, func(w *waitfor.Wait) trace.CommID { return operationOf(w).Comm })
	usual := groups[0]
	if len(groups) < 2 || 2*len(usual) <= len(t.waits) {
		return false
	}
	t.start, t.Culprits = usual[0], without(ranksOf(t.waits), ranksOf(usual))
	wanted, odd := operationOf(t.start), operationOf(groups[1][0])
	t.Summary = fmt.Sprintf("%s in %s on %s, while %s for %s in %s on %s.", subject(t.Culprits, "is", "are"), odd.Func, m.commName(odd.Comm),
		subject(ranksOf(usual), "waits", "wait"), words.Agree(len(t.Culprits), "it", "them"), wanted.Func, m.commName(wanted.Comm))
	t.Advice = []string{fmt.Sprintf("Check whether rank %d skipped that %s, or passes another communicator.", t.Culprits[0], wanted.Func), sameCollectives}
	if comm := m.job.Comm(wanted.Comm); comm != nil && (comm.Kind == trace.File || comm.Kind == trace.Window) {
		t.Kind = CollectiveMismatch
	}
	return true
}

// skippedTransfer reads a cycle in which some ranks went on to a collective, and left others waiting
// for their messages. The fault is at one end of those transfers, and the rest only queue.
func (m *model) skippedTransfer(t *tangle) bool {
	var left []*waitfor.Wait
	var ahead []int32
	skippedBoth := true
	for _, w := range t.waits {
		for need := range w.Unmet {
			if need.Reason == waitfor.Message && m.onlyInCollective(need.Peer) {
				left, ahead = append(left, w), append(ahead, need.Peer)
				skippedBoth = skippedBoth && receives(need) && (m.unreceivedFrom(w.Rank, need.Peer, need.Origin.Comm) || m.misdirected(w, need) != nil)
			}
		}
	}
	if len(left) == 0 {
		return false
	}
	waiters, peer := ranksOf(left), ahead[0]
	ahead = rankSet(ahead)
	t.start, t.Culprits = left[0], commonEnd(waiters, ahead)
	if skippedBoth && len(waiters) >= len(ahead) {
		t.Culprits = ahead
	}
	need := needOf(t.start, peer)
	verb := "sending what %s for"
	if !receives(need) {
		verb = "receiving what %s to send"
	}
	t.Summary = fmt.Sprintf("%s went on to %s without "+verb+".", words.Ranks(ahead), operationOf(&m.graph.Of(peer)[0]).Func, subject(waiters, "waits", "wait"))
	if receives(need) && len(left) == 1 {
		if c := m.misdirected(t.start, need); c != nil {
			t.Summary += fmt.Sprintf(" It sent such a message to rank %d, which has not received it.", c.To)
		}
	}
	for _, c := range m.messages.Unreceived(peer) {
		if c.From == t.start.Rank && c.LastSend != nil && receives(need) {
			t.Evidence = []string{m.describeUnreceived(c)}
		}
	}
	if len(left) == 1 && receives(need) {
		if witnesses := m.sentOneMore(t.start.Rank, need); len(witnesses) > 1 {
			t.Culprits = ahead
			t.Evidence = append(t.Evidence, fmt.Sprintf("%s each sent their partners one such message more than rank %d did", words.Ranks(witnesses), peer))
		}
	}
	t.Advice = []string{fmt.Sprintf("Check whether rank %d skips a transfer or has the wrong partner, or whether rank %d expects one too many.", peer, t.start.Rank),
		"If the partner's call comes after the collective, move it before, or make this end non-blocking and wait for it afterwards."}
	return true
}

// sentOneMore returns the other ranks that reached a collective after messages of the awaited tag,
// if every one of them sent one more than the awaited rank. That rank is then the odd one out.
func (m *model) sentOneMore(waiter int32, need *waitfor.Need) []int32 {
	comm, tag := need.Origin.Comm, need.Transfer.Tag
	short := m.messages.OfTag(comm, need.Peer, waiter, tag)
	if short == nil || short.Sent == 0 {
		return nil
	}
	var witnesses []int32
	for rank := range int32(len(m.processes)) {
		use := m.ledgers.Use(rank, comm)
		if use == nil || rank == need.Peer || !m.onlyInCollective(rank) {
			continue
		}
		for _, sent := range use.Sent {
			if sent.Tag != tag {
				continue
			}
			if c := m.messages.OfTag(comm, rank, sent.Peer, tag); c == nil || c.Sent != short.Sent+1 {
				return nil
			}
			witnesses = append(witnesses, rank)
		}
	}
	return rankSet(witnesses)
}

func (m *model) onlyInCollective(rank int32) bool {
	threads := m.graph.Of(rank)
	return len(threads) > 0 && threads[0].Has(waitfor.Arrival) && !m.awaitsMessage(rank)
}

// unreceivedFrom reports whether a rank has left a message of another unreceived.
func (m *model) unreceivedFrom(from, to int32, comm trace.CommID) bool {
	use := m.ledgers.Use(from, comm)
	if use == nil {
		return false
	}
	first, _ := slices.BinarySearchFunc(use.Sent, to, func(c trace.Channel, peer int32) int { return cmp.Compare(c.Peer, peer) })
	for _, sent := range use.Sent[first:] {
		if sent.Peer != to {
			break
		}
		if c := m.messages.Channel(comm, from, to, sent.Tag); c != nil && c.Unmatched() > 0 {
			return true
		}
	}
	return false
}

func (m *model) plainCycle(t *tangle) bool {
	wild, direct := having(t.waits, waitfor.AnyMessage), having(t.waits, waitfor.Message)
	t.start, t.Culprits = cmp.Or(commonest(direct), commonest(wild), commonest(t.waits)), ranksOf(t.waits)
	who, need := words.Ranks(t.Culprits), needOf(t.start, trace.InvalidPeer)
	sends := those(t.waits, func(w *waitfor.Wait) bool { return w.Needs[0].Transfer != nil && w.Needs[0].Transfer.Sends })
	switch {
	case len(wild) > 0 && len(direct) == 0 && (len(wild) < len(t.waits) || len(t.Culprits) == 1):
		t.Kind, t.Culprits = UnmatchedMessage, ranksOf(wild)
		t.Summary = subject(t.Culprits, "waits", "wait") + " for a message from any rank, and no rank is left that could send one."
		var short []int32
		if t.Evidence, short = m.wildcardTally(t.start); len(short) > 0 {
			t.Culprits = rankSet(append(t.Culprits, short...))
			t.Summary += fmt.Sprintf(" It has had one fewer from %s than from each of the others.", words.Ranks(short))
		}
		t.Advice = []string{"Count the messages: this rank expects more than the others send. One of them may have skipped its send."}
	case len(t.Culprits) == 1:
		t.Summary = who + " waits for itself."
		t.Advice = []string{"Check how the partner is computed. To exchange with oneself, use MPI_Sendrecv."}
	case len(sends) == len(t.waits):
		t.Summary = who + " wait for each other: each sends, and none receives."
		t.Advice = []string{"Use MPI_Sendrecv, or post the receive first with MPI_Irecv. A send may wait until its receive is posted."}
	case len(sends) == 0 && len(direct)+len(wild) >= len(t.waits):
		t.Summary = who + " wait for each other: each receives, and none sends."
		t.Advice = []string{"Look for a send that is skipped, goes elsewhere, or comes only after the receive. MPI_Sendrecv does both at once."}
	case need.Reason == waitfor.Arrival:
		t.Summary = who + " wait for each other in collectives on different communicators."
		t.Advice = []string{"Have all ranks use the communicators that they share in the same order."}
	default:
		t.Summary = who + " wait for each other, and none can go on."
		t.Advice = []string{"Reorder the calls on one of these ranks, or make one of them non-blocking."}
	}
	return true
}

// wildcardTally says how many messages a wildcard receive has had, and returns the sender that
// alone is one short of all the others, if there is one.
func (m *model) wildcardTally(w *waitfor.Wait) (evidence []string, short []int32) {
	want := needOf(w, trace.AnySource).Transfer
	use, comm := m.ledgers.Use(w.Rank, want.Origin.Comm), m.job.Comm(want.Origin.Comm)
	if use == nil || comm == nil || len(comm.Remote) > 0 || !m.job.Rank(w.Rank).CountsReceives() {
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
	groups := groupBy(without(slices.Collect(comm.Members.All), []int32{w.Rank}), func(rank int32) uint64 { return counts[rank] })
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
	return []string{fmt.Sprintf("messages with %s that rank %d has had, by sender: %s", tagName(want.Tag), w.Rank, words.List(tally))}, short
}
