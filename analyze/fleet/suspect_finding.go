package fleet

import (
	"slices"
	"strings"

	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

func (s *search) suspect(a *accusation) Suspect {
	suspect := Suspect{
		Hosts: s.namesOf(a.hosts), Link: len(a.subject) == 2, Sign: a.test.sign, OnlyUser: a.onlyUser,
		Jobs: a.jobs, Troubled: a.hits, Expected: a.expected, Chance: corrected(a.surprise, s.count()), Lost: lostBy(a.troubled),
	}
	if suspect.Link {
		suspect.Chance *= float64(len(s.names))
	}
	named := map[trace.Link]int{}
	for _, j := range a.troubled {
		met := map[trace.Link]bool{}
		for _, f := range j.Findings {
			for _, link := range f.Links {
				if met[link] || link.Device == "" || !slices.Contains(suspect.Hosts, link.Host) {
					continue
				}
				met[link] = true
				if named[link]++; named[link] == len(a.troubled)/2+1 {
					suspect.Devices = append(suspect.Devices, report.Interface{Host: link.Host, Name: link.Device}.String())
				}
			}
		}
	}
	return suspect
}

// Name returns "n007", "the link between n007 and n008", or "one of n007 and n008".
func (s Suspect) Name() string {
	switch {
	case s.Link:
		return "the link between " + words.List(s.Hosts)
	case len(s.Hosts) > 1:
		return "one of " + words.List(s.Hosts)
	}
	return s.Hosts[0]
}

// suspectFinding is an error only if jobs broke, and it takes more than one user's word.
func (r *Result) suspectFinding(s Suspect, troubled []*Job, witness string) report.Finding {
	f := report.Finding{Kind: report.SuspectHost, Severity: report.Warning, Hosts: s.Hosts}
	if s.OnlyUser == "" && 2*len(those(troubled, (*Job).broke)) > len(troubled) {
		f.Severity = report.Error
	}
	f.Summary = report.Say("%s: %s %s, where chance would give %s.", s.Name(), Rate{s.Jobs, s.Troubled}, report.Text(s.Sign.among()+s.Sign.Words()), Hours(s.Expected))
	if s.OnlyUser != "" {
		f.Summary = f.Summary.Then(report.Say(" This rests on the files of one user, %s.", s.OnlyUser))
	}
	users, programs := divide(troubled, func(j *Job) string { return j.Owner }), divide(troubled, (*Job).name)
	f.Evidence = []report.Statement{
		report.Say("%s of %s and %s lost %s core-hours, from %s to %s: %s", report.Count(len(troubled), "such job"), report.Count(len(users), "user"),
			report.Count(len(programs), "program"), Hours(s.Lost), Date(r.time(troubled[0])), Date(r.time(troubled[len(troubled)-1])), causesOf(troubled)),
		report.Say("the chance that any of %s looks so bad by accident is at most %s", report.Count(r.Hosts, "sound host"), report.Chance(s.Chance)),
	}
	if len(troubled) > s.Troubled {
		f.Evidence[1] = f.Evidence[1].Then(report.Text("; reruns count once, and jobs with none to compare not at all"))
	}
	if len(s.Devices) > 0 {
		f.Evidence = append(f.Evidence, report.Say("most of them name %s", report.Names(s.Devices)))
	}
	if len(s.Hosts) > 1 && !s.Link {
		f.Evidence = append(f.Evidence, report.Text("these hosts ran the same jobs, so the fault may be in any of them, or in a switch or link that they share"))
	}
	f.Advice = suspectAdvice(s, witness)
	if j := costliest(troubled); !j.NoTrace {
		f.Advice = append(f.Advice, j.command().With(report.Text("shows the costliest of them")))
	}
	return f
}

func suspectAdvice(s Suspect, witness string) []report.Statement {
	tested := slices.Clone(s.Hosts)
	if witness != "" {
		tested = append(tested, witness)
	}
	preflight := report.Command("mpitrace preflight -- srun -w " + hostArgument(tested) + " --ntasks-per-node=1")
	drain := report.Command("scontrol update NodeName=" + hostArgument(s.Hosts) + " State=DRAIN Reason=suspect-host")
	when := "drains it until it is repaired"
	if s.OnlyUser != "" || len(s.Hosts) > 1 || s.Sign == Culprit {
		when = "drains it, if that test or another user's job bears this out"
	}
	return []report.Statement{preflight.With(report.Text("tests it beside another host")), drain.With(report.Text(when))}
}

// hostArgument spells hosts as Slurm knows them, without their domain.
func hostArgument(hosts []string) string {
	short := make([]string, len(hosts))
	for i, host := range hosts {
		short[i], _, _ = strings.Cut(host, ".")
	}
	return words.Shell(string(trace.MakeHostList(short)))
}

// causesOf returns "network-stall (12) and deadlock (1)".
func causesOf(jobs []*Job) string {
	const most = 3
	parts := divide(jobs, (*Job).cause)
	slices.SortStableFunc(parts, func(a, b []*Job) int { return len(b) - len(a) })
	var causes []string
	for _, part := range parts[:min(len(parts), most)] {
		causes = append(causes, part[0].cause()+" ("+words.Number(len(part))+")")
	}
	if len(parts) > most {
		causes = append(causes, "others")
	}
	return words.List(causes)
}

// among says which jobs count, for a sign that only jobs with a finding can show.
func (s Sign) among() string {
	if s == Named || s == Culprit {
		return "with such a finding "
	}
	return ""
}
