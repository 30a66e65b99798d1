package slow

import (
	"cmp"
	"maps"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/history"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/advice"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// idleTransfer is the waits of one line, in seconds of the mean rank that makes them.
type idleTransfer struct {
	*history.Overlap
	ranks                       []int32
	calls, work, wait, hideable float64
	// wire is how long the data needs on the network. With byPorts that follows from their nominal
	// rate, and else the kernel has measured it.
	wire    float64
	byPorts bool
	lost    float64
}

func init() {
	detect.Register(detect.Detector{
		Name: "no-overlap", Doc: "non-blocking transfers stand still while their ranks compute",
		Class: report.SlowProgram, Certainty: report.Inferred, NeedsHistory: true, Run: noOverlap,
	})
}

// noOverlap finds waits that last as long as their whole transfer, though the rank had worked since
// both ends began it. Within a host there is nothing to gain: the rank's own core does the copying.
func noOverlap(m *model.Model) []report.Finding {
	overlaps := m.History.Transfers.Overlaps
	if len(overlaps) == 0 {
		return nil
	}
	var idle []idleTransfer
	var ranks []int32
	var lost float64
	busy := busiestConnections(m)
	for _, code := range slices.Sorted(maps.Keys(overlaps)) {
		if t := judgeOverlap(m, overlaps[code], busy); t.lost > 0 {
			idle, ranks, lost = append(idle, t), append(ranks, t.ranks...), lost+t.lost*float64(len(t.ranks))
		}
	}
	if idle == nil {
		return nil
	}
	ranks = report.RankSet(ranks)
	saved, run := lost/float64(len(ranks)), longestHistory(m)
	if !threshold.WorthWarning(saved, run, threshold.NetworkSamples) {
		return nil
	}
	slices.SortStableFunc(idle, func(a, b idleTransfer) int { return cmp.Compare(b.lost, a.lost) })
	worst := idle[0]
	f := report.Finding{Kind: report.NoOverlap, Severity: report.Warning, SecondsSaved: saved / heldShare(m)}
	f.YieldsTo = []report.Kind{report.NetworkLoss}
	detect.SetSignature(m, &f, worst.Wait)
	f.Bytes = max(worst.Begin.Bytes, 0)
	verb := "stand"
	if worst.byPorts {
		verb = "probably stand"
	}
	f.Summary = report.Say("transfers %s still while the ranks compute, and move only in %s: %s of %s could be hidden behind that work.",
		verb, m.CallAt(worst.Wait), report.Share{Part: saved, Whole: run}, m.Stretch())
	f.Evidence = worst.evidence(m)
	for _, t := range idle[1:min(len(idle), detect.MostLines)] {
		f.Evidence = append(f.Evidence, report.Say("also %s, for %s", m.CallAt(t.Wait), m.CallAt(t.Begin)))
	}
	f.Advice = worst.advice(m, f.SecondsSaved)
	return []report.Finding{f}
}

func judgeOverlap(m *model.Model, o *history.Overlap, busy map[int32]float64) idleTransfer {
	t := idleTransfer{Overlap: o, ranks: slices.Sorted(maps.Keys(o.Ranks))}
	mean := func(part func(*history.OverlapTime) int64) float64 {
		return meanOf(t.ranks, func(rank int32) float64 { return float64(part(o.Ranks[rank])) })
	}
	t.calls = mean(func(own *history.OverlapTime) int64 { return own.Calls })
	t.work = mean(func(own *history.OverlapTime) int64 { return own.Work }) / 1e9
	t.wait = mean(func(own *history.OverlapTime) int64 { return own.Transfer }) / 1e9
	t.hideable = mean(func(own *history.OverlapTime) int64 { return own.Hideable }) / 1e9

	rate := portRate(m, t.ranks)
	t.byPorts = rate > 0
	if _, running := t.progressThread(m); running {
		return t
	}
	if t.byPorts {
		t.wire = float64(max(o.Sent, o.Received)) / rate
		if t.work+t.wait < threshold.PortSlack*t.wire {
			return t
		}
	} else {
		// The line has its bytes' share of the time in which the connections of its ranks were busy.
		all := float64(m.History.Transfers.Bytes) / float64(len(m.History.Ranks))
		share := min(float64(o.Bytes)/float64(len(t.ranks))/all, 1)
		t.wire = meanOf(t.ranks, func(rank int32) float64 { return busy[rank] }) * heldShare(m) * share
	}
	// Where the wait is much shorter than the transfer, the rest of that took place during the work.
	if hidden := t.wire - t.wait; hidden < threshold.HiddenShare*min(t.work, t.wire) && t.calls >= threshold.RepeatedCalls {
		t.lost = min(t.hideable, threshold.TurnsOnWire*t.wire) - max(hidden, 0)
	}
	return t
}

// busiestConnections returns, by rank, the longest time that a connection to or from it carried data.
func busiestConnections(m *model.Model) map[int32]float64 {
	busy := map[int32]float64{}
	for _, route := range m.Network.Routes {
		if !route.OfRanks() {
			continue
		}
		flow := route.From.Flow
		seconds := flow.Sending.Seconds()
		// Small messages keep a connection busy until their delayed acknowledgements come.
		if float64(flow.LimitedBytes) > threshold.LimitedSample*float64(flow.Acked) {
			seconds = min(seconds, flow.Limited.Seconds()*float64(flow.Acked)/float64(flow.LimitedBytes))
		}
		for _, rank := range []int32{route.From.Rank, route.To.Rank} {
			busy[rank] = max(busy[rank], seconds)
		}
	}
	return busy
}

// portRate returns the bytes per second that the hosts of some ranks can send together by RDMA, each
// through its fastest port. It is zero unless all use RDMA.
func portRate(m *model.Model, ranks []int32) (rate float64) {
	seen := map[*trace.Host]bool{}
	for _, rank := range ranks {
		h := m.Job.Host(rank)
		if seen[h] {
			continue
		}
		if seen[h] = true; h.Network == nil || !h.Network.UsesRDMA {
			return 0
		}
		var mbps int64
		for i := range h.Network.Ports {
			mbps = max(mbps, h.Network.Ports[i].Mbps)
		}
		rate += float64(mbps) * 1e6 / 8
	}
	return rate
}

// longestHistory returns the seconds that the history covers of the rank of which it has most.
func longestHistory(m *model.Model) (seconds float64) {
	for _, r := range m.Timeline.Ranks {
		seconds = max(seconds, r.Seconds)
	}
	return seconds
}

// heldShare returns the part of the run that the history holds.
func heldShare(m *model.Model) float64 {
	if !m.HistoryCut {
		return 1
	}
	var whole float64
	for r := range m.Job.Ranks {
		whole = max(whole, totalsOf(r).run)
	}
	return min(longestHistory(m)/whole, 1)
}

func (t *idleTransfer) evidence(m *model.Model) []report.Statement {
	each := func(seconds float64) report.Seconds { return report.Seconds(seconds / t.calls) }
	wire := report.Say("by the time that its TCP connections were busy, the whole transfer takes %s", each(t.wire))
	if t.byPorts {
		wire = report.Say("inferred: at the rate of the RDMA ports, the whole transfer takes %s", each(t.wire))
	}
	return []report.Statement{
		report.Say("%s begins it, on %s", m.InFull(t.Begin), report.Ranks(t.ranks)),
		report.Say("after both ends had begun, a rank spent %s outside MPI, and then %s in the wait, with late partners taken out (the mean of %s)",
			each(t.work), each(t.wait), report.Count(int64(t.calls*float64(len(t.ranks))+0.5), "wait")),
		wire,
	}
}

func (t *idleTransfer) advice(m *model.Model, saved float64) []report.Statement {
	lines := []report.Statement{report.Say("Call MPI_Testall on these requests all through that work, about once a millisecond; the job could end up to %s sooner.",
		report.Seconds(saved))}
	settings, _ := t.progressThread(m)
	for _, setting := range settings {
		lines = append(lines, report.Say("Or let a thread of the library move them, and leave it a core: %s", report.Text(setting)))
	}
	return lines
}

// progressThread returns the setting for a thread of the library that would move these transfers,
// or that the job has one running.
func (t *idleTransfer) progressThread(m *model.Model) (settings []string, running bool) {
	setup := m.Job.Setup(t.ranks[0])
	// Open MPI's thread serves only TCP, and starts no further round of a collective.
	if setup.Library == "Open MPI" && (t.byPorts || t.Begin.Func.Info().Class == calls.Collective) {
		return nil, false
	}
	settings = advice.OnHost(m.Job.Host(t.ranks[0]), setup, advice.ProgressInBackground)
	return settings, settings == nil && advice.Exists(setup, advice.ProgressInBackground)
}
