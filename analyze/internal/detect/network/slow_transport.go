package network

import (
	"maps"
	"regexp"
	"slices"
	"time"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/advice"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

var transportSetting = regexp.MustCompile(`^(OMPI_MCA_(btl|pml|mtl)|UCX_TLS|FI_PROVIDER|I_MPI_FABRICS|I_MPI_SHM|I_MPI_OFI_PROVIDER|(MPIR_CVAR|MPICH|MVP)_NO_?LOCAL|MV2_USE_SHARED_MEM)$`)

func init() {
	detect.Register(detect.Detector{
		Name: "slow-transport", Doc: "ranks of one host talk over TCP",
		Class: report.SlowNetwork, Certainty: report.Inferred, Run: slowTransport,
	})
}

// slowTransport finds ranks of one host that exchange their data over TCP, not shared memory.
func slowTransport(m *model.Model) []report.Finding {
	local := m.LocalTCP()
	if local == nil {
		return nil
	}
	ranks, bytes, segments := local.Ranks, local.Bytes, local.Segments
	var allSegments uint64
	for _, r := range m.Network.Routes {
		allSegments += r.From.Flow.Segments
	}
	// Shared memory saves at least half of the time of a transfer. How much more is not known.
	share := float64(segments) / float64(max(segments+allSegments, 1))
	lost := time.Duration(share * float64(transferTime(m, ranks)) / 2)
	hosts := m.HostsOf(ranks)
	f := report.Finding{Kind: report.SlowTransport, Severity: report.Note, Waiting: ranks, Hosts: hosts, SecondsSaved: lost.Seconds()}
	if !m.Still() && threshold.WorthWarning(lost.Seconds(), m.Seconds, threshold.CallTimes) {
		f.Severity = report.Warning
	}
	f.Summary = report.Say("ranks of one host talk over TCP, not through shared memory, on %s.", report.Hosts(hosts))
	f.Evidence = []report.Statement{report.Say("%s sent %s in %s to ranks of the same host", report.Ranks(ranks), report.Bytes(bytes), report.Count(segments, "TCP segment"))}
	settings := m.Job.Setup(ranks[0]).Settings
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if transportSetting.MatchString(name) {
			f.Evidence = append(f.Evidence, report.Say("the job has %s", report.Variable{Name: name, Value: settings[name]}))
		}
	}
	f.Advice = adviceFor(m.Job.Host(ranks[0]), advice.UseSharedMemory)
	if h := m.Job.Host(ranks[0]); len(m.Job.Hosts) == 1 && len(activePorts(h)) > 0 && portsUnused(h, bytes) {
		idlePortsToo(&f, h)
	}
	setHeaviestCall(m, &f)
	return []report.Finding{f}
}

// idlePortsToo tells of a job on one host that would have fallen back to TCP between hosts as well.
func idlePortsToo(f *report.Finding, h *trace.Host) {
	port := fastestPort(h)
	rdma := report.Finding{Summary: f.Summary.Then(report.Say(" RDMA port %s is active, and idle too.", port.Name))}
	explainFallback(&rdma, h, port, []*trace.Host{h}, nil)
	f.Summary, f.Evidence = rdma.Summary, slices.Concat(f.Evidence, []report.Statement{unusedPort(h, port)}, rdma.Evidence)
	for i, line := range rdma.Advice {
		if i == 0 {
			line = report.Say("For RDMA: %s", line)
		}
		f.Advice = append(f.Advice, line)
	}
}

// transferTime returns the mean time that the ranks spent in calls other than start-up and
// shut-down, without their waiting where the history tells it.
func transferTime(m *model.Model, ranks []int32) time.Duration {
	var total time.Duration
	for _, rank := range ranks {
		for _, t := range m.Job.Rank(rank).Ledger.Totals {
			if class := t.Func.Info().Class; class != calls.Init && class != calls.Finalize {
				total += t.Time
			}
		}
	}
	if t := m.Timeline; t != nil && t.MPISeconds > 0 {
		total = time.Duration(float64(total) * max(1-t.Waiting.Seconds/t.MPISeconds, 0))
	}
	return total / time.Duration(len(ranks))
}
