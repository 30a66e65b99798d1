package network

import (
	"slices"
	"strings"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/rdmafault"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// rdmaCoverage says what the ports of the stuck ranks showed, and what they can't show.
func rdmaCoverage(m *model.Model, parties []party) (lines []report.Statement) {
	ports := portsOf(parties)
	if len(ports) == 0 {
		return nil
	}
	if s := inspectStuck(m, parties); s != nil {
		return []report.Statement{describePortFault(m, s.faults[0]), report.Text("a peer that is gone does not answer either, so that need not be the fabric's fault")}
	}
	var blind []netmap.Port
	var risen []report.Statement
	for _, p := range ports {
		if !p.ShowsRetries() {
			blind = append(blind, p)
		}
		if len(risen) == 2 {
			continue
		}
		since := stuckSince(m, p.Host)
		if counters := rdmafault.Risen(p, since, rdmafault.Troubles...); len(counters) > 0 {
			risen = append(risen, report.Say("%s, during the call: %s; that is too rare, or too like another job's, to explain it", p.Interface(), quoteSpells(counters, since)))
		}
	}
	switch {
	case len(blind) > 0:
		lines = append(lines, report.Say("the retries of MPI can't be seen %s, so the fabric may still be at fault", portPlace(blind)))
	case len(pathsOf(m, parties)) == 0:
		lines = append(lines, report.Text("the ranks' own RDMA traffic can't be seen, so the fabric may still be at fault; none of their ports went down or counts repeated retries"))
		if slices.ContainsFunc(ports, func(p netmap.Port) bool { return strings.HasPrefix(p.Driver, "mlx5") }) {
			lines = append(lines, report.Text("mlx5 does not count the retries of UCX before 1.14; ucx_info -v gives the version"))
		}
	default:
		lines = append(lines, report.Text("none of the ranks' RDMA ports went down or keeps retrying, and no queue pair that is seen explains it; the loss of single datagrams can't be seen"))
	}
	return append(lines, risen...)
}

// oneHostCoverage is for stuck ranks that share a host, and are not seen to talk from port to port.
func oneHostCoverage(h *trace.Host) report.Statement {
	if h.Network != nil && h.Network.UsesRDMA {
		return report.Text("the stuck ranks share one host, and have an RDMA adapter open; whether they talk through it can't be seen")
	}
	return report.Text("the stuck ranks share one host, so no network lies between them")
}

// unseenRDMA returns the hosts whose ranks have an RDMA adapter open of which no port could be read.
func unseenRDMA(hosts []*trace.Host) (names []string) {
	for _, h := range slices.DeleteFunc(slices.Clone(hosts), func(h *trace.Host) bool { return !h.Network.UsesRDMA || len(h.Network.Ports) > 0 }) {
		names = append(names, h.Name)
	}
	return names
}
