package ring

import (
	"testing"

	"mpitrace/shim/calls"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

func TestCoarseSumsKeepCountsAndTotals(t *testing.T) {
	if shm.TagBuckets != trace.TagBuckets {
		t.Fatal("the rank and the ledger group tags differently")
	}
	w := newWriter(t)
	send, bcast := uint16(calls.Lookup("MPI_Send")), uint16(calls.Lookup("MPI_Bcast"))
	w.header.Coarse = uint32(copy(w.coarse, []shm.Coarse{
		{Kind: shm.CoarseCalls, Comm: reversed, Function: send, Peer: trace.NoPeer, Count: 10, Bytes: 95, Extent: 40},
		{Kind: shm.CoarseSent, Comm: reversed, Function: send, Peer: 0, Tag: 300, Marks: shm.MixedTags, Count: 7, Bytes: 65},
		{Kind: shm.CoarseSent, Comm: reversed, Function: send, Peer: 1, Tag: 5, Count: 3, Bytes: 30},
		{Kind: shm.CoarseCancelled, Comm: reversed, Function: send, Peer: 1, Tag: 5, Count: 1, Bytes: 10},
		{Kind: shm.CoarseAbandoned, Comm: reversed, Function: send, Peer: 1, Tag: 5, Count: 1},
		{Kind: shm.CoarseCollective, Comm: reversed, Function: bcast, Count: 4},
	}))
	w.header.Overflows, w.header.Overflowing = 1, 1
	ledger := w.saved(t).Rank(1).Ledger
	if total := ledger.Totals[0]; ledger.Inexact || ledger.Lost != 10 || total.Calls != 10 || total.Bytes != 95 {
		t.Errorf("ledger: %+v", ledger)
	}
	use := ledger.Comms[0]
	if one, group := use.Sent[0], use.Sent[1]; one.Folded || one.Messages != 2 || !group.Folded || group.Messages != 7 || use.Collectives != 4 {
		t.Errorf("counts: %+v", use)
	}
	if got := ledger.Uncounted.Abandoned; len(got) != 1 || got[0] != (trace.Abandoned{Comm: reversed, Peer: 2, TagGroup: 5, Messages: 1}) {
		t.Errorf("abandoned: %+v", got)
	}
}
