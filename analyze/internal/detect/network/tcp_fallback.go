package network

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/facts"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/advice"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "tcp-fallback", Doc: "hosts talk over TCP beside an idle RDMA port",
		Class: report.SlowNetwork, Certainty: report.Inferred, Run: tcpFallback,
	})
}

// tcpFallback finds ranks of different hosts that exchange their data over TCP, where they have RDMA.
func tcpFallback(m *model.Model) []report.Finding {
	var equipped, lacking []*trace.Host
	for _, h := range m.Job.Hosts {
		if len(activePorts(h)) > 0 {
			equipped = append(equipped, h)
		} else if h.Network != nil && len(h.Ranks) > 0 {
			lacking = append(lacking, h)
		}
	}
	if len(equipped) < max(len(lacking), 1) {
		return nil
	}
	var routes []*netmap.Route
	for _, h := range equipped {
		routes = append(routes, routesBesidePorts(m, h)...)
	}
	var ranks []int32
	var bytes, segments uint64
	for _, r := range routes {
		ranks, bytes, segments = append(ranks, r.From.Rank, r.To.Rank), bytes+r.From.Flow.Acked+r.From.Flow.Received, segments+r.From.Flow.Segments
	}
	if ranks = slices.DeleteFunc(report.RankSet(ranks), func(rank int32) bool { return m.Job.Rank(rank) == nil }); len(ranks) == 0 ||
		bytes < threshold.BulkBytes && segments < threshold.LocalTCPSegments {
		return nil
	}
	heaviest := slices.MaxFunc(routes, func(a, b *netmap.Route) int { return cmp.Compare(a.From.Flow.Acked, b.From.Flow.Acked) })
	h := heaviest.From.Host
	port := fastestPort(h)
	lost := savedByRDMA(m, ranks, heaviest, port)
	f := report.Finding{Kind: report.SlowTransport, Severity: report.Note, Waiting: ranks, Hosts: m.HostsOf(ranks), SecondsSaved: lost.Seconds()}
	if !m.Still() && m.Costly(lost) {
		f.Severity = report.Warning
	}
	f.Claim = lostTime(m, report.KeptAsNote)
	over := "TCP"
	if nic := heaviest.From.NIC; nic != nil && strings.Contains(nic.Driver, "ipoib") {
		over = "TCP (IP over InfiniBand)"
	}
	f.Summary = report.Say("the job talks over %s, and not by RDMA, though port %s is active.", over, port.Name)
	f.Evidence = []report.Statement{
		report.Say("%s sent %s in %s through %s", report.Connection{
			From: report.Endpoint{Rank: heaviest.From.Rank, Host: h.Name}, To: report.Endpoint{Rank: heaviest.To.Rank, Host: heaviest.To.HostName()},
		}, report.Bytes(heaviest.From.Flow.Acked), report.Count(heaviest.From.Flow.Segments, "TCP segment"), heaviest.From.Interface()),
		unusedPort(h, port),
	}
	explainFallback(&f, h, port, equipped, lacking)
	setHeaviestCall(m, &f)
	return []report.Finding{f}
}

// routesBesidePorts returns the connections from a host's ranks that stand in for RDMA. Where the
// ranks do use the ports, those to hosts that have ports too are a side channel of the program.
func routesBesidePorts(m *model.Model, h *trace.Host) []*netmap.Route {
	routes := slices.DeleteFunc(slices.Clone(m.Network.RoutesFrom(h)), func(r *netmap.Route) bool { return !r.OfRanks() || r.To.Host == nil })
	var bytes uint64
	for _, r := range routes {
		bytes += r.From.Flow.Acked + r.From.Flow.Received
	}
	if portsUnused(h, bytes) {
		return routes
	}
	return slices.DeleteFunc(routes, func(r *netmap.Route) bool { return r.To.Host.Network == nil || len(activePorts(r.To.Host)) > 0 })
}

// portsUnused reports whether a host's ranks sent next to nothing by RDMA, beside so many bytes by
// TCP. The counters of an InfiniBand port include IPoIB.
func portsUnused(h *trace.Host, tcpBytes uint64) bool {
	return !h.Network.UsesRDMA || !slices.ContainsFunc(activePorts(h), func(p *trace.RDMAPort) bool {
		most := tcpBytes / threshold.IdleRailFactor
		if p.LinkLayer != "Ethernet" && slices.ContainsFunc(h.Network.NICs, func(nic trace.NIC) bool {
			return strings.Contains(nic.Driver, "ipoib") && nic.Sent+nic.Received >= tcpBytes/2
		}) {
			most = 2 * tcpBytes
		}
		return facts.OpenedByRanks(h.Network, p) && facts.PortTraffic(p) > most
	})
}

func fastestPort(h *trace.Host) *trace.RDMAPort {
	return slices.MaxFunc(activePorts(h), func(a, b *trace.RDMAPort) int { return cmp.Compare(a.Mbps, b.Mbps) })
}

func unusedPort(h *trace.Host, p *trace.RDMAPort) report.Statement {
	where := report.Interface{Host: h.Name, Name: p.Name}
	switch {
	case !h.Network.UsesRDMA:
		return report.Say("%s is active, and no rank was seen to open an RDMA device", where)
	case facts.CountsOnlyPackets(p):
		return report.Say("%s is active, and sent %s for all jobs", where, report.Count(p.PacketsSent, "packet"))
	}
	return report.Say("%s is active, and sent %s for all jobs, storage and IP", where, report.Bytes(p.Sent))
}

// savedByRDMA is half of the time of the transfers, or less if TCP came near the rate of the port.
func savedByRDMA(m *model.Model, ranks []int32, heaviest *netmap.Route, port *trace.RDMAPort) time.Duration {
	var sending time.Duration
	var sent uint64
	for _, r := range m.Network.RoutesFrom(heaviest.From.Host) {
		if r.OfRanks() {
			sending, sent = sending+r.From.Flow.Sending, sent+r.From.Flow.Acked
		}
	}
	spent := transferTime(m, ranks)
	if sending > 0 { // the rest of that time went to ranks of the same host, or to waiting
		spent = min(spent, sending)
	}
	least := spent / 2
	if port.Mbps > 0 {
		least = max(least, time.Duration(float64(sent)*8/(float64(port.Mbps)*1e6)*float64(time.Second)))
	}
	return max(spent-least, 0)
}

// explainFallback adds the first reason that the trace shows, and its cure.
func explainFallback(f *report.Finding, h *trace.Host, port *trace.RDMAPort, equipped, lacking []*trace.Host) {
	because := func(reason report.Statement) { f.Summary = f.Summary.Then(report.Say(" %s.", reason)) }
	for _, host := range equipped {
		for i := range host.Setups {
			if settings := settingsAgainstRDMA(host, &host.Setups[i]); len(settings) > 0 {
				named := report.Join(settings, " and ")
				if len(settings) == 1 {
					because(report.Say("The setting %s leaves RDMA out", named))
				} else {
					because(report.Say("The settings %s each leave RDMA out", named))
				}
				if len(equipped) > 1 {
					f.Evidence = append(f.Evidence, report.Say("%s has %s", report.Host(host.Name), named))
				}
				f.Advice = append(f.Advice, adviceFor(host, advice.UseRDMA, fastestPort(host).Name)...)
				return
			}
		}
	}
	switch low := lowMemlockHosts(equipped); {
	case len(lacking) > 0:
		f.Hosts = namesOf(lacking)
		because(report.Say("There is no active RDMA port on %s", report.Hosts(f.Hosts)))
		f.Advice = append(f.Advice, report.Say("Run without %s, and tell the cluster's support staff.", report.Hosts(f.Hosts)),
			report.Command("ibv_devinfo").With(report.Text("there shows whether the adapter is missing or its port is down")))
	case len(low) > 0:
		f.Hosts = namesOf(low)
		because(report.Say("The likely reason is that ranks on %s may lock only %s of memory", report.Hosts(f.Hosts), memlockOf(low[0])))
		f.Advice = append(f.Advice, memlockAdvice(low[0])...)
	default:
		f.Evidence = append(f.Evidence, report.Text("no setting in the environment explains it: the library may be built without RDMA, or have a setting in a file"))
		f.Advice = append(f.Advice, adviceFor(h, advice.UseRDMA, port.Name)...)
	}
}

var (
	ucxRDMA     = regexp.MustCompile(`\b(ib|rc|ud|dc|srd|all)(\b|_)`)
	ucxAllRDMA  = regexp.MustCompile(`\bib\b|\brc\b.*\bud\b|\bud\b.*\brc\b`)
	btlRDMA     = regexp.MustCompile(`\b(openib|uct|ofi|usnic)\b`)
	tcpProvider = regexp.MustCompile(`(?i)^(tcp|sockets|net|udp)(;\w+)?$`)
)

// settingsAgainstRDMA returns the settings that each leave the library no way to use an RDMA port.
func settingsAgainstRDMA(h *trace.Host, setup *trace.Setup) (settings []report.Statement) {
	layer := setup.TransportInUse().Layer
	openMPI := setup.Library == "Open MPI"
	mayBe := func(l trace.Layer) bool { return layer == "" || layer == l }
	// Open MPI turns to ob1 if UCX has no RDMA to offer.
	readsUCX := mayBe(trace.LayerUCX) || openMPI && setup.Settings["OMPI_MCA_pml"] == ""
	for _, name := range slices.Sorted(maps.Keys(setup.Settings)) {
		value, negated := strings.CutPrefix(setup.Settings[name], "^")
		var against bool
		switch {
		case value == "":
		case name == "UCX_TLS":
			against = readsUCX && (negated && ucxAllRDMA.MatchString(value) || !negated && !ucxRDMA.MatchString(value))
		case name == "UCX_NET_DEVICES":
			against = readsUCX && value != "all" && !strings.Contains(value, "*") && !slices.ContainsFunc(activePorts(h), func(p *trace.RDMAPort) bool {
				return negated != slices.ContainsFunc(strings.Split(value, ","), func(item string) bool { return facts.NamesPort(item, p.Name) })
			})
		case name == "OMPI_MCA_pml":
			against = openMPI && (negated && strings.Contains(value, "ucx") || !negated && value == "ob1") && !btlRDMA.MatchString(setup.Settings["OMPI_MCA_btl"])
		case name == "OMPI_MCA_btl": // it counts only once ob1 is chosen, which the case above explains better
			against = openMPI && layer == trace.LayerOB1 && setup.Settings["OMPI_MCA_pml"] == "" && negated == btlRDMA.MatchString(value)
		case strings.HasSuffix(name, "_PROVIDER"), strings.HasSuffix(name, "_provider_include"):
			against = mayBe(trace.LayerOFI) && !negated && tcpProvider.MatchString(value)
		}
		if against {
			settings = append(settings, report.Say("%s", report.Variable{Name: name, Value: setup.Settings[name]}))
		}
	}
	return settings
}

func namesOf(hosts []*trace.Host) []string {
	names := make([]string, len(hosts))
	for i, h := range hosts {
		names[i] = h.Name
	}
	return facts.Distinct(names)
}
