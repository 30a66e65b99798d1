package tracetest

import (
	"slices"
	"testing"
	"time"

	"mpitrace/trace"
)

func TestReceiveWaitsForALateSender(t *testing.T) {
	story := New(2)
	story.Rank(0).Recv(trace.AnySource, trace.AnyTag, 4096)
	story.Rank(1).Compute(time.Second).Send(0, 7, 100)
	job := story.Finalize().Build(t)

	receive := job.Events(0).Next().Events[1]
	if took := time.Duration(receive.Exit - receive.Enter); took < time.Second || took > time.Second+time.Millisecond {
		t.Errorf("the receive took %v", took)
	}
	if op := receive.Call.Ops[0]; op.Peer != 1 || op.Tag != 7 || op.Bytes != 100 || !op.Begins || !op.Ends {
		t.Errorf("its operation is %+v", op)
	}
	if r := job.Rank(1); !r.Finalized || r.End.Kind != trace.Exited || job.Running {
		t.Errorf("rank 1 is %+v", r)
	}
}

func TestHangLeavesRequestsAndAnOpenCall(t *testing.T) {
	story := New(2).OnHosts(2)
	story.Running = true
	for r := range story.All {
		r.Barrier()
	}
	r := story.Rank(0)
	r.Wait(r.Irecv(1, 5, 8), r.Call("MPI_Ibarrier")).At("solve app.c:12").Hang()
	story.Rank(1).Message("MPI_Iprobe", 0, 5, 0).Hang()
	job := story.Build(t)

	state := job.Rank(0)
	thread := state.Threads[0]
	if thread.Open.Func.String() != "MPI_Waitall" || job.Site(thread.Open.Site).Line != 12 || !slices.Equal(thread.Awaits, []uint32{1, 2}) {
		t.Errorf("the thread is %+v", thread)
	}
	if len(state.Requests) != 2 || state.Requests[0].Tag != 5 || state.Requests[1].Place != 1 {
		t.Errorf("the requests are %+v", state.Requests)
	}
	if waited := time.Duration(job.Host(0).At - thread.Since); waited < story.StallAfter {
		t.Errorf("it has waited for %v", waited)
	}
	if !job.Running || job.Host(1).Name != "h2" || len(job.Rank(1).Threads[0].Polling) != 1 {
		t.Errorf("running is %v, and rank 1 is %+v", job.Running, job.Rank(1))
	}
}
