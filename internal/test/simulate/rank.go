package simulate

import (
	"fmt"
	"slices"
	"time"

	"mpitrace/shim/calls"
	"mpitrace/trace"
)

const (
	siteInit trace.SiteID = iota + 1
	siteRecv
	siteSend
	siteWait
	siteReduce
	siteFinalize
	siteRelax
	siteStep
	siteProgress
	siteYield
)

// mpiFrames is how deep a waiting rank is in its library.
const mpiFrames = 12

var sites = []trace.Site{
	site(siteInit, "main", "main.c", 21),
	site(siteRecv, "exchange_halos", "halo.c", 48),
	site(siteSend, "exchange_halos", "halo.c", 53),
	site(siteWait, "exchange_halos", "halo.c", 57),
	site(siteReduce, "residual", "solver.c", 112),
	site(siteFinalize, "main", "main.c", 44),
	site(siteRelax, "relax", "solver.c", 73),
	site(siteStep, "main", "main.c", 36),
	{ID: siteProgress, Module: "/usr/lib/libmpi.so.40", Offset: 0x5120, Function: "opal_progress"},
	{ID: siteYield, Module: "/usr/lib/libc.so.6", Offset: 0xe4a7, Function: "sched_yield"},
}

func site(id trace.SiteID, function, file string, line int) trace.Site {
	return trace.Site{ID: id, Module: "/opt/stencil/stencil", Offset: 0x1000 + 0x40*uint64(id), Function: function, File: file, Line: line}
}

// rank plays one process.
type rank struct {
	host     *host
	recorder *trace.Recorder
	state    *trace.Rank
	now      time.Duration

	posts        []*trace.Call // the receives, then the sends
	wait, reduce *trace.Call
}

func newCall(name string, site trace.SiteID) *trace.Call {
	return &trace.Call{Signature: &trace.Signature{Func: calls.Lookup(name), Site: site, Peer: trace.NoPeer}}
}

func newRank(h *host, id int32, recorder *trace.Recorder) *rank {
	pid := 4000 + int(id-h.first)
	r := &rank{host: h, recorder: recorder, wait: newCall("MPI_Waitall", siteWait), reduce: newCall("MPI_Allreduce", siteReduce)}
	r.state = &trace.Rank{
		Rank: id, PID: pid, Program: "stencil", Threading: "single", Threads: []trace.Thread{{TID: pid}},
		Process: trace.Process{At: h.clock(h.end()), CPUs: fmt.Sprint(id - h.first), NUMANodes: "0", CPUTime: h.end()},
	}
	for direction := range neighbours {
		r.addPost("MPI_Irecv", siteRecv, trace.OpRecv, h.neighbour(id, direction), direction^1)
	}
	for direction := range neighbours {
		r.addPost("MPI_Isend", siteSend, trace.OpSend, h.neighbour(id, direction), direction)
	}
	s := r.reduce.Signature
	s.Comm, s.Count, s.Bytes, s.Op = trace.World, 1, 8, "MPI_SUM"
	r.reduce.Ops = []trace.Op{{Kind: trace.OpCollective, Begins: true, Ends: true, Origin: s, Peer: s.Peer, Bytes: s.Bytes}}

	start := h.noise(id, 0, -2, startUp/10)
	r.state.Start = h.clock(start)
	r.add(newCall("MPI_Init", siteInit), start, startUp)
	return r
}

func (r *rank) addPost(name string, site trace.SiteID, kind trace.OpKind, peer int32, tag int) {
	call := newCall(name, site)
	call.Comm, call.Peer, call.PeerArg, call.Tag = trace.World, peer, peer, int32(tag)
	call.Count = 4096 >> (tag / 2)
	call.Bytes = 8 * call.Count
	op := trace.Op{Kind: kind, Begins: true, Request: uint32(len(r.posts) + 1), Origin: call.Signature, Peer: peer, Tag: call.Tag, Bytes: call.Bytes}
	call.Ops = []trace.Op{op}
	op.Begins, op.Ends = false, true
	r.posts, r.wait.Ops = append(r.posts, call), append(r.wait.Ops, op)
}

func (r *rank) add(call *trace.Call, enter, exit time.Duration) {
	r.now = exit
	r.state.Progress = r.host.clock(exit)
	r.recorder.Add(call, r.host.clock(enter), r.state.Progress, 1)
	r.state.Threads[0].Last = call.Signature
}

func (r *rank) step(step int) {
	h, id := r.host, r.state.Rank
	hangs := h.Fault == Hang && step == h.steps()-1
	if hangs && id == h.Culprit() {
		r.state.Process.Tasks = []trace.Task{{
			TID: r.state.PID, At: r.state.Process.At, Activity: trace.Computing, Stack: []trace.SiteID{siteRelax, siteStep},
		}}
		return
	}
	// Each call and the pause before it take less than callTime together.
	pause := func(salt int) time.Duration { return r.now + callTime/10 + h.noise(id, step, salt, callTime/10) }
	r.now = h.computed(id, step)
	var pending []trace.Request
	needsCulprit := false
	for i, post := range r.posts {
		enter := pause(2 * i)
		r.add(post, enter, enter+callTime/3+h.noise(id, step, 2*i+1, callTime/3))
		if hangs {
			pending = append(pending, trace.Request{Op: post.Ops[0], Since: h.clock(enter)})
			needsCulprit = needsCulprit || post.Peer == h.Culprit()
		}
	}
	if needsCulprit {
		r.hang(r.wait, pending)
		return
	}
	r.add(r.wait, pause(-3), h.halosArrived(id, step))
	if hangs {
		r.hang(r.reduce, nil)
		return
	}
	r.add(r.reduce, pause(-4), h.starts[step+1]-h.noise(id, step, -5, reduceTime/4))
}

func (r *rank) hang(call *trace.Call, pending []trace.Request) {
	thread := &r.state.Threads[0]
	thread.Open, r.state.Requests = call.Signature, pending
	stack := slices.Concat([]trace.SiteID{siteYield}, slices.Repeat([]trace.SiteID{siteProgress}, mpiFrames-1), []trace.SiteID{call.Site, siteStep})
	r.state.Process.Tasks = []trace.Task{{TID: r.state.PID, At: r.state.Process.At, Stack: stack, MPIFrames: mpiFrames}}
	for _, request := range pending {
		thread.Awaits = append(thread.Awaits, request.Request)
	}
}

func (r *rank) finish() *trace.Rank {
	if h := r.host; h.Fault != Hang {
		r.add(newCall("MPI_Finalize", siteFinalize), r.now+reduceTime, h.end()-2*time.Millisecond)
		r.state.Finalized, r.state.End = true, &trace.End{Kind: trace.Exited, At: h.clock(h.end() - time.Millisecond)}
	}
	r.state.Threads[0].Since, r.state.Ledger = r.state.Progress, r.recorder.Ledger()
	return r.state
}
