package death

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// lateRank is a process that has made no MPI call, with its host.
type lateRank struct {
	trace.LateRank
	host string
}

// notInInit finds the ranks for which all others wait in MPI_Init, or waited when the launcher ended them.
func notInInit(m *model.Model) *report.Finding {
	if len(m.MissingRanks) == 0 || !m.AllInInit() || len(m.FirstEnded) > 0 {
		return nil
	}
	late, untraced := lateRanks(m)
	hosts, placed, searched := shortHosts(m)
	rest := report.Without(m.MissingRanks, ranksOfLate(late))
	f := &report.Finding{Severity: detect.WaitSeverity(m)}
	switch {
	case untraced:
		return nil
	case placed && endedByLauncher(m):
		describeEarlyEnd(m, f, hosts)
	case !m.Still():
		return nil
	case placed && searched && len(rest) > 0:
		f.Severity, f.Culprits, f.Hosts = report.Error, rest, hosts
		f.Summary = report.Say("%s ended before MPI_Init, where the others wait.", report.Ranks(rest))
		f.Evidence = []report.Statement{report.Say("no process of %s is left on %s", report.Ranks(rest), report.Hosts(hosts))}
		f.Advice = earlyEndAdvice
	case len(late) > 0:
		describeLate(m, f, late)
		if len(rest) > 0 {
			f.Evidence = append(f.Evidence, report.Say("the trace has no call of %s either", report.Ranks(rest)))
		}
	default:
		describeUnseen(m, f)
	}
	waitInInit(m, f)
	return f
}

// lateRanks also says whether a process that the trace lacks is inside MPI, and so only went unrecorded.
func lateRanks(m *model.Model) (late []lateRank, untraced bool) {
	for _, h := range m.Job.Hosts {
		if h.Placement == nil {
			continue
		}
		for _, r := range h.Placement.Late {
			if _, missing := slices.BinarySearch(m.MissingRanks, r.Rank); missing {
				late, untraced = append(late, lateRank{r, h.Name}), untraced || r.Task != nil && r.Task.MPIFrames > 0
			}
		}
	}
	return late, untraced
}

func ranksOfLate(late []lateRank) (ranks []int32) {
	for _, r := range late {
		ranks = append(ranks, r.Rank)
	}
	return report.RankSet(ranks)
}

// shortHosts returns the hosts that lack some of their ranks. placed says that all missing ranks
// belong there, and searched that those hosts have looked for them.
func shortHosts(m *model.Model) (hosts []string, placed, searched bool) {
	lacking, searched := 0, true
	for _, h := range m.Job.Hosts {
		if p := h.Placement; p != nil && p.Local > len(h.Ranks) {
			hosts, lacking, searched = append(hosts, h.Name), lacking+p.Local-len(h.Ranks), searched && p.Searched
		}
	}
	return hosts, lacking == len(m.MissingRanks), searched
}

// endedByLauncher reports whether the launcher ended the job, with nobody asking it to.
func endedByLauncher(m *model.Model) bool {
	for r := range m.Job.Ranks {
		if model.EndedItself(r) {
			return false
		}
	}
	return !m.Live && !m.Signalled() && m.Job.Run != nil && m.Job.Run.Status != 0
}

var earlyEndAdvice = []report.Statement{
	report.Text("Read the job's error output, and look for an exit, a failed import or a missing file before MPI_Init."),
	report.Text("Every rank must call MPI_Init, even one that has nothing to do."),
}

func describeEarlyEnd(m *model.Model, f *report.Finding, hosts []string) {
	f.Hosts, f.Advice = hosts, earlyEndAdvice
	f.Summary = report.Say("%s never reached MPI_Init, and the launcher ended the job, as it does when a rank has left.", report.Ranks(m.MissingRanks))
	f.Evidence = []report.Statement{report.Say("%s ended with status %d; on %s, %s made no MPI call",
		m.Job.Run.Program, m.Job.Run.Status, report.Hosts(hosts), report.Ranks(m.MissingRanks))}
	if len(m.MissingRanks) == 1 {
		f.Culprits = m.MissingRanks
	} else {
		f.Evidence = append(f.Evidence, report.Text("some of those may only have been slower than the one that left"))
	}
}

func describeLate(m *model.Model, f *report.Finding, late []lateRank) {
	f.Culprits = ranksOfLate(late)
	for _, r := range late {
		if !slices.Contains(f.Hosts, r.host) {
			f.Hosts = append(f.Hosts, r.host)
		}
	}
	groups := model.GroupBy(slices.DeleteFunc(slices.Clone(late), func(r lateRank) bool { return r.Task == nil }),
		func(r lateRank) string { return doing(m, r.Task).String() })
	f.Summary = report.Say("%s not reached MPI_Init, where the others wait.", report.Subject(f.Culprits, "has", "have"))
	for _, group := range groups[:min(len(groups), detect.MostLines)] {
		first, ranks := group[0], ranksOfLate(group)
		f.Evidence = append(f.Evidence, report.Say("%s: %s (process %d on %s)", report.Ranks(ranks), doing(m, first.Task), first.PID, report.Host(first.host)))
		if len(first.Task.Stack) > 0 {
			f.Stacks = append(f.Stacks, m.StackOfTask(ranks, first.Task))
		} else if first.Task.NoStack != "" {
			f.Evidence = append(f.Evidence, report.Text("no stack was taken: "+first.Task.NoStack))
		}
	}
	if len(groups) == 1 {
		f.Summary = report.Say("%s not reached MPI_Init, where the others wait: %s.", report.Subject(f.Culprits, "has", "have"), doing(m, groups[0][0].Task))
	}
	if len(groups) > 0 {
		detect.SetUserSite(f, m.Frames.OfStack(groups[0][0].Task.Stack))
	}
	f.Advice = []report.Statement{report.Text("Start MPI before that work, which in Python is the import of mpi4py.MPI, or find what it waits for."),
		report.Text("If it is meant to take so long, raise --stall-after.")}
	if m.Live {
		f.Advice = append(f.Advice, report.Command(fmt.Sprint("gdb -p ", late[0].PID)).With(report.Say("on %s", report.Host(words.Shell(late[0].host)))))
	}
}

// doing reads "sleeping, at main (app.c:12)".
func doing(m *model.Model, task *trace.Task) report.Statement {
	activity := m.ActivityOfTask(task)
	what := report.Text(cmp.Or(activity.What, "running"))
	if site := m.Site(activity.Site); site.Site != nil {
		return report.Say("%s, at %s", what, site)
	}
	return what
}

// describeUnseen is for ranks on hosts that have no agent, since none of their ranks has called MPI.
func describeUnseen(m *model.Model, f *report.Finding) {
	f.Class, f.Hosts = report.Absence, hostsWithoutRanks(m)
	f.YieldsTo = []report.Kind{report.NetworkStall}
	who := report.Say("%s", report.Ranks(m.MissingRanks))
	if len(f.Hosts) > 0 {
		who = report.Say("%s, on %s,", who, report.Hosts(f.Hosts))
	}
	f.Culprits = m.MissingRanks
	f.Summary = report.Say("%s %s not been seen to reach MPI_Init, where the others wait.", who, words.Agree(len(m.MissingRanks), "has", "have"))
	f.Evidence = []report.Statement{report.Text("a host is recorded from its first MPI call on, and only if it can write to the trace's folder")}
	f.Advice = []report.Statement{report.Text("Look on that host at what the program does before MPI_Init, and whether it still runs."),
		report.Command("mpitrace merge").With(report.Text("joins parts that hosts wrote to their own disks"))}
}

// hostsWithoutRanks returns the launcher's hosts of which the trace has no rank. It returns none if
// the launcher knows hosts by other names, or if those that the trace has may hold the missing ranks.
func hostsWithoutRanks(m *model.Model) []string {
	if short, _, _ := shortHosts(m); m.Job.Run == nil || short != nil {
		return nil
	}
	shortName := func(host string) string { return strings.Split(host, ".")[0] }
	given := strings.Fields(m.Job.Run.Hosts)
	recorded := map[string]bool{}
	for _, h := range m.Job.Hosts {
		if len(h.Ranks) > 0 {
			recorded[shortName(h.Name)] = true
		}
	}
	rest := slices.DeleteFunc(slices.Clone(given), func(host string) bool { return recorded[shortName(host)] })
	if len(given)-len(rest) != len(recorded) || len(rest) > len(m.MissingRanks) {
		return nil
	}
	return rest
}

// waitInInit has a finding explain the ranks that are in MPI_Init.
func waitInInit(m *model.Model, f *report.Finding) {
	for r := range m.Job.Ranks {
		f.Waiting, f.Call = append(f.Waiting, r.Rank), model.OpenCall(r).Func.String()
	}
	f.Explains = slices.Concat(f.Waiting, m.MissingRanks)
}
