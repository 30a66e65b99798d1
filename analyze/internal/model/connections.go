package model

import (
	"slices"
	"time"

	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

func (m *Model) LossyRoutes() []*netmap.Route {
	return slices.DeleteFunc(slices.Clone(m.Network.Routes), func(r *netmap.Route) bool {
		return !r.OfRanks() || !IsLossy(r.From.Flow) && !m.hadOutage(r.From.Flow)
	})
}

func lostSegments(f *trace.Flow) uint64 { return f.Retransmitted - min(f.Retransmitted, f.Spurious) }

func LossShare(f *trace.Flow) float64 {
	return min(float64(lostSegments(f))/float64(max(f.Segments, 1)), 1)
}

// IsLossy needs many losses, or a few that cost time, as those of small messages do.
func IsLossy(f *trace.Flow) bool {
	lost, share := lostSegments(f), LossShare(f)
	return share >= 0.01 && (lost >= 200 || lost >= 5 && (f.Timeouts >= 2 || f.Lossy >= time.Second)) && lost > uint64(f.Backoff)*2
}

// hadOutage finds a spell of timeouts that cost real time, however well the flow did otherwise.
func (m *Model) hadOutage(f *trace.Flow) bool {
	timingOut := f.WorstBackoff >= 3 || float64(f.Timeouts) >= f.Lossy.Seconds()
	return f.Lossy >= 2*time.Second && timingOut && m.Costly(f.Lossy)
}

// FullWindows returns the routes whose receiver has stopped reading.
func (m *Model) FullWindows() []*netmap.Route {
	return slices.DeleteFunc(slices.Concat(m.Network.Routes, m.Network.Local), func(r *netmap.Route) bool {
		from, to := r.From.Flow, r.To.Flow
		return !from.ZeroWindow || from.Backoff > 0 || time.Duration(from.Last-from.Waiting) < m.Settle() ||
			to == nil || to.Unread == 0 || m.Job.Rank(r.From.Rank) == nil || m.Job.Rank(r.To.Rank) == nil
	})
}

// Costly reports whether so much time lost to the network is worth a warning.
func (m *Model) Costly(lost time.Duration) bool {
	return lost >= 100*time.Millisecond && lost.Seconds() >= m.Seconds/20
}

// LocalTCP is what ranks sent to others of their host through sockets.
type LocalTCP struct {
	Ranks           []int32
	Bytes, Segments uint64
}

// LocalTCP returns nil unless ranks of one host exchange their data over TCP.
func (m *Model) LocalTCP() *LocalTCP {
	var sent LocalTCP
	for _, r := range m.Network.Local {
		if r.From.Rank != r.To.Rank && m.Job.Rank(r.From.Rank) != nil && m.Job.Rank(r.To.Rank) != nil {
			sent = LocalTCP{append(sent.Ranks, r.From.Rank), sent.Bytes + r.From.Flow.Acked, sent.Segments + r.From.Flow.Segments}
		}
	}
	if sent.Bytes < 1<<20 && sent.Segments < 1000 { // libraries also use sockets to find each other
		return nil
	}
	sent.Ranks = report.RankSet(sent.Ranks)
	return &sent
}
