package trace

import (
	"slices"

	"mpitrace/shim/calls"
)

// This file is the one rule for bytes, which docs/json.md states: an operation moves what
// leaves or reaches the rank's buffers, and where both happen, the greater counts.

// Moved returns the bytes of one event of the call. A wait or test has those of the operations that
// it ended, and a start those that it began. A receive has none until it ends.
func (c *Call) Moved() int64 {
	var sent, received, other int64
	for i := range c.Ops {
		switch op := &c.Ops[i]; op.Kind {
		case OpSend:
			sent += op.moved()
		case OpRecv:
			received += op.moved()
		default:
			other += op.moved()
		}
	}
	switch {
	case c.Signature != nil && c.Func.Info().Has(calls.Persistent):
		return 0
	case len(c.Ops) > 0:
		return max(sent, received) + other
	case c.Signature == nil || c.Result != 0 || c.Folded:
		return 0
	}
	return c.movedAlone()
}

// Totals yields what one event of the call adds to sums by function and site. There each byte counts
// once, under the call that described its operation, such as MPI_Irecv or MPI_Send_init.
func (c *Call) Totals(yield func(origin *Signature, bytes uint64) bool) {
	if c.Signature != nil && !slices.ContainsFunc(c.Ops, func(op Op) bool { return op.Request != 0 }) {
		if bytes := c.Moved(); bytes > 0 {
			yield(c.Signature, uint64(bytes))
		}
		return
	}
	for i := range c.Ops {
		op := &c.Ops[i]
		if bytes := op.moved(); bytes > 0 && (op.Begins || op.Kind == OpRecv) && !yield(originOf(op), uint64(bytes)) {
			return
		}
	}
}

func (op *Op) moved() int64 {
	origin := originOf(op)
	switch info := origin.Func.Info(); {
	case op.Cancelled || op.Freed:
		return 0
	case info.Class == calls.MatchedRecv:
		return origin.movedAlone()
	case op.Kind != OpRecv:
		return max(op.Bytes, 0)
	case !op.Ends || slices.Contains(info.Params, "message"):
		return 0 // a matched probe leaves the data to MPI_Mrecv
	case info.Class != calls.Sendrecv:
		return max(min(op.Bytes, origin.Bytes), 0)
	case info.Has(calls.Nonblocking):
		return 0 // libraries do not say what MPI_Isendrecv received
	}
	return max(min(op.Bytes, origin.RecvBytes), 0)
}

// movedAlone returns the bytes of a call that has no operation to match with another rank's.
func (s *Signature) movedAlone() int64 {
	class := s.Func.Info().Class
	if class == calls.FileIO || (class == calls.OneSided || class == calls.MatchedRecv) && s.Peer != ProcNull && s.Peer != NoPeer {
		return max(s.Bytes, 0)
	}
	return 0
}

// OpenCall returns a call that a rank is still in, with the send or collective that it has begun.
func (j *Job) OpenCall(r *Rank, s *Signature) *Call {
	op := Op{Kind: OpSend, Begins: true, Origin: s, Peer: s.Peer, Tag: s.Tag, Bytes: s.Bytes}
	switch class := s.Func.Info().Class; {
	case class == calls.Collective:
		var use CommUse
		if i := slices.IndexFunc(r.Ledger.Comms, func(use CommUse) bool { return use.ID == s.Comm }); i >= 0 {
			use = r.Ledger.Comms[i]
		}
		op.Kind, op.Bytes = OpCollective, s.MovedByCollective(r.Rank, j.Comm(s.Comm), use.Sources, use.Destinations)
	case class != calls.Send && class != calls.Sendrecv || s.Peer == ProcNull:
		return &Call{Signature: s}
	}
	return &Call{Signature: s, Ops: []Op{op}}
}

// MovedByCollective returns the Bytes of a rank's Op for a collective, given its communicator and its
// neighbours there. The rank's own share counts, so MPI_IN_PLACE changes nothing.
func (s *Signature) MovedByCollective(rank int32, comm *Comm, sources, destinations []int32) int64 {
	info := s.Func.Info()
	if comm == nil || s.Bytes < 0 || s.Bytes == 0 && s.RecvBytes == 0 {
		return s.Bytes
	}
	if info.Flow == calls.Neighbors {
		sent := overNeighbours(destinations, s.Bytes, s.SendSizes, slices.Contains(info.Params, "counts"))
		if !s.sendsToEach(rank) && !slices.Contains(info.Params, "counts") {
			sent = min(sent, s.Bytes)
		}
		return max(sent, overNeighbours(sources, s.RecvBytes, s.RecvSizes, slices.Contains(info.Params, "rcounts")))
	}
	return max(s.Halves(rank, comm))
}

// Halves returns Bytes and RecvBytes of a collective that is not among neighbours, each over all of a rank's peers.
func (s *Signature) Halves(rank int32, comm *Comm) (sent, received int64) {
	info := s.Func.Info()
	sent, received, peers := s.Bytes, s.RecvBytes, int64(comm.Peers(rank).Len())
	switch {
	case !s.sendsToEach(rank):
	case s.Op != "" && len(comm.Remote) > 0: // a reduction is scattered over the rank's own group
		sent *= int64(comm.Members.Len()+comm.Remote.Len()) - peers
	default:
		sent *= peers
	}
	if info.Flow != calls.OneToAll && slices.Contains(info.Params, "rcount") {
		received *= peers
	}
	return sent, received
}

// sendsToEach reports whether Bytes is what the rank sends to each of its peers.
func (s *Signature) sendsToEach(rank int32) bool {
	info := s.Func.Info()
	return info.Has(calls.BlockPerPeer) && (info.Flow != calls.OneToAll || s.Peer == rank || s.Peer == IsRoot)
}

// overNeighbours sums one half of a call over the neighbours that exist. bytes is for each, or if the
// call has per-peer counts, for all.
func overNeighbours(neighbours []int32, bytes int64, sizes []int64, perPeerCounts bool) (sum int64) {
	if perPeerCounts && len(sizes) != len(neighbours) {
		return bytes
	}
	for i, peer := range neighbours {
		if perPeerCounts {
			bytes = sizes[i]
		}
		if peer != ProcNull {
			sum += max(bytes, 0)
		}
	}
	return sum
}

// Peers returns the ranks that a member addresses: of an intercommunicator, the other group.
func (c *Comm) Peers(rank int32) Members {
	if len(c.Remote) > 0 && c.Remote.Index(rank) < 0 {
		return c.Remote
	}
	return c.Members
}
