package hang

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/facts"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

const linkSpeedOn = "the link speed on "

func init() {
	detect.Register(detect.Detector{
		Name: "preflight-config", Doc: "probed hosts differ in library, settings, limits or hardware", Preflight: true,
		Class: report.Circumstance, Certainty: report.Proven, Run: probedMismatches,
	})
}

func probedMismatches(m *model.Model) (findings []report.Finding) {
	var otherSpeed []string
	for _, fact := range probedFacts(m.Preflight) {
		if d := fact.divide(m.Preflight.Hosts); len(d.Groups) > 1 {
			f := hostsDiffer(d)
			f.Advice = []report.Statement{report.Text(fact.advice)}
			if findings = append(findings, f); strings.HasPrefix(fact.name, linkSpeedOn) {
				otherSpeed = f.Hosts
			}
		}
	}
	d := facts.Divide(m.Job, func(int32) bool { return true })
	if d.Weight < facts.Local {
		return findings
	}
	f := hostsDiffer(d)
	if slices.Equal(d.Names, []string{facts.NIC}) && slices.Equal(f.Hosts, otherSpeed) { // a model includes its speed
		return findings
	}
	if i := slices.IndexFunc(m.Job.Hosts, func(h *trace.Host) bool { return len(h.Setups) > 0 }); i >= 0 {
		d.Weight = facts.Decisive // the advice for less is about a hang
		f.Advice = report.Texts(mismatchAdvice(m, d, m.Job.Hosts[i].Setups[0]))
	}
	if len(f.Advice) == 0 {
		f.Advice = []report.Statement{report.Text("If the job misbehaves, run it on the hosts of one group alone.")}
	}
	return append([]report.Finding{f}, findings...)
}

func hostsDiffer(d facts.Division) report.Finding {
	f := report.Finding{Kind: report.ConfigMismatch, Severity: report.Note}
	if d.Weight >= facts.Suspect {
		f.Severity = report.Warning
	}
	f.Evidence, f.Hosts = describeGroups(d)
	f.Summary = report.Say("the hosts differ in %s: see %s.", differences(d), report.Hosts(f.Hosts))
	return f
}

// A probedFact is one that only a preflight records, or can hold against the same of other hosts.
type probedFact struct {
	name   string
	weight facts.Weight
	advice string
	values map[*trace.Host]string // of the hosts for which it is known
}

func (p probedFact) divide(hosts []*trace.Host) facts.Division {
	d, index := facts.Division{Names: []string{p.name}, Weight: p.weight}, map[string]int{}
	for _, h := range hosts {
		value := p.values[h]
		if value == "" {
			continue
		}
		if _, known := index[value]; !known {
			index[value], d.Groups = len(d.Groups), append(d.Groups, facts.Group{Facts: facts.Set{p.name: value}})
		}
		d.Groups[index[value]].Hosts = append(d.Groups[index[value]].Hosts, h.Name)
	}
	slices.SortStableFunc(d.Groups, func(a, b facts.Group) int { return cmp.Compare(len(b.Hosts), len(a.Hosts)) })
	return d
}

func probedFacts(p *model.Preflight) (list []probedFact) {
	byName := map[string]probedFact{}
	add := func(h *trace.Host, name, value string, weight facts.Weight, advice string) {
		if _, known := byName[name]; !known {
			byName[name] = probedFact{name, weight, advice, map[*trace.Host]string{}}
		}
		byName[name].values[h] = value
	}
	for _, h := range p.Hosts {
		hasRDMA := slices.ContainsFunc(h.Network.Ports, func(port trace.RDMAPort) bool { return port.Up })
		for limit, value := range h.Probe.Limits {
			weight := facts.Local
			if limit == "memlock" && hasRDMA {
				weight = facts.Suspect
			}
			add(h, "the limit "+limit, value, weight, "Ranks inherit limits from the daemon that starts them: compare limits.conf and the login files of the hosts.")
		}
		if len(h.Setups) > 0 {
			add(h, "the checksum of "+h.Setups[0].Path, h.Probe.LibrarySum, facts.Decisive, "Install the same build of the library on every host.")
		}
		if h.Machine.CPUs > 0 {
			add(h, "the number of CPUs", fmt.Sprint(h.Machine.CPUs), facts.Local, "Compare lscpu: cores may be offline, or SMT set otherwise.")
		}
		for _, port := range h.Network.Ports {
			add(h, "the state of RDMA port "+port.Name, port.State, facts.Suspect, "Run ibv_devinfo where a port is not active, then check its cable and switch port.")
		}
	}
	for _, rail := range p.Rails {
		for _, end := range rail.Ends {
			add(end.Host, "the MTU on "+rail.Name, fmt.Sprint(end.NIC.MTU), facts.Suspect, "Give all interfaces of one network the same MTU, with ip link set.")
			if end.NIC.Mbps > 0 {
				add(end.Host, linkSpeedOn+rail.Name, report.LinkSpeed(end.NIC.Mbps).String(), facts.Suspect, "Run ethtool where the link is slower, then check its cable and switch port.")
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		list = append(list, byName[name])
	}
	return list
}
