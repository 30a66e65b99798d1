package network

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/advice"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// inspectPort returns the command that shows a port's link, and what to look at beyond the host.
func inspectPort(p netmap.Port) (command, beyond string) {
	switch {
	case p.Driver == "cxi":
		return "cxi_stat -d " + words.Shell(p.Adapter()), "the cable and the switch port"
	case p.Driver == "efa":
		return "fi_info -p efa", "that the security group allows all traffic to and from itself"
	case p.Driver == "hfi1":
		return "opainfo", "the cable and the switch port"
	case p.NIC != "" && p.LinkLayer == "Ethernet":
		return fmt.Sprintf("ip -s link show %[1]s; tc -s qdisc show dev %[1]s", words.Shell(p.NIC)), "the cable, and the switch port's MTU and flow control (PFC, ECN)"
	}
	return "ibv_devinfo " + verbsArguments(p), "the cable and the switch port"
}

// inspectRate returns the command that shows a port's width and speed.
func inspectRate(p netmap.Port) string {
	if p.Driver == "cxi" || p.Driver == "hfi1" {
		command, _ := inspectPort(p)
		return command
	}
	return "ibv_devinfo -v " + verbsArguments(p)
}

func verbsArguments(p netmap.Port) string {
	_, number, _ := strings.Cut(p.Name, ":")
	return fmt.Sprintf("-d %s -i %s", words.Shell(p.Adapter()), words.Shell(cmp.Or(number, "1")))
}

func checkPort(p netmap.Port) report.Statement {
	command, beyond := inspectPort(p)
	return report.Command(command).With(report.Say("on %s, then check %s", report.Host(p.Host.Name), report.Text(beyond)))
}

// linkAdvice is for a port that is itself at fault.
func linkAdvice(m *model.Model, p netmap.Port) []report.Statement {
	return append([]report.Statement{checkPort(p)}, workAround(m, []netmap.Port{p})...)
}

// pathAdvice is for a path that does not answer, at whose likelier end the first port lies.
func pathAdvice(m *model.Model, ends []netmap.Port, gaveUp bool) []report.Statement {
	if len(ends) == 0 {
		return slices.Concat([]report.Statement{report.Text("Give this report and the job's error output to the cluster's support staff.")},
			settingTo("To run meanwhile, slowly", m.Job.Hosts[0], advice.FallBackToTCP))
	}
	if len(hostsOfPorts(ends)) > 2 {
		return searchAdvice(ends[0], gaveUp)
	}
	lines := []report.Statement{checkPort(ends[0])}
	if len(ends) == 2 {
		command, _ := inspectPort(ends[1])
		lines = append(lines, report.Command(command).With(report.Say("on %s, for the other end", report.Host(ends[1].Host.Name))))
	}
	return slices.Concat(lines, workAround(m, ends), waitLonger(ends[0], gaveUp))
}

// searchAdvice is for a fault that no host is known to have. To run without those that suffer would keep it.
func searchAdvice(victim netmap.Port, gaveUp bool) []report.Statement {
	return slices.Concat([]report.Statement{
		report.Command("mpitrace preflight -- LAUNCHER ARGS...").With(report.Text("on the same hosts; it compares their RDMA ports, and tests each interface by TCP")),
		checkPort(victim), report.Text("Give this report to the cluster's support staff, who can read the switches' counters."),
	}, waitLonger(victim, gaveUp))
}

func waitLonger(p netmap.Port, gaveUp bool) []report.Statement {
	if !gaveUp {
		return nil
	}
	return settingTo("If the fabric is only congested, wait longer for answers", p.Host, advice.WaitLongerForAcks, p.Name)
}

// workAround says how to run until some ports are mended: on others of their host, on other hosts, or over TCP.
func workAround(m *model.Model, bad []netmap.Port) []report.Statement {
	h := bad[0].Host
	var good []string
	for _, p := range h.Network.Ports {
		if p.Up && p.LinkLayer == bad[0].LinkLayer && p.Driver == bad[0].Driver && !slices.ContainsFunc(bad, func(b netmap.Port) bool { return b.Name == p.Name }) {
			good = append(good, p.Name)
		}
	}
	switch hosts := hostsOfPorts(bad); {
	case len(good) > 0:
		return settingTo("Meanwhile, use another port", h, advice.UsePorts, good...)
	case m.Hosts > 1:
		return []report.Statement{report.Say("Run again without %s, and give this report to the cluster's support staff.", report.Hosts(hosts))}
	}
	return settingTo("To run meanwhile, slowly", h, advice.FallBackToTCP)
}

// settingTo says what a setting is for, if the host's library has one that is not yet in effect.
func settingTo(purpose string, h *trace.Host, goal advice.Goal, arguments ...string) (lines []report.Statement) {
	if len(h.Setups) == 0 {
		return nil
	}
	for _, line := range advice.For(&h.Setups[0], goal, arguments...) {
		lines = append(lines, report.Say("%s: %s", report.Text(purpose), report.Text(line)))
	}
	return lines
}

func notReadyAdvice(m *model.Model, receivers []int32) []report.Statement {
	who, h := report.Text("the receiver"), m.Job.Hosts[0]
	if len(receivers) == 1 {
		who, h = report.Say("%s", report.Rank(receivers[0])), m.Job.Host(receivers[0])
	}
	return append([]report.Statement{
		report.Say("A library posts buffers only inside MPI calls. See what keeps %s from them: long work, a stop, or no core. Or send it fewer, larger messages.", who),
	}, settingTo("Give receivers more buffers", h, advice.MoreReceiveBuffers)...)
}
