package trace

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
)

func newTestRecorder() *Recorder { return new(recording).recorder(0) }

func addAll(r *Recorder, calls ...*Call) {
	for i, call := range calls {
		r.Add(call, Time(10*i), Time(10*i+5), 4)
	}
}

// onRequest returns a call that has the first operation of another, changed.
func onRequest(name string, origin *Call, change func(*Op)) *Call {
	call, op := plain(name), origin.Ops[0]
	op.Begins, op.Ends, op.Request = false, false, 1
	change(&op)
	call.Ops = []Op{op}
	return call
}

func begins(op *Op) { op.Begins = true }
func ends(op *Op)   { op.Ends = true }

func TestLedgerAgreesWithCountingEachCall(t *testing.T) {
	type channel struct {
		kind      OpKind
		peer, tag int32
	}
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(seed, 0))
		var program []*Call
		for range 30 {
			peer, tag, size := random.Int32N(3), random.Int32N(3), random.Int64N(1000)
			program = append(program, transfer("MPI_Send", OpSend, peer, tag, size), transfer("MPI_Recv", OpRecv, peer, tag, size),
				transfer("MPI_Bcast", OpCollective, peer, 0, size))
		}
		recorder := newTestRecorder()
		want := map[channel]Channel{}
		var collectives []*Signature
		var bytes uint64
		const calls = 2000
		for now := range Time(calls) {
			call := program[random.IntN(len(program))]
			recorder.Add(call, 10*now, 10*now+3, 1)
			if bytes += uint64(call.Bytes); random.IntN(300) == 0 {
				recorder.Flush()
			}
			if key := (channel{call.Ops[0].Kind, call.Peer, call.Tag}); key.kind == OpCollective {
				collectives = append(collectives, call.Signature)
			} else {
				c := want[key]
				want[key] = Channel{Peer: key.peer, Tag: key.tag, Messages: c.Messages + 1, Largest: max(c.Largest, call.Bytes), Last: call.Signature, At: 10*now + 3}
			}
		}
		ledger := recorder.Ledger()
		use, got := ledger.Comms[0], map[channel]Channel{}
		for kind, list := range map[OpKind][]Channel{OpSend: use.Sent, OpRecv: use.Received} {
			for _, c := range list {
				got[channel{kind, c.Peer, c.Tag}] = c
			}
		}
		if !maps.Equal(got, want) {
			t.Fatalf("the channels are %v\nwant %v", got, want)
		}
		if int(use.Collectives) != len(collectives) || !slices.Equal(use.Recent, collectives[len(collectives)-maxRecent:]) ||
			use.Calls[len(use.Calls)-1].Last != collectives[len(collectives)-1] {
			t.Fatalf("%d collectives, the last %v", use.Collectives, use.Recent)
		}
		var sum Total
		for _, total := range ledger.Totals {
			sum.Calls, sum.Bytes, sum.Time = sum.Calls+total.Calls, sum.Bytes+total.Bytes, sum.Time+total.Time
		}
		if sum != (Total{Calls: calls, Bytes: bytes, Time: 3 * calls}) {
			t.Fatalf("the totals sum to %+v", sum)
		}
	}
}

func TestBytesOfCalls(t *testing.T) {
	persistent, rejected := transfer("MPI_Send_init", OpSend, 1, 0, 100), transfer("MPI_Ssend", OpSend, 1, 0, 100)
	start := onRequest("MPI_Start", persistent, begins)
	persistent.Ops, rejected.Ops, rejected.Result = nil, nil, 6
	polls := plain("MPI_Test")
	polls.Folded = true
	recorder := newTestRecorder()
	addAll(recorder, persistent, start, start, transfer("MPI_Send", OpSend, 1, 0, UnknownSize), rejected, polls)
	ledger := recorder.Ledger()

	got := map[string]Total{}
	for _, total := range ledger.Totals {
		got[total.Func.String()] = Total{Calls: total.Calls, Polls: total.Polls, Bytes: total.Bytes, Time: total.Time}
	}
	want := map[string]Total{
		"MPI_Send_init": {Calls: 1, Bytes: 200, Time: 5}, "MPI_Start": {Calls: 2, Time: 10}, "MPI_Send": {Calls: 1, Time: 5},
		"MPI_Ssend": {Calls: 1, Time: 5}, "MPI_Test": {Calls: 4, Polls: 4},
	}
	if !maps.Equal(got, want) || ledger.Traffic[0] != (Traffic{Peer: 1, Messages: 3, Bytes: 200}) || ledger.Rejected[0].Result != 6 {
		t.Errorf("the ledger is %s", asJSON(t, ledger))
	}
}

func TestCancelledOperationsDoNotCount(t *testing.T) {
	send, receive := transfer("MPI_Isend", OpSend, 1, 0, 8), transfer("MPI_Irecv", OpRecv, 1, 0, 8)
	cancel := func(op *Op) { op.Ends, op.Cancelled = true, true }
	recorder := newTestRecorder()
	isend := onRequest("MPI_Isend", send, begins)
	addAll(recorder, isend, onRequest("MPI_Wait", send, cancel), isend, onRequest("MPI_Wait", send, ends),
		onRequest("MPI_Irecv", receive, begins), onRequest("MPI_Wait", receive, cancel))
	ledger := recorder.Ledger()
	if use := ledger.Comms[0]; use.Sent[0].Messages != 1 || len(use.Received) > 0 || ledger.Traffic[0].Bytes != 8 {
		t.Errorf("the ledger is %s", asJSON(t, ledger))
	}
}

func TestFreedWildcardReceiveMakesTheLedgerInexact(t *testing.T) {
	recorder := newTestRecorder()
	addAll(recorder, onRequest("MPI_Request_free", transfer("MPI_Irecv", OpRecv, AnySource, 0, 8), func(op *Op) { op.Ends, op.Freed = true, true }))
	if !recorder.Ledger().Inexact {
		t.Error("the ledger claims to know every message that was received")
	}
}

func TestManyTagsAreFolded(t *testing.T) {
	recorder := newTestRecorder()
	for tag := range int32(10 * TagBuckets) {
		addAll(recorder, transfer("MPI_Send", OpSend, 1, tag, 8), transfer("MPI_Send", OpSend, 2, tag%TagBuckets*TagBuckets, 8))
	}
	sent := recorder.Ledger().Comms[0].Sent
	if len(sent) != 2*TagBuckets {
		t.Fatalf("%d channels", len(sent))
	}
	for _, c := range sent {
		if c.Messages != 10 || c.Folded != (c.Peer == 1) || c.Folded && c.Tag < 9*TagBuckets {
			t.Fatalf("a channel is %+v", c)
		}
	}
}

func TestFreedCommunicatorsLeaveTheirTotals(t *testing.T) {
	recorder := newTestRecorder()
	const made = 1000
	for id := range CommID(made) {
		barrier := transfer("MPI_Barrier", OpCollective, NoPeer, 0, 0)
		barrier.Comm = World + id
		if addAll(recorder, barrier); id > 0 {
			recorder.Free(barrier.Comm)
		}
	}
	ledger := recorder.Ledger()
	var calls uint64
	for _, total := range ledger.Totals {
		if calls += total.Calls; total.Comm != 0 && !recorder.Refers(total.Comm) {
			t.Errorf("a total is on %d, which has left", total.Comm)
		}
	}
	if n := len(ledger.Comms); n > 2*maxFreed || ledger.Comms[0].Freed || !ledger.Comms[n-1].Freed || calls != made {
		t.Errorf("%d communicators and %d calls", n, calls)
	}
	if !recorder.Refers(World) || !recorder.Refers(made) || recorder.Refers(2) {
		t.Error("the wrong communicators have left")
	}
}

func TestRecentIsKeptOnlyWhileItsOrderIsKnown(t *testing.T) {
	barrier, bcast := transfer("MPI_Barrier", OpCollective, NoPeer, 0, 0), transfer("MPI_Bcast", OpCollective, 0, 0, 8)
	recorder := newTestRecorder()
	expect := func(place uint64, recent ...*Signature) {
		t.Helper()
		if use := recorder.Ledger().Comms[0]; use.Collectives != place || !slices.Equal(use.Recent, recent) {
			t.Errorf("%d collectives, the last %s", use.Collectives, asJSON(t, use.Recent))
		}
	}
	addAll(recorder, bcast)
	recorder.Skip(barrier, 2, 0, 0)
	expect(3, bcast.Signature, barrier.Signature, barrier.Signature)
	recorder.Skip(bcast, 1, 0, 0)
	recorder.Skip(bcast, 1, 0, 0)
	expect(5)
	addAll(recorder, barrier)
	expect(6, barrier.Signature)
}

func TestSendSizesGoToTheirPeers(t *testing.T) {
	comms := map[CommID]*Comm{2: {Members: MembersOf(3, 0, 1)}, 3: {Members: MembersOf(5, 6), Remote: MembersOf(0)}}
	recorder := newTestRecorder()
	recorder.Describe = func(id CommID) (*Comm, []int32) { return comms[id], []int32{ProcNull, 2} }
	for _, c := range []struct {
		name  string
		comm  CommID
		sizes []int64
	}{{"MPI_Alltoallv", 2, []int64{30, 0, 10}}, {"MPI_Alltoallv", 3, []int64{50, 60}}, {"MPI_Neighbor_alltoallv", 2, []int64{1, 20}}} {
		call := transfer(c.name, OpCollective, NoPeer, 0, 0)
		call.Comm, call.SendSizes = c.comm, c.sizes
		addAll(recorder, call)
	}
	want := []Traffic{{1, 1, 10}, {2, 1, 20}, {3, 1, 30}, {5, 1, 50}, {6, 1, 60}}
	if got := recorder.Ledger().Traffic; !slices.Equal(got, want) {
		t.Errorf("the traffic is %v", got)
	}
}

func TestWindowCallsAreCountedByPeerAndGroup(t *testing.T) {
	call := func(name string, peer int32, group ...int32) *Call {
		c := plain(name)
		c.Comm, c.Peer, c.Group, c.Bytes = 2, peer, MembersOf(group...), 8
		return c
	}
	recorder := newTestRecorder()
	addAll(recorder, call("MPI_Win_lock", 1), call("MPI_Put", 1), call("MPI_Win_lock", 1), call("MPI_Win_lock", 2),
		call("MPI_Win_post", NoPeer, 1, 2), call("MPI_Win_post", NoPeer, 1, 3))
	ledger := recorder.Ledger()
	var counts []uint64
	for _, c := range ledger.Comms[0].Calls {
		counts = append(counts, c.Count)
	}
	if !slices.Equal(counts, []uint64{2, 1, 1, 1}) || !slices.Equal(ledger.Traffic, []Traffic{{1, 1, 8}}) {
		t.Errorf("the ledger is %s", asJSON(t, ledger))
	}
}
