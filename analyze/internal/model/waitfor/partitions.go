package waitfor

import (
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

var (
	psendInit = calls.Lookup("MPI_Psend_init")
	precvInit = calls.Lookup("MPI_Precv_init")
	parrived  = calls.Lookup("MPI_Parrived")
)

// partitionNeed is the need of a partitioned transfer whose sender has yet to mark a partition ready.
func (g *Graph) partitionNeed(rank int32, t *ledger.Transfer) (need Need, found bool) {
	need = Need{Reason: Partition, Origin: t.Origin, Transfer: t, Peer: rank, Certain: true}
	if t.Origin.Func == precvInit && t.Match == ledger.Matched {
		need.Peer = t.Peer
	} else if t.Origin.Func != psendInit {
		return need, false
	}
	sender := g.in.Job.Rank(need.Peer)
	if sender == nil {
		return need, false
	}
	for i := range sender.Requests {
		q := &sender.Requests[i]
		if t.Sends && q.Request != t.Request || !t.Sends && !sendsTo(q, rank, t) {
			continue
		}
		// Of several sends on one channel, any may be the one that this receive is for.
		if count, _ := q.Unready(); count == 0 {
			return need, false
		}
		if need.Unready == nil {
			need.Unready = q
		}
	}
	need.node = need.Peer
	return need, need.Unready != nil
}

func sendsTo(q *trace.Request, rank int32, receive *ledger.Transfer) bool {
	return q.Origin != nil && q.Origin.Func == psendInit && q.Origin.Comm == receive.Origin.Comm && q.Peer == rank && q.Tag == receive.Tag
}

// arrivalNeeds are those of MPI_Parrived, which may be about any of the rank's partitioned receives.
func (g *Graph) arrivalNeeds(rank int32) (needs []Need) {
	transfers := g.in.Messages.Transfers(rank)
	for i := range transfers {
		if t := &transfers[i]; t.Origin.Func == precvInit {
			need := g.transferNeed(rank, t)
			need.Certain = false
			needs = append(needs, need)
		}
	}
	return needs
}
