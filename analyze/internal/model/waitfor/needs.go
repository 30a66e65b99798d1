package waitfor

import (
	"cmp"
	"slices"

	"mpitrace/analyze/internal/model/andor"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// requestIndex is scratch space: the numbers of the requests that one thread awaits, in order.
type requestIndex []uint32

func (r requestIndex) has(request uint32) bool {
	_, found := slices.BinarySearch(r, request)
	return found
}

func (g *Graph) addNeeds(w *Wait, awaited *requestIndex) {
	*awaited = append((*awaited)[:0], w.Thread.Awaits...)
	slices.Sort(*awaited)
	transfers := g.in.Messages.Transfers(w.Rank)
	for i := range transfers {
		if t := &transfers[i]; t.Thread == w.Thread || t.Thread == nil && awaited.has(t.Request) {
			w.Needs = append(w.Needs, g.transferNeed(w.Rank, t))
		}
	}
	requests := g.in.Processes[w.Rank].Requests
	for i := range requests {
		switch q := &requests[i]; {
		case q.Origin == nil || !awaited.has(q.Request):
		case q.Kind == trace.OpCollective:
			w.Needs = append(w.Needs, g.collectiveNeed(w.Rank, q.Origin, q.Place))
		case q.Kind == trace.OpOther || q.Cancelling:
			w.Needs = append(w.Needs, Need{Reason: Unnamed, Origin: q.Origin})
		}
	}
	if !w.Polls {
		g.addCallNeeds(w, w.Call)
	}
	for _, poll := range w.Thread.Polling {
		if w.Polls && poll.Call != nil {
			g.addCallNeeds(w, poll.Call)
		}
	}
	slices.SortStableFunc(w.Needs, func(a, b Need) int { return cmp.Compare(a.rank(), b.rank()) })
	for i := range w.Needs {
		w.reasons |= 1 << w.Needs[i].Reason
	}
}

// rank orders needs by how much they tell.
func (n *Need) rank() int {
	if n.Certain {
		return int(n.Reason)
	}
	return int(Unnamed) + int(n.Reason)
}

// addCallNeeds adds what a call needs apart from messages and requests.
func (g *Graph) addCallNeeds(w *Wait, call *trace.Signature) {
	switch call.Func.Info().Class {
	case calls.Collective:
		var place uint64
		if use := g.in.Job.Use(w.Rank, call.Comm); use != nil {
			place = use.Collectives
		}
		w.Needs = append(w.Needs, g.collectiveNeed(w.Rank, call, place))
	case calls.GroupCollective:
		w.Needs = append(w.Needs, g.groupNeed(call))
	case calls.Init, calls.Finalize:
		w.Needs = append(w.Needs, g.worldNeed(call))
	case calls.Lock, calls.Unlock, calls.Flush, calls.OneSided:
		if unmet := g.epochNeeds(w.Rank, call); len(unmet) > 0 && !unmet[0].Met() {
			w.Needs = append(w.Needs, unmet...)
		} else {
			w.Needs = append(w.Needs, g.lockNeed(w.Rank, call))
		}
	case calls.WinStart, calls.WinComplete, calls.WinWait:
		w.Needs = append(w.Needs, g.epochNeeds(w.Rank, call)...)
	case calls.MatchedRecv:
		w.Needs = append(w.Needs, g.underWay(call, call.Peer, true))
	case calls.Other, calls.FileIO:
		w.Needs = append(w.Needs, g.localNeeds(w.Rank, call)...)
	default:
	}
}

var bufferCalls = []string{"MPI_Buffer_detach", "MPI_Buffer_flush", "MPI_Comm_detach_buffer",
	"MPI_Comm_flush_buffer", "MPI_Session_detach_buffer", "MPI_Session_flush_buffer"}

// localNeeds knows the local calls that wait for other ranks: MPI_Parrived, and emptying the buffer of MPI_Bsend.
func (g *Graph) localNeeds(rank int32, call *trace.Signature) []Need {
	var needs []Need
	if call.Func == parrived {
		needs = g.arrivalNeeds(rank)
	}
	if slices.Contains(bufferCalls, call.Func.Info().Plain) {
		for _, use := range g.in.Processes[rank].Ledger.Comms {
			for _, sent := range use.Sent {
				c := g.in.Messages.Channel(use.ID, rank, sent.Peer, sent.Tag)
				if c != nil && c.Unmatched() > 0 && sent.Last != nil && sent.Last.Func.Info().Has(calls.Buffered) {
					needs = append(needs, Need{Reason: Message, Origin: sent.Last, Peer: c.To, node: c.To})
				}
			}
		}
	}
	if needs == nil {
		return []Need{{Reason: Unnamed, Origin: call}}
	}
	return needs
}

func (g *Graph) transferNeed(rank int32, t *ledger.Transfer) Need {
	if need, found := g.partitionNeed(rank, t); found {
		return need
	}
	info := t.Origin.Func.Info()
	need := Need{Reason: Message, Peer: t.Peer, node: g.rankNode(t.Peer)}
	switch {
	case t.Match == ledger.Unknown:
		need.Reason = Unverified
	case t.Match != ledger.Unmatched:
		need = g.underWay(t.Origin, t.Channel.From+t.Channel.To-rank, t.Match == ledger.Matched)
	case t.Sends && info.Has(calls.Buffered):
		need.Reason = Unnamed
	case t.Sends:
		need.Certain = info.Has(calls.Synchronous) && !t.Guessed
	case t.Peer == trace.AnySource:
		need.Reason, need.Certain, need.node = AnyMessage, !t.Guessed, g.anySender(rank, t.Origin.Comm)
	default:
		need.Certain = !t.Guessed
	}
	need.Origin, need.Transfer = t.Origin, t
	return need
}

// underWay is the need of a matched transfer. Most libraries move data only inside MPI calls, so a
// peer that is still involved and outside MPI holds it up.
func (g *Graph) underWay(origin *trace.Signature, peer int32, involved bool) Need {
	if involved && g.idle(peer) {
		return Need{Reason: Progress, Origin: origin, Peer: peer, node: peer}
	}
	return Need{Reason: UnderWay, Origin: origin, Peer: peer}
}

func (g *Graph) anySender(rank int32, id trace.CommID) andor.Node {
	comm := g.in.Job.Comm(id)
	if comm == nil {
		return g.free
	}
	type senders struct {
		comm   trace.CommID
		remote bool
	}
	remote := len(comm.Remote) > 0 && comm.Members.Index(rank) >= 0
	return g.share(senders{id, remote}, func() andor.Node {
		group := comm.Members
		if remote {
			group = comm.Remote
		}
		if group.Len() > len(g.in.Processes) {
			return g.free
		}
		return g.markBroad(g.anyOf(slices.Collect(group.All)), AnyMessage)
	})
}

func (g *Graph) markBroad(node andor.Node, reason Reason) andor.Node {
	g.broad[node] = reason
	return node
}

// link ties a thread to its needs:
//
//   - With certain needs, it needs all of them.
//   - Otherwise one of the others must be what blocks it, so any may release it.
//   - If that could as well be an operation under way, or if it has not waited long, it is free.
//     The links stay, to show whom it waits for.
func (g *Graph) link(w *Wait) {
	var certain, possible, held []andor.Node
	anyOne, underWay, unknown := w.needsOne(), false, false
	for i := range w.Needs {
		switch need := &w.Needs[i]; {
		case need.Certain && !anyOne:
			certain = append(certain, need.node)
		case !need.Met():
			possible = append(possible, need.node)
		case need.Reason == UnderWay:
			underWay = underWay || anyOne || !g.surelyDone(w.Rank, need)
		case need.Reason == Unnamed:
			unknown = true
		default:
			unknown, held = true, append(held, need.node)
		}
	}
	var node andor.Node
	switch {
	case len(certain) > 0:
		w.State, node = Blocked, g.graph.All(certain...)
	case len(possible) > 0 && !unknown && (!underWay || g.in.Presume && !anyOne):
		w.State, node = Blocked, g.graph.Any(possible...)
	default:
		g.Doubtful = g.Doubtful || len(possible) > 0 && !unknown
		node = g.graph.Any(slices.Concat(possible, held, []andor.Node{g.free})...)
		if slices.ContainsFunc(w.Needs, func(n Need) bool { return n.Reason != Unnamed }) {
			w.State = Matched
		}
	}
	if !w.Firm {
		node = g.graph.Any(node, g.free)
	}
	g.graph.Link(w.node, node)
}

// needsOne reports whether the end of any one operation lets the thread go on. A loop of several
// polls may act on each success.
func (w *Wait) needsOne() bool {
	info := w.Call.Func.Info()
	if w.Polls {
		return len(w.Thread.Polling) > 1 || len(w.Needs) > 1 && info.Plain != "MPI_Testall" && info.Class != calls.WinWait
	}
	return info.Class == calls.WaitAny
}

// surelyDone reports whether a matched transfer can't be what a thread has long been waiting for.
func (g *Graph) surelyDone(rank int32, need *Need) bool {
	t := need.Transfer
	if t == nil {
		return false
	}
	if t.Match == ledger.Settled && t.Sends {
		return true
	}
	sameHost := g.in.Processes[rank].Host == g.in.Processes[need.Peer].Host
	return sameHost && (t.Match == ledger.Settled || t.Bytes <= threshold.InstantMessage)
}
