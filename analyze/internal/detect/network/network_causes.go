package network

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/netfault"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/advice"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// networkCauses has the words for each cause. They return what follows "the network, ".
var networkCauses = map[netfault.Cause]func(m *model.Model, f *report.Finding, fault netfault.Fault) report.Statement{
	netfault.LinkDown:          explainLinkDown,
	netfault.Unreachable:       explainUnreachable,
	netfault.NeverOpened:       explainNeverOpened,
	netfault.Offload:           explainOffload,
	netfault.BlackHole:         explainBlackHole,
	netfault.Silent:            explainUnreachable,
	netfault.ConnectionBlocked: explainBlocked,
	netfault.Undetermined:      explainUndetermined,
}

func explainFault(m *model.Model, f *report.Finding, fault netfault.Fault, context report.Statement) {
	f.Hosts = suspectNames(fault.Suspects)
	f.Evidence = distinct(firstRoutes(fault.Routes, describeDead))
	f.Summary = report.Say("the network, %s. %s", networkCauses[fault.Cause](m, f, fault), context)
	for _, end := range fault.Suspects[:min(len(fault.Suspects), 2)] {
		if end.Host != nil {
			f.Evidence = append(f.Evidence, risenCounters(m, end.Host, end.Stack())...)
		}
	}
}

func describeDead(d netfault.Dead) report.Statement {
	f := d.From.Flow
	silence := report.Duration(netfault.Silence(f))
	switch {
	case f.Connecting && f.Error != "":
		return report.Say("%s: the connection to %s failed: %s", d.Connection(), f.Remote, f.Error)
	case f.Connecting && f.Rank == trace.UnknownOwner:
		return report.Say("%s: the connection to %s failed at once", d.Connection(), f.Remote)
	case f.Connecting && f.Closed && f.Backoff == 0:
		return report.Say("%s: the connection to %s failed after %s", d.Connection(), f.Remote, silence)
	case f.Connecting:
		return report.Say("%s: no answer from %s in %s, after %s", d.Connection(), f.Remote, silence, report.Count(int(f.Backoff)+1, "attempt"))
	case netfault.StuckInHost(f) && f.Backoff == 0:
		return report.Say("%s: %s queued for %s, of which %s itself lets nothing out", d.Connection(), report.Bytes(f.Unsent), silence, report.Host(d.From.HostName()))
	case f.InFlight == 0:
		return report.Say("%s: no answer for %s, %s queued, %s", d.Connection(), silence, report.Bytes(f.Unsent), report.Count(int(f.Backoff), "probe"))
	}
	return report.Say("%s: nothing acknowledged for %s, %s in flight, %s", d.Connection(), silence, report.Bytes(f.InFlight), report.Count(int(f.Backoff), "timeout"))
}

// routeAt returns a route of the fault that has an end on the first suspect.
func routeAt(fault netfault.Fault) netfault.Dead {
	i := slices.IndexFunc(fault.Routes, func(d netfault.Dead) bool { return d.From == fault.Suspects[0] || d.To == fault.Suspects[0] })
	return fault.Routes[max(i, 0)]
}

// ping returns a command that tries to reach the first suspect, with flags that end in a space.
func ping(fault netfault.Fault, flags string) report.Statement {
	d := routeAt(fault)
	from, to := d.From, d.To
	if from == fault.Suspects[0] && to.Host != nil {
		from, to = to, from
	}
	return report.Command(fmt.Sprintf("ping -c 3 %s%s", flags, words.Shell(to.Address.Addr().String()))).With(
		report.Say("on %s", report.Host(from.HostName())))
}

func explainLinkDown(_ *model.Model, f *report.Finding, fault netfault.Fault) report.Statement {
	end := fault.Suspects[0]
	if down := netfault.Down(end); down != nil && down != end.NIC {
		f.Evidence = append(f.Evidence, report.Say("%s runs on %s, and has no other way out", end.Interface(), down.Name))
		end.NIC = down
	}
	f.Evidence = append(f.Evidence, report.Say("%s lost its link %s ago", end.Interface(), report.Duration(time.Duration(end.Host.At-end.NIC.Changed))))
	f.Advice = []report.Statement{report.Command(fmt.Sprintf("ip link show %s; dmesg | tail", interfaceArgument(end))).With(
		report.Say("on %s, then check the cable and the switch port", report.Host(end.HostName())))}
	return report.Say("at %s: its link is down", end.Interface())
}

func explainUnreachable(_ *model.Model, f *report.Finding, fault netfault.Fault) report.Statement {
	d, end := routeAt(fault), fault.Suspects[0]
	if d.Neighbour().Failed {
		f.Evidence = append(f.Evidence, report.Say("%s gets no answer to ARP for %s", report.Host(d.From.HostName()), d.To.Address.Addr()))
	} else {
		f.Evidence = append(f.Evidence, report.Say("%s had passed on that path, and %s has heard nothing from %s since",
			report.Bytes(d.From.Flow.Acked+d.From.Flow.Received), report.Host(d.From.HostName()), report.Host(d.To.HostName())))
	}
	f.Advice = []report.Statement{report.Say("%s. If it fails, check the cable, switch port and firewall of %s", ping(fault, ""), end.Interface())}
	if fault.Cause == netfault.Silent {
		f.Advice = append(f.Advice, report.Text("If it answers, only large packets are lost: record again with --stall-after 60s, by when ARP tells the two apart."))
	}
	if len(fault.Suspects) == 1 {
		return report.Say("at %s: %s is unreachable", end.Interface(), report.Host(end.HostName()))
	}
	return report.Say("%s: %s is unreachable from %s", suspectPlace("at", fault.Suspects), report.Host(end.HostName()), report.Host(fault.Suspects[1].HostName()))
}

func explainNeverOpened(m *model.Model, f *report.Finding, fault netfault.Fault) report.Statement {
	d := routeAt(fault)
	address, nic := d.To.Address.Addr(), d.From.NIC
	owners := m.Network.Owners(address)
	if nic != nil && (len(owners) > 1 || nic.Kind == "bridge" && len(d.From.Stack()) == 1) {
		return explainWrongInterface(m, f, d.Route)
	}
	switch through := d.HeardThrough(); {
	case d.Neighbour().Failed:
		f.Evidence = append(f.Evidence, report.Say("%s gets no answer to ARP for %s: that address is unreachable on this interface", d.From.Interface(), address))
	case through != "":
		f.Evidence = append(f.Evidence, report.Say("%s still hears %s through %s, which points at a firewall", report.Host(d.From.HostName()), report.Host(d.To.HostName()), through))
	}
	f.Advice = []report.Statement{
		report.Say("%s. If it answers, a firewall blocks the port:", ping(fault, "")),
		report.Command("nft list ruleset").With(
			report.Say("as root on %s; MPI needs all TCP ports from 1024 up open between hosts", report.Hosts(f.Hosts))),
	}
	if other := workingInterface(m, d.From); nic != nil && other != nic.Name && other != "INTERFACE" {
		for _, line := range adviceFor(d.From.Host, advice.UseInterfaces, other) {
			f.Advice = append(f.Advice, report.Say("To keep MPI off %s: %s", nic.Name, line))
		}
	}
	return report.Say("%s: a connection never opens", suspectPlace("at", fault.Suspects))
}

func explainWrongInterface(m *model.Model, f *report.Finding, r *netmap.Route) report.Statement {
	address := r.To.Address.Addr()
	if owners := m.Network.Owners(address); len(owners) > 1 {
		f.Evidence = append(f.Evidence, report.Say("%s have the address %s", report.Count(len(owners), "host"), address))
	} else {
		f.Evidence = append(f.Evidence, report.Say("%s is a bridge with no NIC in it, so it leads to no other host", r.From.Interface()))
	}
	f.Hosts = []string{r.From.HostName()}
	f.Advice = adviceFor(r.From.Host, advice.UseInterfaces, workingInterface(m, r.From))
	return report.Say("at %s: a connection never opens, because MPI chose an interface that does not lead to its peer", r.From.Interface())
}

// workingInterface names an interface on which an end's host does or may reach another, preferably not the end's own.
func workingInterface(m *model.Model, end netmap.End) string {
	var name string
	for _, r := range m.Network.RoutesFrom(end.Host) {
		if f := r.From.Flow; r.From.NIC != nil && !f.Connecting && f.Backoff == 0 && (name == "" || r.From.NIC != end.NIC) {
			name = r.From.NIC.Name
		}
	}
	for i := range end.Host.Network.NICs {
		if nic := &end.Host.Network.NICs[i]; name == "" && nic != end.NIC && nic.Up && len(nic.Addresses) > 0 && nic.Kind != "bridge" {
			name = nic.Name
		}
	}
	return cmp.Or(name, "INTERFACE")
}

func explainOffload(_ *model.Model, f *report.Finding, fault netfault.Fault) report.Statement {
	d, end := routeAt(fault), fault.Suspects[0]
	flow := d.From.Flow
	if p := flow.Packets; p != nil && p.Offloaded > 0 && p.Largest > p.LargestPassed && p.LargestPassed > 0 {
		passed, given := report.ContrastBytes(uint64(p.LargestPassed), uint64(p.Largest))
		f.Evidence = append(f.Evidence, report.Say("packets of up to %s passed; the connection died when the NIC was given offloaded ones of up to %s",
			passed, given))
	} else {
		f.Evidence = append(f.Evidence, report.Say("%s passed; the connection died in a burst large enough to be offloaded", report.Bytes(flow.Acked)))
	}
	if through := d.HeardThrough(); through != "" {
		f.Evidence = append(f.Evidence, report.Say("%s still hears %s through %s", report.Host(d.From.HostName()), report.Host(d.To.HostName()), through))
	}
	f.Evidence = append(f.Evidence, driverOf(end))
	f.Advice = offloadAdvice(end)
	if len(fault.Suspects) > 1 {
		f.Advice = append(f.Advice, report.Say("The same holds for %s.", report.Hosts(f.Hosts[1:])))
	}
	return report.Say("at %s: its TCP segmentation offload is suspected", end.OnWire().Interface())
}

func explainBlackHole(_ *model.Model, f *report.Finding, fault netfault.Fault) report.Statement {
	d := routeAt(fault)
	flow := d.From.Flow
	mtu := int(flow.MSS) + 52 // of headers, with time stamps
	if d.From.NIC != nil {
		mtu = d.From.NIC.MTU
	}
	f.Evidence = append(f.Evidence, report.Say("%s passed in small packets, and no full-size one ever has (MSS %d, MTU %d)", report.Bytes(flow.Acked), flow.MSS, mtu))
	if flow.Overtaken > 0 {
		f.Evidence = append(f.Evidence, report.Text("a smaller segment that was sent later did arrive"))
	}
	headers, smaller := 28, 1500 // of IP and ICMP
	if flow.Remote.Addr().Is6() {
		headers = 48
	}
	if mtu <= smaller {
		smaller = 1280
	}
	f.Advice = []report.Statement{
		report.Say("%s. If only smaller pings pass, raise the MTU of the switch port of %s", ping(fault, fmt.Sprintf("-M do -s %d ", mtu-headers)), fault.Suspects[0].Interface()),
		report.Command(fmt.Sprintf("ip link set %s mtu %d", interfaceArgument(d.From), smaller)).With(
			report.Text("as root on every host, to work around it")),
	}
	if len(fault.Suspects) == 1 {
		return report.Say("toward %s: an MTU black hole", fault.Suspects[0].Interface())
	}
	return report.Say("%s: an MTU black hole toward %s", suspectPlace("toward", fault.Suspects), report.Host(d.To.HostName()))
}

func explainBlocked(_ *model.Model, f *report.Finding, fault netfault.Fault) report.Statement {
	d := routeAt(fault)
	f.Evidence = append(f.Evidence, report.Say("%s still hears %s through %s", report.Host(d.From.HostName()), report.Host(d.To.HostName()), d.HeardThrough()))
	f.Advice = []report.Statement{report.Say("Look for a firewall that has forgotten or blocks %s to %s, or a dead member of a bond on that path.", d.From.Address, d.To.Address)}
	return report.Say("%s: the hosts reach each other, but a connection passes nothing", suspectPlace("at", fault.Suspects))
}

func explainUndetermined(_ *model.Model, f *report.Finding, fault netfault.Fault) report.Statement {
	f.Evidence = append(f.Evidence, report.Text("the kernel is too old to tell what had passed before, so the kind of fault is not known"))
	f.Advice = []report.Statement{report.Say("%s, then with -M do -s and the MTU less 28. If both pass, try with segmentation offload off.", ping(fault, ""))}
	return report.Say("%s: a connection gets no answer", suspectPlace("at", fault.Suspects))
}

// stuckSince returns when the first of a host's stuck operations began, or else when its last call returned.
func stuckSince(m *model.Model, h *trace.Host) trace.Time {
	var starts []trace.Time
	for _, r := range h.Ranks {
		for _, t := range r.Threads {
			if model.InMPI(t) && t.Since >= r.Progress {
				starts = append(starts, t.Since)
			}
		}
		if len(r.Requests) > 0 { // which may have been under way while it computed
			starts = append(starts, r.Progress)
		}
	}
	if len(starts) == 0 {
		return lastProgress(netmap.End{Host: h, Rank: trace.UnknownOwner})
	}
	return slices.Min(starts)
}

// risenCounters quotes the error counters of a host and some of its NICs that rose during the stuck calls.
func risenCounters(m *model.Model, h *trace.Host, nics []*trace.NIC) []report.Statement {
	var lines []report.Statement
	quote := func(place report.Interface, counters []trace.Counter) {
		if risen := netfault.Since(counters, stuckSince(m, h)); len(risen) > 0 {
			lines = append(lines, report.Say("%s, during the call: %s", place, quoteCounters(risen)))
		}
	}
	for _, nic := range nics {
		quote(report.Interface{Host: h.Name, Name: nic.Name}, nic.Errors)
	}
	quote(report.Interface{Host: h.Name}, h.Network.Errors)
	return lines
}
