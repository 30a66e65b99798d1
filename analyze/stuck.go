package analyze

import (
	"slices"
	"time"

	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/trace"
)

// stuckCall is a thread that has long been in a call whose partners have all done their part, so
// that nothing in the program keeps it from returning.
type stuckCall struct {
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

	wait *waitfor.Wait
}

func (m *model) findStuck() {
	if !m.still() {
		return
	}
	for i := range m.graph.Waits {
		w := &m.graph.Waits[i]
		if w.State != waitfor.Matched || !w.Firm {
			continue
		}
		s := stuckCall{Rank: w.Rank, Call: w.Call, Since: w.Thread.Since, For: w.For, wait: w}
		for j := range w.Needs {
			s.add(&w.Needs[j])
		}
		if s.Origin != nil && !slices.ContainsFunc(w.Needs, func(n waitfor.Need) bool { return n.Reason == waitfor.Progress }) {
			m.stuck = append(m.stuck, s)
		}
	}
}

func (s *stuckCall) add(need *waitfor.Need) {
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

// involves reports whether the call may be waiting for data to pass to or from a rank.
func (s *stuckCall) involves(rank int32) bool {
	return slices.Contains(s.Peers, rank) || slices.ContainsFunc(s.Comms, func(c *trace.Comm) bool {
		return c.Members.Index(rank) >= 0 || c.Remote.Index(rank) >= 0
	})
}

// stuckBetween returns a stuck call of either rank that involves the other, or nil.
func (m *model) stuckBetween(a, b int32) *stuckCall {
	for _, pair := range [][2]int32{{a, b}, {b, a}} {
		i, _ := slices.BinarySearchFunc(m.stuck, pair[0], func(s stuckCall, rank int32) int { return int(s.Rank - rank) })
		for ; i < len(m.stuck) && m.stuck[i].Rank == pair[0]; i++ {
			if m.stuck[i].involves(pair[1]) {
				return &m.stuck[i]
			}
		}
	}
	return nil
}

// stuckFinding starts an error about the stuck calls, with the commonest of them and all ranks that
// wait in them or behind them. There must be some.
func (m *model) stuckFinding(kind Kind, summary string) Finding {
	waits := make([]*waitfor.Wait, len(m.stuck))
	for i := range m.stuck {
		waits[i] = m.stuck[i].wait
	}
	f := Finding{Kind: kind, Severity: Error, Summary: summary, Waiting: ranksOf(m.graph.Behind(waits))}
	m.setCall(&f, commonest(waits))
	return f
}
