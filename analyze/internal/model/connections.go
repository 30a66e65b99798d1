package model

import (
	"slices"
	"time"

	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

func (m *Model) addConnections() {
	m.lossyRoutes, m.fullWindows, m.localTCP = m.findLossyRoutes(), m.findFullWindows(), m.findLocalTCP()
}

func (m *Model) LossyRoutes() []*netmap.Route { return slices.Clone(m.lossyRoutes) }

func (m *Model) findLossyRoutes() []*netmap.Route {
	return slices.DeleteFunc(slices.Clone(m.Network.Routes), func(r *netmap.Route) bool {
		f := r.From.Flow
		return !r.OfRanks() || !f.Knows(trace.SegmentCounts|trace.SendingTimes) || !IsLossy(f) && !m.hadOutage(f)
	})
}

// LostSegments leaves out retransmissions of what had arrived after all.
func LostSegments(f *trace.Flow) uint64 { return f.Retransmitted - min(f.Retransmitted, f.Spurious) }

func LossShare(f *trace.Flow) float64 {
	return min(float64(LostSegments(f))/float64(max(f.Segments, 1)), 1)
}

// IsLossy needs many losses, or a few that cost time, as those of small messages do.
func IsLossy(f *trace.Flow) bool {
	lost, share := LostSegments(f), LossShare(f)
	return share >= threshold.LossyShare && lost > uint64(f.Backoff)*2 &&
		(lost >= threshold.ManyLost || lost >= threshold.FewLost && (f.Timeouts >= threshold.RepeatedTimeouts || f.Lossy >= threshold.LossyTime))
}

// hadOutage finds a spell of timeouts that cost real time, however well the flow did otherwise.
func (m *Model) hadOutage(f *trace.Flow) bool {
	timingOut := f.WorstBackoff >= threshold.OutageBackoff || float64(f.Timeouts) >= f.Lossy.Seconds()
	return f.Lossy >= threshold.OutageTime && timingOut && m.Costly(f.Lossy)
}

// FullWindows returns the routes whose receiver has stopped reading.
func (m *Model) FullWindows() []*netmap.Route { return slices.Clone(m.fullWindows) }

func (m *Model) findFullWindows() []*netmap.Route {
	return slices.DeleteFunc(slices.Concat(m.Network.Routes, m.Network.Local), func(r *netmap.Route) bool {
		from, to := r.From.Flow, r.To.Flow
		return !from.ZeroWindow || from.Backoff > 0 || time.Duration(from.Last-from.Waiting) < m.Settle() ||
			to == nil || to.Unread == 0 || m.Job.Rank(r.From.Rank) == nil || m.Job.Rank(r.To.Rank) == nil
	})
}

// Costly reports whether so much time lost to the network is worth a warning.
func (m *Model) Costly(lost time.Duration) bool {
	return threshold.WorthWarning(lost.Seconds(), m.Seconds, threshold.NetworkSamples)
}

// LocalTCP is what ranks sent to others of their host through sockets.
type LocalTCP struct {
	Ranks           []int32
	Bytes, Segments uint64
}

// LocalTCP returns nil unless ranks of one host exchange their data over TCP.
func (m *Model) LocalTCP() *LocalTCP { return m.localTCP }

func (m *Model) findLocalTCP() *LocalTCP {
	var sent LocalTCP
	for _, r := range m.Network.Local {
		if r.From.Rank != r.To.Rank && m.Job.Rank(r.From.Rank) != nil && m.Job.Rank(r.To.Rank) != nil {
			sent = LocalTCP{append(sent.Ranks, r.From.Rank), sent.Bytes + r.From.Flow.Acked, sent.Segments + r.From.Flow.Segments}
		}
	}
	if sent.Bytes < threshold.LocalTCPBytes && sent.Segments < threshold.LocalTCPSegments {
		return nil
	}
	sent.Ranks = report.RankSet(sent.Ranks)
	return &sent
}
