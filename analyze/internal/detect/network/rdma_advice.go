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
	adapter := words.Shell(p.Adapter())
	_, number, _ := strings.Cut(p.Name, ":")
	switch {
	case p.Driver == "cxi":
		return "cxi_stat -d " + adapter, "the cable and the switch port"
	case p.Driver == "efa":
		return "fi_info -p efa", "that the security group allows all traffic to and from itself"
	case p.Driver == "hfi1":
		return "opainfo", "the cable and the switch port"
	case p.NIC != "" && p.LinkLayer == "Ethernet":
		return fmt.Sprintf("ip -s link show %[1]s; tc -s qdisc show dev %[1]s", words.Shell(p.NIC)), "the cable, and the switch port's MTU and flow control (PFC, ECN)"
	}
	return fmt.Sprintf("ibv_devinfo -d %s -i %s", adapter, words.Shell(cmp.Or(number, "1"))), "the cable and the switch port"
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
	lines := []report.Statement{checkPort(ends[0])}
	if len(ends) == 2 {
		command, _ := inspectPort(ends[1])
		lines = append(lines, report.Command(command).With(report.Say("on %s, for the other end", report.Host(ends[1].Host.Name))))
	}
	lines = append(lines, workAround(m, ends)...)
	if gaveUp {
		lines = append(lines, settingTo("If the fabric is only congested, wait longer for answers", ends[0].Host, advice.WaitLongerForAcks, ends[0].Name)...)
	}
	return lines
}

// workAround says how to run until some ports are mended: on others of their host, on other hosts, or over TCP.
func workAround(m *model.Model, bad []netmap.Port) []report.Statement {
	h := bad[0].Host
	var good []string
	for _, p := range h.Network.Ports {
		if p.Up && p.LinkLayer == bad[0].LinkLayer && !slices.ContainsFunc(bad, func(b netmap.Port) bool { return b.Name == p.Name }) {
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
