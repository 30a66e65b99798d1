package model

import (
	"slices"
	"time"

	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/trace"
)

// StuckCall is a thread that has long been in a call whose partners have all done their part, so
// that nothing in the program keeps it from returning.
type StuckCall struct {
	Rank int32
	Call *trace.Signature // the call that it is in or polls, such as MPI_Waitall
	// Origin describes the operation that does not end, such as an MPI_Irecv. It may be Call.
	Origin *trace.Signature
	Since  trace.Time // on the clock of the rank's host
	For    time.Duration
	// Peers are the other ends of its messages or one-sided calls.
	Peers []int32
	// Comms are those of its collectives, in which it may talk to any member. MPI_Init and
	// MPI_Finalize count as collectives of trace.World.
	Comms []*trace.Comm
	// Unverified says that some partners are missing from the trace, or that their state is old or
	// inexact. Then the calls are not known to match.
	Unverified bool

	Wait *waitfor.Wait
}

func (m *Model) findStuck() {
	if !m.Still() {
		return
	}
	for i := range m.Graph.Waits {
		w := &m.Graph.Waits[i]
		if w.State != waitfor.Matched || !w.Firm {
			continue
		}
		s := StuckCall{Rank: w.Rank, Call: w.Call, Since: w.Thread.Since, For: w.For, Wait: w}
		for j := range w.Needs {
			s.add(&w.Needs[j])
		}
		if s.Origin != nil && !slices.ContainsFunc(w.Needs, func(n waitfor.Need) bool { return n.Reason == waitfor.Progress }) {
			m.Stuck = append(m.Stuck, s)
		}
	}
}

func (s *StuckCall) add(need *waitfor.Need) {
	if need.Reason != waitfor.UnderWay && need.Reason != waitfor.Unverified {
		return
	}
	s.Unverified = s.Unverified || need.Reason == waitfor.Unverified
	if s.Origin == nil || need.Origin.Bytes > s.Origin.Bytes {
		s.Origin = need.Origin
	}
	if need.Comm != nil {
		s.Comms = append(s.Comms, need.Comm)
	} else if need.Peer >= 0 {
		s.Peers = append(s.Peers, need.Peer)
	}
}

// Involves reports whether the call may be waiting for data to pass to or from a rank.
func (s *StuckCall) Involves(rank int32) bool {
	return slices.Contains(s.Peers, rank) || slices.ContainsFunc(s.Comms, func(c *trace.Comm) bool {
		return c.Members.Index(rank) >= 0 || c.Remote.Index(rank) >= 0
	})
}

// StuckBetween returns a stuck call of either rank that involves the other, or nil.
func (m *Model) StuckBetween(a, b int32) *StuckCall {
	for _, pair := range [][2]int32{{a, b}, {b, a}} {
		i, _ := slices.BinarySearchFunc(m.Stuck, pair[0], func(s StuckCall, rank int32) int { return int(s.Rank - rank) })
		for ; i < len(m.Stuck) && m.Stuck[i].Rank == pair[0]; i++ {
			if m.Stuck[i].Involves(pair[1]) {
				return &m.Stuck[i]
			}
		}
	}
	return nil
}
