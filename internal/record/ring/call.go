package ring

import (
	"slices"

	"mpitrace/shim/calls"
	"mpitrace/shim/shm"
	"mpitrace/trace"
)

// call is a trace.Call with the records that it was made from.
type call struct {
	trace.Call
	details    []uint64
	progresses bool
}

// findCall lets repeats share one call. Many signatures are used just once, as when a tag counts
// the steps, so the first call of each is not worth a place in the table.
func (t *thread) findCall(s *signature) *call {
	if s.latest == nil {
		return t.newCall(s)
	}
	key := hashWords(t.details) + s.serial
	if c := t.calls.byHash[key]; c != nil && c.Signature == &s.Signature && slices.Equal(c.details, t.details) {
		return c
	}
	c := t.newCall(s)
	t.calls.add(key, c, len(t.details)+8)
	return c
}

func (t *thread) newCall(s *signature) *call {
	c := &call{Call: trace.Call{Signature: &s.Signature, Thread: t.id}, details: slices.Clone(t.details)}
	var own *shm.Status
	for rest := t.details; len(rest) > 0; {
		w := rest[0]
		request := uint32(w)
		switch w >> 48 {
		case shm.TagStart:
			c.Ops = joined(c.Ops, t.origins[request].begin(request))
			rest = rest[2:]
		case shm.TagEnd:
			var status *shm.Status
			status, rest = takeStatus(rest[2:])
			c.Ops = joined(c.Ops, t.origins[request].end(request, uint16(w>>32), status))
		case shm.TagStatus:
			own, rest = takeStatus(rest)
		case shm.TagResult:
			c.Result, rest = int32(w), rest[1:]
		default:
			c.Folded, rest = w>>48 == shm.TagPolls, rest[1:]
		}
	}
	if !c.Folded {
		c.Ops = joined(c.Ops, s.ownOps(t.begins, c.Result, own))
	}
	c.progresses = progresses(&c.Call)
	t.reader.checkOps(c.Ops)
	return c
}

// joined spares most calls a copy.
func joined(ops, more []trace.Op) []trace.Op {
	if ops == nil {
		return more
	}
	return append(ops, more...)
}

func takeStatus(words []uint64) (*shm.Status, []uint64) {
	if len(words) < 2 || words[0]>>48 != shm.TagStatus {
		return nil, words
	}
	return &shm.Status{Bytes: int64(words[0] & payloadMask), Source: int32(words[1] >> 32), Tag: int32(words[1])}, words[2:]
}

// progresses reports whether a call did something. A poll can succeed for ever without.
func progresses(c *trace.Call) bool {
	info := c.Func.Info()
	return !c.Folded && (!info.Has(calls.Polls) || len(c.Ops) > 0 || info.Class == calls.WinWait)
}

// checkOps notices operations that can't be matched with another rank's, such as those on a
// communicator that a callback made inside another call.
func (r *Reader) checkOps(ops []trace.Op) {
	for _, op := range ops {
		if op.Kind != trace.OpOther && (op.Origin.Comm == 0 || op.Peer == trace.InvalidPeer) {
			r.inexact = true
		}
	}
}

// ops returns the operations that a signature describes, neither begun nor ended.
func (s *signature) ops(request uint32) []trace.Op {
	op := trace.Op{Origin: &s.Signature, Request: request, Peer: s.Peer, Tag: s.Tag, Bytes: s.Bytes}
	var ops []trace.Op
	switch s.Func.Info().Class {
	case calls.Send:
		op.Kind = trace.OpSend
	case calls.Recv:
		op.Kind = trace.OpRecv
	case calls.Collective:
		if op.Kind = trace.OpCollective; s.comm != nil {
			op.Bytes = s.MovedByCollective(s.rank, &s.comm.Comm, s.comm.sources, s.comm.destinations)
		}
		return []trace.Op{op}
	case calls.Sendrecv:
		if op.Kind = trace.OpSend; op.Peer != trace.ProcNull {
			ops = append(ops, op)
		}
		op.Kind, op.Peer, op.Tag, op.Bytes = trace.OpRecv, s.RecvPeer, s.RecvTag, s.RecvBytes
	default:
		if request == 0 && !s.transfersFileData() {
			return nil
		}
	}
	if op.Peer != trace.ProcNull {
		ops = append(ops, op)
	}
	return ops
}

// transfersFileData reports whether a call reads or writes a file by itself, and has a status to say how much.
func (s *signature) transfersFileData() bool {
	info := s.Func.Info()
	return info.Class == calls.FileIO && slices.Contains(info.Params, "status")
}

func (s *signature) begin(request uint32) []trace.Op {
	ops := s.ops(request)
	for i := range ops {
		ops[i].Begins = true
	}
	return ops
}

func (s *signature) end(request uint32, fate uint16, status *shm.Status) []trace.Op {
	ops := s.ops(request)
	for i := range ops {
		op := &ops[i]
		op.Ends, op.Cancelled, op.Freed = true, fate == shm.FateCancelled, fate == shm.FateFreed
		if status != nil && op.Kind == trace.OpRecv {
			op.Peer, op.Tag, op.Bytes = s.comm.worldRank(status.Source), status.Tag, status.Bytes
		} else if status != nil && s.transfersFileData() {
			op.Bytes = min(op.Bytes, status.Bytes)
		}
	}
	return ops
}

// ownOps returns the operations of the call itself. A call that failed has none, unless its
// status shows that it took a message all the same.
func (s *signature) ownOps(request uint32, result int32, status *shm.Status) []trace.Op {
	info := s.Func.Info()
	switch {
	case result != 0 && status == nil, info.Has(calls.Persistent) && info.Class != calls.Collective:
		return nil
	case status == nil && s.transfersFileData():
		return nil // all of it was read or written
	case info.Has(calls.Nonblocking):
		return s.begin(request)
	}
	ops := s.end(0, 0, status)
	for i := range ops {
		ops[i].Begins = true
	}
	return ops
}

// FailedCollectives returns those that belong to the rank's last State.
func (r *Reader) FailedCollectives() []trace.FailedCollective { return r.recorder.FailedCollectives() }
