package tracetest

import (
	"slices"
	"time"

	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// overhead is the least time of a call, and the time between two calls.
const overhead = 100 * time.Nanosecond

// play gives the steps of a story their times, which count from its start.
type play struct {
	job      *Job
	actors   [][]*actor // by rank and thread
	sends    map[mailbox][]*operation
	receives map[mailbox][]*operation
	meetings map[meetingKey]*meeting
	places   map[mailbox]uint64
	active   map[*Call][]*operation // by the call that stands for their request
	begun    [][]*operation         // by rank
}

// mailbox is a rank's end of a communicator.
type mailbox struct {
	comm trace.CommID
	rank int32
}

type meetingKey struct {
	comm  trace.CommID
	place uint64
}

// meeting is one instance of a collective.
type meeting struct {
	arrivals map[int32]time.Duration
	last     time.Duration
}

type actor struct {
	*Thread
	now      time.Duration
	returned []*action
	open     *action
}

// action is a step being played.
type action struct {
	*Call
	signature   *trace.Signature
	enter, exit time.Duration
	began       []*operation
	ops         []trace.Op
}

type operation struct {
	trace.Op
	rank       int32
	since      time.Duration
	by         *action
	partner    *operation
	meeting    *meeting
	place      uint64
	cancelling bool
	ended      bool
}

func (j *Job) play() *play {
	p := &play{
		job: j, sends: map[mailbox][]*operation{}, receives: map[mailbox][]*operation{}, meetings: map[meetingKey]*meeting{},
		places: map[mailbox]uint64{}, active: map[*Call][]*operation{}, begun: make([][]*operation, len(j.ranks)),
	}
	var all []*actor
	for _, r := range j.ranks {
		first := len(all)
		for i, t := range r.threads {
			all = append(all, &actor{Thread: t, now: time.Duration(min(i, 1)) * (r.Init.takes + 2*overhead)})
		}
		p.actors = append(p.actors, all[first:])
	}
	for {
		moved := false
		for _, a := range all {
			moved = p.step(a) || moved
		}
		if !moved && !p.release(all) {
			return p
		}
	}
}

// release has the call return that has waited longest for a partner who will not come.
func (p *play) release(all []*actor) bool {
	var longest *actor
	for _, a := range all {
		if a.open != nil && !a.open.hangs && (longest == nil || a.open.enter < longest.open.enter) {
			longest = a
		}
	}
	return longest != nil && p.leave(longest, true)
}

func (p *play) step(a *actor) bool {
	if a.open != nil {
		return !a.open.hangs && p.leave(a, false)
	}
	if len(a.returned) == len(a.steps) {
		return false
	}
	call := a.steps[len(a.returned)]
	a.open = &action{Call: call, signature: p.signature(call), enter: a.now + max(call.pause, overhead)}
	if call.result == 0 && call.polls == 0 {
		p.enter(a.open)
	}
	return true
}

func (p *play) signature(c *Call) *trace.Signature {
	s := c.Signature
	if s.PeerArg = s.Peer; s.Peer >= 0 {
		comm := p.job.comm(s.Comm)
		s.PeerArg = int32(max(comm.Members.Index(s.Peer), comm.Remote.Index(s.Peer)))
	} else if s.Peer == trace.NoPeer {
		s.PeerArg = 0
	}
	return &s
}

func (p *play) enter(a *action) {
	info := a.Func.Info()
	switch {
	case info.Class == calls.Start:
		for _, request := range a.awaits {
			p.begin(a, request, p.signature(request))
		}
	case info.Class == calls.Cancel:
		for _, op := range p.awaited(a) {
			op.cancelling = true
			if op.Cancelled = op.partner == nil; op.Cancelled {
				p.withdraw(op)
			}
		}
	case !info.Has(calls.Persistent) && (!a.hangs || !info.Has(calls.Polls)):
		p.begin(a, a.Call, a.signature)
	}
}

// begin starts the operations that a call describes.
func (p *play) begin(a *action, described *Call, s *trace.Signature) {
	p.active[described] = nil
	add := func(kind trace.OpKind, peer, tag int32, bytes int64) {
		if peer == trace.ProcNull && kind != trace.OpCollective {
			return
		}
		op := &operation{
			Op:   trace.Op{Kind: kind, Begins: true, Request: described.request, Origin: s, Peer: peer, Tag: tag, Bytes: bytes},
			rank: int32(a.thread.rank.ID), since: a.enter, by: a,
		}
		p.post(op)
		a.began = append(a.began, op)
		p.active[described] = append(p.active[described], op)
		p.begun[op.rank] = append(p.begun[op.rank], op)
	}
	switch info := s.Func.Info(); {
	case info.Class == calls.Send:
		add(trace.OpSend, s.Peer, s.Tag, s.Bytes)
	case info.Class == calls.Recv:
		add(trace.OpRecv, s.Peer, s.Tag, s.Bytes)
	case info.Class == calls.Sendrecv:
		add(trace.OpSend, s.Peer, s.Tag, s.Bytes)
		add(trace.OpRecv, s.RecvPeer, s.RecvTag, s.RecvBytes)
	case info.Class == calls.Collective:
		add(trace.OpCollective, s.Peer, 0, s.Bytes)
	case info.Has(calls.Nonblocking):
		add(trace.OpOther, s.Peer, 0, s.Bytes)
	}
}

// post matches an operation, or leaves it for a later one to match.
func (p *play) post(op *operation) {
	own := mailbox{op.Origin.Comm, op.rank}
	switch op.Kind {
	case trace.OpSend:
		pair(op, mailbox{own.comm, op.Peer}, p.sends, p.receives, func(receive *operation) bool { return accepts(receive, op) })
	case trace.OpRecv:
		pair(op, own, p.receives, p.sends, func(send *operation) bool { return accepts(op, send) })
	case trace.OpCollective:
		op.place = p.places[own]
		p.places[own]++
		key := meetingKey{own.comm, op.place}
		if p.meetings[key] == nil {
			p.meetings[key] = &meeting{arrivals: map[int32]time.Duration{}}
		}
		op.meeting = p.meetings[key]
		op.meeting.arrivals[op.rank], op.meeting.last = op.since, max(op.meeting.last, op.since)
	case trace.OpOther:
	}
}

func accepts(receive, send *operation) bool {
	return (receive.Peer == send.rank || receive.Peer == trace.AnySource) && (receive.Tag == send.Tag || receive.Tag == trace.AnyTag)
}

func pair(op *operation, box mailbox, own, others map[mailbox][]*operation, fits func(*operation) bool) {
	i := slices.IndexFunc(others[box], fits)
	if i < 0 {
		own[box] = append(own[box], op)
		return
	}
	op.partner, others[box][i].partner = others[box][i], op
	others[box] = slices.Delete(others[box], i, i+1)
}

func (p *play) withdraw(op *operation) {
	queues, box := p.receives, mailbox{op.Origin.Comm, op.rank}
	if op.Kind == trace.OpSend {
		queues, box.rank = p.sends, op.Peer
	}
	queues[box] = slices.DeleteFunc(queues[box], func(other *operation) bool { return other == op })
}

func (p *play) awaited(a *action) []*operation {
	var ops []*operation
	for _, request := range a.awaits {
		ops = append(ops, p.active[request]...)
	}
	return slices.DeleteFunc(ops, func(op *operation) bool { return op.ended })
}

// completion returns when an operation is complete, if that is known yet.
func (p *play) completion(op *operation) (time.Duration, bool) {
	info := op.Origin.Func.Info()
	eager := func(send *operation) bool {
		info := send.Origin.Func.Info()
		return info.Has(calls.Buffered) || !info.Has(calls.Synchronous) && send.Bytes <= p.job.EagerLimit
	}
	switch {
	case op.Cancelled, op.Kind == trace.OpOther, op.Kind == trace.OpSend && eager(op):
		return op.since, true
	case op.Kind == trace.OpCollective:
		return p.collectiveCompletion(op, info.Flow)
	case op.partner == nil:
		return op.since, false
	}
	send, receive := op, op.partner
	if op.Kind == trace.OpRecv {
		send, receive = receive, send
	}
	start := send.since
	if !eager(send) {
		start = max(start, receive.since)
	}
	return start + p.job.Transfer(int(send.rank), int(receive.rank), send.Bytes), true
}

func (p *play) collectiveCompletion(op *operation, flow calls.Flow) (time.Duration, bool) {
	comm := p.job.comm(op.Origin.Comm)
	transfer := p.job.Transfer(int(max(op.Peer, 0)), int(op.rank), op.Bytes)
	isRoot := op.Peer == op.rank || op.Peer == trace.IsRoot
	switch {
	case flow == calls.OneToAll && isRoot, flow == calls.AllToOne && !isRoot:
		return op.since + transfer, true
	case flow == calls.OneToAll:
		arrival, arrived := op.meeting.arrivals[op.Peer]
		return max(arrival, op.since) + transfer, arrived
	}
	return op.meeting.last + transfer, len(op.meeting.arrivals) >= comm.Members.Len()+comm.Remote.Len()
}

// leave has the open call return if it can, or if it is forced to.
func (p *play) leave(a *actor, forced bool) bool {
	call := a.open
	ending, ready, known := p.ending(call)
	if !known && !forced {
		return false
	}
	call.exit = max(call.enter+overhead, ready)
	if call.takes > 0 {
		call.exit = call.enter + call.takes
	}
	for _, op := range call.began {
		if op.Request != 0 {
			call.ops = append(call.ops, op.Op)
			call.ops[len(call.ops)-1].Cancelled = false
		}
	}
	for _, op := range ending {
		op.ended = true
		end := op.Op
		end.Begins, end.Ends, end.Freed = op.Request == 0, true, call.Func.Info().Class == calls.RequestFree
		if send := op.partner; op.Kind == trace.OpRecv && send != nil && !end.Freed {
			end.Peer, end.Tag, end.Bytes = send.rank, send.Tag, send.Bytes
		}
		call.ops = append(call.ops, end)
	}
	a.now, a.returned, a.open = call.exit, append(a.returned, call), nil
	return true
}

// ending returns the operations that a call ends, and when they are complete.
func (p *play) ending(a *action) (ops []*operation, ready time.Duration, known bool) {
	class := a.Func.Info().Class
	switch {
	case a.result != 0 || a.polls > 0:
	case class == calls.RequestFree:
		return p.awaited(a), 0, true
	case class == calls.WaitAll || class == calls.WaitAny:
		ops = p.awaited(a)
	case class != calls.Start && a.request == 0:
		ops = a.began
	}
	if class == calls.WaitAny && len(ops) > 0 {
		first := ops[0]
		for _, op := range ops {
			if at, complete := p.completion(op); complete && (!known || at < ready) {
				first, ready, known = op, at, true
			}
		}
		return []*operation{first}, ready, known
	}
	known = true
	for _, op := range ops {
		at, complete := p.completion(op)
		ready, known = max(ready, at), known && complete
	}
	return ops, ready, known
}
