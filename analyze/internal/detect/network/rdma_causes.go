package network

import (
	"slices"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/rdmafault"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// explainFabric puts a scene into words. Without one, the library's complaint is all that there is.
func explainFabric(m *model.Model, f *report.Finding, s *scene, parties []party, context report.Statement) {
	complaint := m.Complaint()
	if complaint != 0 {
		f.Evidence = []report.Statement{m.DescribeComplaint()}
	}
	switch {
	case s == nil:
		explainComplaint(m, f, parties, context)
		return
	case s.cause().OfReceiver() || complaint == rdmafault.NoBuffer && !ofOwnLink(s):
		explainNotReady(m, f, s, context)
	case ofOwnLink(s) || s.cause() == rdmafault.Damaged:
		struck := s.struck()
		what := report.Text(fabricCauses[s.cause()])
		if len(struck) == 2 {
			what = report.Say("%s; likewise %s", what, struck[1].Interface())
		} else if len(struck) > 2 {
			what = report.Say("%s; likewise %s", what, report.Count(len(struck)-1, "more port"))
		}
		f.Summary = report.Say("the network, %s: %s. %s", portPlace(struck[:1]), what, context)
		f.Hosts, f.Advice = hostsOfPorts(struck), linkAdvice(m, struck[0])
	default:
		explainPath(m, f, s, context)
	}
	for _, fault := range s.faults[:min(len(s.faults), 3)] {
		f.Evidence = append(f.Evidence, describePortFault(m, fault))
	}
	f.Evidence = append(f.Evidence, describePaths(m, s)...)
}

// explainPath is for transfers that get no answer, where no port's own link shows why.
func explainPath(m *model.Model, f *report.Finding, s *scene, context report.Statement) {
	ends, located := s.ends(m)
	place, gaveUp := portPlace(ends), s.cause() == rdmafault.GaveUp || m.Complaint() != 0
	switch {
	case !located:
		place = report.Say("on the way from %s to an unknown peer", portNames(ends))
		f.Evidence = append(f.Evidence, report.Text("counters don't say which peer is silent, so the fault may as well lie at that end or at a switch"))
	case len(ends) == 2:
		if d, known := rdmafault.Between(ends[0], ends[1]); known {
			ends, place, f.Evidence = []netmap.Port{d.From, d.To}, directedPlace(d), append(f.Evidence, describeDirection(d))
		}
	default:
		f.Evidence = append(f.Evidence, describeOddPort(s, ends[0]))
	}
	f.Summary = report.Say("the network, %s: %s. %s", place, report.Text(fabricCauses[s.cause()]), context)
	f.Hosts, f.Advice = hostsOfPorts(ends), pathAdvice(m, ends, gaveUp)
	if !located {
		f.Advice = searchAdvice(ends[0], gaveUp)
	}
}

func describeOddPort(s *scene, p netmap.Port) report.Statement {
	switch w := s.waits[p.Host]; {
	case rdmafault.IsDamaged(p, w):
		return report.Say("%s alone has link errors that began with the call: %s", p.Interface(), quoteSpells(rdmafault.Risen(p, w.Since, trace.LinkDamage), w.Since))
	case slices.ContainsFunc(s.parties, func(q party) bool { return len(q.ranks) > 2 }):
		return report.Say("%s stands out among the ports of the stuck calls, and has received nothing for %s", p.Interface(), report.Duration(rdmafault.Ago(p, p.Heard)))
	}
	return report.Say("every transfer that gets no answer has one end at %s", p.Interface())
}

var fabricCauses = map[rdmafault.Cause]string{
	rdmafault.Down:       "it is down",
	rdmafault.Flapped:    "its link was down",
	rdmafault.Damaged:    "its link errors are rising",
	rdmafault.GaveUp:     "transfers got no answer, and their retries ran out",
	rdmafault.Unanswered: "transfers get no answer",
	rdmafault.Unheard:    "packets get no answer",
	rdmafault.BrokenPair: "a connection has failed",
}

func explainComplaint(m *model.Model, f *report.Finding, parties []party, context report.Statement) {
	var ranks []int32
	for _, p := range parties {
		ranks = append(ranks, p.ranks...)
	}
	ports, hosts := portsOf(parties), m.HostsOf(slices.Concat(m.FirstEnded, ranks))
	f.Hosts = hosts[:min(len(hosts), mostSuspects)]
	f.Evidence = append(f.Evidence, report.Text("that is the only clue: no port that can be seen shows which path failed, and no rank had ended before"))
	if m.Complaint() == rdmafault.NoBuffer {
		f.Kind, f.Advice = receiverNotReady, notReadyAdvice(m, nil)
		f.Summary = report.Say("a receiver had no buffer ready (RNR); the fabric delivers. %s", context)
		return
	}
	place := report.Say("among %s", report.Hosts(hosts))
	if len(ports) == 2 {
		place = portPlace(ports)
	}
	f.Summary = report.Say("the network, %s: RDMA transfers got no answer. %s", place, context)
	f.Advice = pathAdvice(m, ports, true)
}

const mostSuspects = 8

func hostsOfPorts(ports []netmap.Port) (hosts []string) {
	for _, p := range ports {
		if len(hosts) < mostSuspects && !slices.Contains(hosts, p.Host.Name) {
			hosts = append(hosts, p.Host.Name)
		}
	}
	return hosts
}

// portPlace returns "at h1 RDMA port mlx5_0:1", or "between" or "among" several.
func portPlace(ports []netmap.Port) report.Statement {
	switch len(ports) {
	case 1:
		return report.Say("at %s RDMA port %s", report.Host(ports[0].Host.Name), ports[0].Name)
	case 2:
		return report.Say("between the RDMA ports %s and %s", ports[0].Interface(), ports[1].Interface())
	}
	return report.Say("among the %s", portNames(ports))
}

// portNames returns "RDMA ports h1 mlx5_0:1, h2 mlx5_0:1, h3 mlx5_0:1 and 5 more".
func portNames(ports []netmap.Port) report.Statement {
	if len(ports) == 1 {
		return report.Say("RDMA port %s", ports[0].Interface())
	}
	var places report.List
	for _, p := range ports[:min(len(ports), 3)] {
		places = append(places, report.Say("%s", p.Interface()))
	}
	if more := len(ports) - len(places); more > 0 {
		places = append(places, report.Say("%d more", more))
	}
	return report.Say("RDMA ports %s", places)
}

func directedPlace(d rdmafault.Direction) report.Statement {
	return report.Say("on the way from RDMA port %s to %s", d.From.Interface(), d.To.Interface())
}

func describeDirection(d rdmafault.Direction) report.Statement {
	from, to := d.From.Interface(), d.To.Interface()
	switch d.Sign {
	case rdmafault.Missing:
		return report.Say("%s sent %s and %s received %s; the other way, %s of %s arrived", from, report.Count(d.From.PacketsSent, "packet"),
			to, report.Number(d.To.PacketsReceived), report.Number(d.From.PacketsReceived), report.Number(d.To.PacketsSent))
	case rdmafault.Duplicates:
		return report.Say("%s got packets a second time, so its answers are lost; %s has received nothing for %s", from, to, report.Duration(rdmafault.Ago(d.To, d.To.Heard)))
	case rdmafault.Silence:
		return report.Say("%s has received nothing for %s, while %s went on sending", to, report.Duration(rdmafault.Ago(d.To, d.To.Heard)), from)
	default:
		return report.Say("%s found %s in what it received, and %s found %s",
			to, report.Count(rdmafault.Total(d.To, trace.GapSeen), "gap"), from, report.Number(rdmafault.Total(d.From, trace.GapSeen)))
	}
}

func describePortFault(m *model.Model, fault rdmafault.Fault) report.Statement {
	p := fault.Port
	who := report.Say("%s (%s)", p.Interface(), report.Ranks(ranksAt(m, []party{{ranks: ranksOn(p.Host)}}, []netmap.Port{p})))
	ago := report.Duration(rdmafault.Ago(p, p.Changed))
	switch risen := rdmafault.Risen(p, fault.Wait.Since, rdmafault.Troubles...); {
	case !p.WasUp():
		return report.Say("%s has been %s since the job began", who, p.State)
	case isDisabled(p):
		return report.Say("%s went from ACTIVE to %s %s ago, and is disabled", who, p.State, ago)
	case !p.Up:
		return report.Say("%s went from ACTIVE to %s %s ago", who, p.State, ago)
	case p.Changed != 0 && p.Changed >= fault.Wait.Since:
		return report.Say("%s came back %s ago, during the call", who, ago)
	case fault.Cause == rdmafault.Unheard:
		return report.Say("%s went on sending, and has received nothing for up to %s; no counter has the retries of datagrams", who, report.Duration(rdmafault.Ago(p, p.Heard)))
	case len(risen) == 0:
		return report.Say("%s is active, and no counter says why its connection failed", who)
	default:
		return report.Say("%s, during the call: %s", who, quoteSpells(risen, fault.Wait.Since))
	}
}

// quoteSpells quotes as much of each counter's rise as is known to have come since a time.
func quoteSpells(counters []trace.Counter, since trace.Time) report.Statement {
	counters = slices.Clone(counters)
	for i, c := range counters {
		if c.Began >= since-trace.Time(threshold.PortSampleLag) {
			counters[i].Step = max(c.Step, c.Spell)
		} else {
			counters[i].Step = max(c.Step, c.SinceMoved)
		}
	}
	return quoteCounters(counters)
}
