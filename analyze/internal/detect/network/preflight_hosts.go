package network

import (
	"cmp"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "preflight-hosts", Doc: "a host gave no answer, or lacks what the others have", Preflight: true,
		Class: report.Absence, Certainty: report.Inferred, Run: probedHosts,
	})
}

func probedHosts(m *model.Model) []report.Finding {
	p := m.Preflight
	return slices.Concat(unreachedHosts(p), incompleteLaunch(p), silentHosts(p), lackingHosts(p), offRailHosts(p), oddClocks(p))
}

func suspectHosts(hosts []string, severity report.Severity, summary report.Statement, advice ...report.Statement) report.Finding {
	return report.Finding{Kind: report.SuspectHost, Severity: severity, Hosts: hosts, Summary: summary, Advice: advice}
}

func probedWhere(p *model.Preflight, holds func(*trace.Host) bool) (names []string) {
	for _, h := range p.Hosts {
		if holds(h) {
			names = append(names, h.Name)
		}
	}
	return names
}

func loginAdvice(p *model.Preflight, host string) report.Statement {
	return report.Command("ssh " + words.Shell(host) + " true").With(report.Say("on %s, must return at once and ask nothing", report.Host(p.Origin)))
}

func unreachedHosts(p *model.Preflight) []report.Finding {
	var names []string
	var evidence []report.Statement
	for _, h := range p.Unreached {
		if names = append(names, h.Name); h.Why != "" && len(evidence) < detect.MostLines {
			evidence = append(evidence, report.Say("%s: %s", report.Host(h.Name), h.Why))
		}
	}
	if names == nil {
		return nil
	}
	f := suspectHosts(names, report.Error, report.Say("%s never reported: no probe ran there in time.", report.Hosts(names)),
		loginAdvice(p, names[0]), report.Text("If the host is only slow to log in, raise --wait. To get on meanwhile, leave it out."))
	f.Evidence = append(evidence, report.Say("%s did report", report.Count(len(p.Hosts), "host")))
	return []report.Finding{f}
}

// incompleteLaunch is only context where a dead path or host explains it.
func incompleteLaunch(p *model.Preflight) []report.Finding {
	absent := slices.DeleteFunc(slices.Clone(p.Absent), func(name string) bool {
		return slices.ContainsFunc(p.Unreached, func(h trace.UnreachedHost) bool { return h.Name == name })
	})
	if !p.Incomplete || len(absent) == 0 && len(p.Unreached) > 0 {
		return nil
	}
	f := report.Finding{Kind: report.LaunchFailed, Severity: report.Error, Hosts: absent, Claim: report.Claim{Class: report.Setup, BesideError: report.KeptAsNote}}
	f.Summary = report.Say("%s on %s did not start all ranks in %s.", p.Launcher, report.Host(p.Origin), report.Duration(p.Took))
	if len(absent) > 0 {
		f.Summary = report.Say("%s on %s started nothing on %s in %s.", p.Launcher, report.Host(p.Origin), report.Hosts(absent), report.Duration(p.Took))
	}
	if direct := probedWhere(p, func(h *trace.Host) bool { return len(h.Setups) == 0 }); direct != nil {
		f.Evidence = []report.Statement{report.Say("%s had to be reached by the launcher's remote shell, so their libraries, settings and limits are unknown", report.Count(len(direct), "host"))}
	}
	f.Advice = []report.Statement{
		report.Say("Each host needs MPI at the same path, and must reach %s by TCP on any port. If the launch is only slow, raise --wait.", report.Host(p.Origin)),
	}
	return []report.Finding{f}
}

func silentHosts(p *model.Preflight) []report.Finding {
	names := probedWhere(p, func(h *trace.Host) bool { return h.Probe.Silent })
	if names == nil {
		return nil
	}
	return []report.Finding{suspectHosts(names, report.Error, report.Say("the probe on %s stopped answering during the test.", report.Hosts(names)),
		report.Command("uptime; dmesg | tail").With(report.Say("on %s, and see that it can still write to the shared folder", report.Host(names[0]))))}
}

func lackingHosts(p *model.Preflight) []report.Finding {
	i := slices.IndexFunc(p.Hosts, func(h *trace.Host) bool { return len(h.Probe.Lacks) > 0 })
	if i < 0 {
		return nil
	}
	lacks, names := p.Hosts[i].Probe.Lacks, probedWhere(p, func(h *trace.Host) bool { return len(h.Probe.Lacks) > 0 })
	f := suspectHosts(names, report.Error, report.Say("%s could not start on %s, for lack of %s.", p.Program, report.Hosts(names), words.List(lacks)),
		report.Text("Every host needs the program and its libraries at the same paths: check mounts, modules and LD_LIBRARY_PATH."))
	if len(names) == len(p.Hosts) { // then it is no fault of a host, and the program may not have been built yet
		f.Kind, f.Severity, f.Hosts = report.LaunchFailed, report.Note, nil
		f.Summary = report.Say("%s could start on no host, for lack of %s.", p.Program, words.List(lacks))
	}
	return []report.Finding{f}
}

// offRailHosts finds the few that have no place on a rail. Only a lone one is surely not meant to lack it.
func offRailHosts(p *model.Preflight) (findings []report.Finding) {
	for _, rail := range p.Rails {
		if len(rail.Ends) == len(p.Hosts) || 2*len(rail.Ends) <= len(p.Hosts) {
			continue
		}
		nic := rail.Ends[0].NIC.Name
		names := probedWhere(p, func(h *trace.Host) bool {
			elsewhere := func(at trace.RailAddress) bool {
				return h.NICWith(at.Address) != nil && h.NICWith(at.Address).Name == nic
			}
			return !slices.ContainsFunc(rail.Ends, func(end netmap.End) bool { return end.Host == h }) && !slices.ContainsFunc(h.Probe.Rails, elsewhere)
		})
		if names == nil {
			continue
		}
		f := suspectHosts(names, report.Warning, report.Say("%s %s no address of %s own on %s, where %s have one (%s).", report.Hosts(names),
			words.Agree(len(names), "has", "have"), words.Agree(len(names), "its", "their"), rail.Name, report.Count(len(rail.Ends), "host"), nic),
			report.Command("ip address").With(report.Say("on %s: the interface may be switched off, or have no address or another host's", report.Host(names[0]))))
		if len(names) == 1 {
			f.Severity = report.Error
		}
		findings = append(findings, f)
	}
	return findings
}

// oddClocks finds hosts whose wall clock differs from that of most of their peers.
func oddClocks(p *model.Preflight) []report.Finding {
	offsets := map[*trace.Host][]report.Duration{}
	for _, rail := range p.Rails {
		for _, t := range rail.Tests {
			if t.Small.Fastest > 0 && !t.Again && !t.Alone {
				offsets[t.From.Host] = append(offsets[t.From.Host], report.Duration(-t.Ahead))
				offsets[t.Route.To.Host] = append(offsets[t.Route.To.Host], report.Duration(t.Ahead))
			}
		}
	}
	size := func(d report.Duration) report.Duration { return max(d, -d) }
	f := suspectHosts(nil, report.Warning, report.Statement{})
	for _, h := range p.Hosts {
		ahead := offsets[h]
		if ahead == nil {
			continue
		}
		slices.SortFunc(ahead, func(a, b report.Duration) int { return cmp.Compare(size(a), size(b)) })
		offset, side := ahead[(len(ahead)-1)/2], "ahead of"
		if size(offset) < report.Duration(threshold.ClockOffset) {
			continue
		}
		if offset < 0 {
			side = "behind"
		}
		if f.Hosts = append(f.Hosts, h.Name); len(f.Evidence) < detect.MostLines {
			f.Evidence = append(f.Evidence, report.Say("%s is %s %s the hosts that it met", report.Host(h.Name), size(offset), side))
		}
	}
	if f.Hosts == nil {
		return nil
	}
	f.Summary = report.Say("the wall clock of %s is off. MPI does not mind, but logs, make and Slurm's credentials do.", report.Hosts(f.Hosts))
	f.Advice = []report.Statement{report.Command("timedatectl; chronyc tracking").With(report.Say("on %s", report.Host(f.Hosts[0])))}
	return []report.Finding{f}
}
