package network

import (
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/rdmafault"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

const receiverNotReady report.Kind = "receiver-not-ready"

func init() {
	detect.Register(detect.Detector{
		Name: "receiver-not-ready", Doc: "RDMA messages often find a receiver that has no buffer for them",
		Class: report.SlowNetwork, Certainty: report.Suspected, Run: slowReceivers,
	})
}

// explainNotReady blames the receiver, since its refusals show that the fabric delivers both ways.
func explainNotReady(m *model.Model, f *report.Finding, s *scene, context report.Statement) {
	refusing := refusingPorts(portsOf(s.parties), s.struck(), func(p netmap.Port) bool {
		return rdmafault.Refuses(p, s.waits[p.Host])
	})
	receivers := ranksAt(m, s.parties, refusing)
	f.Kind, f.Hosts, f.Advice = receiverNotReady, hostsOfPorts(refusing), notReadyAdvice(m, receivers)
	if len(receivers) == 1 {
		f.Culprits, f.Waiting = receivers, report.Without(f.Waiting, receivers)
	} else if len(refusing) == 0 {
		f.Hosts = hostsOfPorts(portsOf(s.parties))
	}
	f.Summary = report.Say("%s has no buffer ready for what is sent to it (RNR); the fabric delivers. %s", receiverAt(receivers, refusing, s.struck()[0]), context)
}

// refusingPorts returns the ports that count their own refusals, or else the one peer of those that are refused.
func refusingPorts(all, refused []netmap.Port, refuses func(netmap.Port) bool) []netmap.Port {
	if ports := slices.DeleteFunc(slices.Clone(all), func(p netmap.Port) bool { return !refuses(p) }); len(ports) > 0 {
		return ports
	}
	if others := slices.DeleteFunc(slices.Clone(all), func(p netmap.Port) bool { return slices.Contains(refused, p) }); len(others) == 1 {
		return others
	}
	return nil
}

func receiverAt(ranks []int32, refusing []netmap.Port, sender netmap.Port) report.Statement {
	switch {
	case len(refusing) == 0:
		return report.Say("a peer of RDMA port %s", sender.Interface())
	case len(ranks) == 1:
		return report.Say("%s, %s,", report.Rank(ranks[0]), portPlace(refusing))
	}
	return report.Say("one of %s, %s,", report.Ranks(ranks), portPlace(refusing))
}

// slowReceivers needs senders that were refused: a port also counts the datagrams that it drops.
func slowReceivers(m *model.Model) []report.Finding {
	job := wholeJob(m)
	var troubles []rdmafault.Trouble
	var refused []netmap.Port
	for _, p := range job.ports {
		if t, found := rdmafault.Refusals(p, trace.PeerNotReady); found {
			troubles, refused = append(troubles, t), append(refused, p)
		}
	}
	if len(troubles) == 0 {
		return nil
	}
	refusing := refusingPorts(job.ports, refused, func(p netmap.Port) bool {
		_, found := rdmafault.Refusals(p, trace.NotReady)
		return found
	})
	receivers, lost := ranksAt(m, []party{job}, refusing), timeLost(m, job, troubles)
	if ofOthers(m, troubles[0]) {
		return nil
	}
	f := report.Finding{Kind: receiverNotReady, Severity: lossSeverity(m, lost), SecondsSaved: lost.Seconds(), Hosts: hostsOfPorts(refusing)}
	f.Claim = lostTime(m, report.Dropped, receiverNotReady)
	f.Summary = report.Say("%s often has no buffer ready for what is sent to it (RNR), which cost up to %s.",
		receiverAt(receivers, refusing, refused[0]), report.Duration(lost))
	if f.Waiting = ranksAt(m, []party{job}, refused); len(receivers) == 1 {
		f.Culprits, f.Waiting = receivers, report.Without(f.Waiting, receivers)
	}
	f.Evidence, f.Advice = describeTroubles(troubles), notReadyAdvice(m, receivers)
	setHeaviestCall(m, &f)
	return []report.Finding{f}
}
