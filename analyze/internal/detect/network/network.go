// Package network has the detectors of connections, links and rails that fail or cost time.
package network

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/netfault"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/advice"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// adviceFor returns how to reach a goal with the MPI library of a host.
func adviceFor(h *trace.Host, goal advice.Goal, arguments ...string) []report.Statement {
	if len(h.Setups) == 0 {
		return nil
	}
	setup := &h.Setups[0]
	if lines := advice.OnHost(h, setup, goal, arguments...); len(lines) > 0 {
		return report.Texts(lines)
	}
	if h.Probe != nil || !advice.Exists(setup, goal, arguments...) { // a probe ignores the settings
		return nil
	}
	return []report.Statement{report.Text("the job's settings ask for this already, so check what overrides them, and that the library was built with that transport")}
}

// lossSeverity rates time lost to the network.
func lossSeverity(m *model.Model, lost time.Duration) report.Severity {
	if m.Costly(lost) {
		return report.Warning
	}
	return report.Note
}

// lostTime is the claim of a finding about time lost to the network. Beside a fault that brought
// the job to a stop it gets the given treatment.
func lostTime(m *model.Model, besideStop report.Treatment, yieldsTo ...report.Kind) report.Claim {
	claim := report.Claim{YieldsTo: append(yieldsTo, report.NetworkStall)}
	if m.Still() {
		claim.BesideError = besideStop
	}
	return claim
}

// setHeaviestCall makes the call that spent most time on data that of a finding.
func setHeaviestCall(m *model.Model, f *report.Finding) {
	var longest time.Duration
	for r := range m.Job.Ranks {
		for _, t := range r.Ledger.Totals {
			if t.Bytes > 0 && t.Calls > 0 && t.Time > longest {
				longest = t.Time
				detect.SetSignature(m, f, &trace.Signature{Func: t.Func, Site: t.Site, Bytes: int64(t.Bytes / t.Calls)})
			}
		}
		for _, t := range r.Threads {
			if open := time.Duration(m.Processes[r.Rank].Now - t.Since); t.Open != nil && t.Open.Bytes > 0 && open > longest {
				longest = open
				detect.SetSignature(m, f, t.Open)
			}
		}
	}
}

// suspectNames returns the hosts of the likeliest few ends.
func suspectNames(ends []netmap.End) []string {
	var names []string
	for _, end := range ends[:min(len(ends), 8)] {
		names = append(names, end.HostName())
	}
	return names
}

// suspectPlace returns "at h1 eth0", or "between h1 eth0 and h2 eth0" where the evidence does not decide.
func suspectPlace(preposition string, ends []netmap.End) report.Statement {
	if len(ends) == 1 {
		return report.Say("%s %s", preposition, ends[0].Interface())
	}
	if len(ends) == 2 {
		return report.Say("between %s and %s", ends[0].Interface(), ends[1].Interface())
	}
	places := make(report.List, len(ends))
	for i, end := range ends {
		places[i] = report.Say("%s", end.Interface())
	}
	return report.Say("among %s", places)
}

// firstRoutes describes a few routes, and counts the rest.
func firstRoutes[T any](routes []T, describe func(T) report.Statement) []report.Statement {
	const most = 3
	var lines []report.Statement
	for _, route := range routes[:min(len(routes), most)] {
		lines = append(lines, describe(route))
	}
	if len(routes) > most {
		lines = append(lines, report.Say("likewise on %s", report.Count(len(routes)-most, "more connection")))
	}
	return lines
}

// quoteCounters returns "tx_tso_errors rose by 1, rx_dropped by 7".
func quoteCounters(counters []trace.Counter) report.Statement {
	var parts []report.Statement
	for i, c := range counters[:min(len(counters), 4)] {
		verb := ""
		if i == 0 {
			verb = " rose"
		}
		part := report.Say("%s%s by %s", c.Name, verb, report.Number(c.Step))
		if c.Rise > c.Step {
			part = report.Say("%s (%s in the whole job)", part, report.Number(c.Rise))
		}
		parts = append(parts, part)
	}
	return report.Join(parts, ", ")
}

// interfaceArgument returns an end's interface as a word of a command.
func interfaceArgument(end netmap.End) string {
	if end.NIC == nil {
		return "INTERFACE"
	}
	return words.Shell(end.NIC.Name)
}

// onCarriers returns a command for each NIC that carries an end's traffic.
func onCarriers(end netmap.End, format string) report.Command {
	var commands []string
	for _, nic := range end.Carriers() {
		commands = append(commands, fmt.Sprintf(format, words.Shell(nic.Name)))
	}
	return report.Command(cmp.Or(strings.Join(commands, "; "), fmt.Sprintf(format, interfaceArgument(end))))
}

func offloadAdvice(end netmap.End) []report.Statement {
	return []report.Statement{
		onCarriers(end, "ethtool -K %s tso off gso off").With(report.Say("as root on %s, then run again", report.Host(end.HostName()))),
		report.Text("If that cures it, update the NIC's driver and firmware and turn offload back on."),
	}
}

// driverOf returns "h1 eth0: driver mlx5_core 5.8, firmware 22.31, MTU 1500, TSO is on".
func driverOf(end netmap.End) report.Statement {
	carriers := end.Carriers()
	nic := carriers[max(slices.IndexFunc(carriers, netfault.Offloading), 0)]
	var parts []report.Statement
	if nic.Driver != "" {
		parts = append(parts, report.Say("driver %s", strings.TrimSpace(nic.Driver+" "+nic.DriverVersion)))
	}
	if nic.Firmware != "" {
		parts = append(parts, report.Say("firmware %s", nic.Firmware))
	}
	parts = append(parts, report.Say("MTU %d, TSO is on", nic.MTU))
	return report.Say("%s: %s", report.Interface{Host: end.HostName(), Name: nic.Name}, report.Join(parts, ", "))
}

// distinct drops each line that reads like the one before it.
func distinct(lines []report.Statement) []report.Statement {
	return slices.CompactFunc(lines, func(a, b report.Statement) bool { return a.String() == b.String() })
}
