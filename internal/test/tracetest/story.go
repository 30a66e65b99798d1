package tracetest

import (
	"fmt"
	"time"

	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// Rank is a process. The methods of its main thread tell what it does.
type Rank struct {
	*Thread
	ID   int
	Host *Host
	// Init is its first call, so that Init.Hang() leaves it inside MPI_Init.
	Init    *Call
	Setup   trace.Setup
	Process trace.Process
	Usage   *trace.Usage
	// Edit may change the rank's state just before it is written.
	Edit func(*trace.Rank)

	job      *Job
	threads  []*Thread
	requests uint32
	end      *trace.End
	breaches []trace.Breach
}

// Thread is a thread of a rank.
type Thread struct {
	rank  *Rank
	id    uint16
	steps []*Call
	pause time.Duration // since the last step
	work  []*Work
}

// Call is a step of a thread. Its methods change it, and return it.
type Call struct {
	trace.Signature
	thread *Thread
	pause  time.Duration // before it

	takes   time.Duration
	polls   uint64
	result  int32
	awaits  []*Call
	request uint32
	hangs   bool
	lost    bool
	inside  *Work
}

func newRank(j *Job, id int) *Rank {
	r := &Rank{
		ID: id, job: j,
		Setup: trace.Setup{Library: "Open MPI", Version: "4.1.4", ABI: "openmpi", Path: "/opt/mpi/lib/libmpi.so.40"},
	}
	r.Thread = r.NewThread()
	r.Init = r.Call("MPI_Init")
	return r
}

// NewThread adds a thread, which starts when the rank's MPI_Init returns.
func (r *Rank) NewThread() *Thread {
	r.threads = append(r.threads, &Thread{rank: r, id: uint16(len(r.threads))})
	return r.threads[len(r.threads)-1]
}

// TID returns the thread's number in the operating system. That of the main thread is the PID.
func (t *Thread) TID() int { return 10000 + 100*t.rank.ID + int(t.id) }

// Setenv adds a setting to the rank's Setup.
func (r *Rank) Setenv(name, value string) {
	if r.Setup.Settings == nil {
		r.Setup.Settings = map[string]string{}
	}
	r.Setup.Settings[name] = value
}

// Exit ends the rank with a status, after all else that it does.
func (r *Rank) Exit(status int) { r.End(trace.End{Kind: trace.Exited, Status: status}) }

// Kill ends the rank with a signal such as "SIGSEGV".
func (r *Rank) Kill(signal string) { r.End(trace.End{Kind: trace.Signaled, Signal: signal}) }

// Abort has the rank call MPI_Abort.
func (r *Rank) Abort(code int) *Call {
	r.End(trace.End{Kind: trace.Aborted, Status: code})
	c := r.Call("MPI_Abort").Hang()
	c.Comm, c.Tag = trace.World, int32(code)
	return c
}

// End ends the rank: at the time of the snapshot if it hangs or polls, and else after its last step.
func (r *Rank) End(end trace.End) { r.end = &end }

// Doing says what the operating system shows the thread doing. The stack is innermost first, in
// the form of Job.Site. The result may be changed until the next Doing of the rank.
func (t *Thread) Doing(activity trace.Activity, stack ...string) *trace.Task {
	task := trace.Task{TID: t.TID(), Activity: activity, Stack: t.rank.job.stack(stack)}
	tasks := &t.rank.Process.Tasks
	*tasks = append(*tasks, task)
	return &(*tasks)[len(*tasks)-1]
}

// Compute spends time outside MPI.
func (t *Thread) Compute(d time.Duration) *Thread {
	t.pause += d
	return t
}

// Call makes any call by its name. What it does follows from the table of calls. Set its peer,
// size and the like in the result; a collective or a transfer is on MPI_COMM_WORLD.
func (t *Thread) Call(name string) *Call {
	function := calls.Lookup(name)
	if function == 0 {
		panic(fmt.Sprintf("tracetest: %s is not in the table of calls", name))
	}
	c := &Call{Signature: trace.Signature{Func: function, Peer: trace.NoPeer}, thread: t, pause: t.pause}
	switch function.Info().Class {
	case calls.Send, calls.Recv, calls.Sendrecv, calls.Probe, calls.Collective, calls.GroupCollective:
		c.Comm = trace.World
	default:
	}
	if function.Info().Has(calls.Nonblocking | calls.Persistent) {
		t.rank.requests++
		c.request = t.rank.requests
	}
	t.steps, t.pause = append(t.steps, c), 0
	return c
}

// Message makes a call that has a peer, a tag and a size, such as MPI_Ssend or MPI_Recv_init.
func (t *Thread) Message(name string, peer, tag int, bytes int64) *Call {
	c := t.Collective(name, peer, bytes)
	c.Tag = int32(tag)
	return c
}

// Collective makes a call that has a root, or trace.NoPeer, and a size.
func (t *Thread) Collective(name string, root int, bytes int64) *Call {
	c := t.Call(name)
	c.Peer, c.Count, c.Bytes = int32(root), bytes, bytes
	return c
}

// Send calls MPI_Send.
func (t *Thread) Send(to, tag int, bytes int64) *Call { return t.Message("MPI_Send", to, tag, bytes) }

// Recv calls MPI_Recv, perhaps with trace.AnySource or trace.AnyTag.
func (t *Thread) Recv(from, tag int, bytes int64) *Call {
	return t.Message("MPI_Recv", from, tag, bytes)
}

// Isend calls MPI_Isend. The result stands for its request.
func (t *Thread) Isend(to, tag int, bytes int64) *Call { return t.Message("MPI_Isend", to, tag, bytes) }

// Irecv calls MPI_Irecv. The result stands for its request.
func (t *Thread) Irecv(from, tag int, bytes int64) *Call {
	return t.Message("MPI_Irecv", from, tag, bytes)
}

// Sendrecv calls MPI_Sendrecv, with one tag and size for both halves.
func (t *Thread) Sendrecv(to, from, tag int, bytes int64) *Call {
	c := t.Message("MPI_Sendrecv", to, tag, bytes)
	c.RecvPeer, c.RecvTag, c.RecvBytes = int32(from), int32(tag), bytes
	return c
}

// Barrier calls MPI_Barrier.
func (t *Thread) Barrier() *Call { return t.Call("MPI_Barrier") }

// Bcast calls MPI_Bcast.
func (t *Thread) Bcast(root int, bytes int64) *Call { return t.Collective("MPI_Bcast", root, bytes) }

// Reduce calls MPI_Reduce with MPI_SUM.
func (t *Thread) Reduce(root int, bytes int64) *Call {
	c := t.Collective("MPI_Reduce", root, bytes)
	c.Op = "MPI_SUM"
	return c
}

// Allreduce calls MPI_Allreduce with MPI_SUM.
func (t *Thread) Allreduce(bytes int64) *Call {
	c := t.Collective("MPI_Allreduce", trace.NoPeer, bytes)
	c.Op = "MPI_SUM"
	return c
}

// Finalize calls MPI_Finalize.
func (t *Thread) Finalize() *Call { return t.Call("MPI_Finalize") }

// OnRequests makes a call that works on requests, such as MPI_Startall, MPI_Waitany, MPI_Test,
// MPI_Cancel or MPI_Request_free.
func (t *Thread) OnRequests(name string, requests ...*Call) *Call {
	c := t.Call(name)
	c.awaits = requests
	return c
}

// Wait calls MPI_Wait, or MPI_Waitall for several requests.
func (t *Thread) Wait(requests ...*Call) *Call {
	if len(requests) == 1 {
		return t.OnRequests("MPI_Wait", requests...)
	}
	return t.OnRequests("MPI_Waitall", requests...)
}

// On moves the call to a communicator, window or file.
func (c *Call) On(comm *trace.Comm) *Call {
	c.Comm = comm.ID
	return c
}

// At gives the call's place in the program, in the form of Job.Site.
func (c *Call) At(place string) *Call {
	c.Site = c.thread.rank.job.Site(place)
	return c
}

// With changes the call's Signature.
func (c *Call) With(change func(*trace.Signature)) *Call {
	change(&c.Signature)
	return c
}

// Takes fixes the call's duration, whatever its partners do.
func (c *Call) Takes(d time.Duration) *Call {
	c.takes = d
	return c
}

// Hang says that the call never returns. A call that polls, such as MPI_Test, keeps failing.
// The thread does nothing after it.
func (c *Call) Hang() *Call {
	c.hangs = true
	return c
}

// FailedPolls makes the call a run of polls that found nothing, and that took d in all.
func (c *Call) FailedPolls(count uint64, d time.Duration) *Call {
	c.polls, c.takes = count, d
	return c
}

// Fails has the library reject the call with an error code.
func (c *Call) Fails(code int32) *Call {
	c.result = code
	return c
}

// Lost has the call overflow: it is counted, and leaves a gap in the history.
func (c *Call) Lost() *Call {
	c.lost = true
	return c
}
