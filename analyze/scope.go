package analyze

import (
	"slices"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// addScope says what the detectors could look at, so that no finding is not taken for no fault.
func addScope(m *model.Model, r *report.Report) {
	r.Checked = []string{}
	add := func(checked bool, what string) {
		if checked {
			r.Checked = append(r.Checked, what)
		} else {
			r.NotChecked = append(r.NotChecked, what)
		}
	}
	for _, what := range []string{"how the ranks ended", "the matching of messages and collectives", "the ranks' set-up and cores"} {
		add(m.Job.HasRanks(), what)
	}
	const fromHistory = "waiting and unsafe sends"
	if r.HistoryCut && len(r.Held) > 0 {
		add(true, fromHistory+" in "+r.Stretch())
		add(false, "those in the rest of the run")
	} else {
		add(m.Job.HasRanks() && r.Timeline != nil && !r.HistoryCut, fromHistory)
	}
	if m.History != nil && m.History.Suspended > 0 {
		add(false, "the "+words.Seconds(model.InSeconds(m.History.Suspended))+" around a suspension of the job")
	}
	add(r.Sources.Sockets || r.Sources.BPF, "TCP connections")
	if slices.ContainsFunc(m.Network.Routes, func(route *netmap.Route) bool {
		return route.OfRanks() && !route.From.Flow.Knows(trace.SendingTimes)
	}) {
		add(false, "the loss and speed of TCP connections, which need Linux 4.10")
	}
	add(r.Sources.NIC, "NIC counters")
	if r.Sources.RDMA {
		add(true, "RDMA port counters")
	}
	if slices.ContainsFunc(m.Job.Hosts, func(h *trace.Host) bool { return h.Network != nil && h.Network.UsesRDMA }) {
		if !r.Sources.RDMA {
			add(false, "RDMA port counters")
		}
		if hidesRetries(m) {
			add(false, "the retries of RDMA transfers")
		}
		add(len(m.Fabric.Paths) > 0, "the RDMA connections between ranks")
	}
	var unmatched []int32
	for rank, p := range m.Processes {
		if p.Rank != nil && m.Ledgers.Ranks[rank] == nil {
			unmatched = append(unmatched, int32(rank))
		}
	}
	if len(unmatched) > 0 {
		add(false, "the partners of "+words.Ranks(unmatched))
	}
	add(false, "the data in messages")
}

func hidesRetries(m *model.Model) bool {
	for r := range m.Job.Ranks {
		if slices.ContainsFunc(m.Fabric.PortsOf(r.Rank), func(p netmap.Port) bool { return !p.ShowsRetries() }) {
			return true
		}
	}
	return false
}
