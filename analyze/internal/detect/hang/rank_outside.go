package hang

import (
	"cmp"
	"fmt"
	"slices"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/netmap"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

func init() {
	detect.Register(detect.Detector{
		Name: "rank-outside-mpi", Doc: "the others wait for ranks that are outside MPI",
		Class: report.Absence, Certainty: report.Inferred, Run: rankOutside,
	})
}

// rankOutside reports the ranks outside MPI that the others wait for. That may be a long serial
// phase, so it is an error only once the job is over, or when a file lock closes the cycle.
func rankOutside(m *model.Model) []report.Finding {
	if !m.Still() {
		return nil
	}
	ahead, _ := m.Graph.Ahead(m.Graph.Select(func(w *waitfor.Wait) bool { return w.Call != nil && w.Firm && !m.Graph.Stuck(w) }))
	absent := model.Those(ahead, func(w *waitfor.Wait) bool {
		return w.Call == nil && !m.Graph.Finished(w.Rank) && !m.IsHelperThread(w)
	})
	if len(absent) == 0 {
		return nil
	}
	groups := sameActivity(m, absent)
	culprits, first := model.RanksOf(absent), groups[0][0]
	direct := m.Graph.Awaiting(culprits)
	f := report.Finding{Kind: report.RankOutsideMPI, Severity: detect.WaitSeverity(m), Stacks: m.Stacks(m.SameStacks(absent)), Advice: outsideAdvice(m, first)}
	f.Summary = report.Say("waiting for %s, %s.", report.Ranks(culprits), describeActivity(m, first))
	if len(groups) > 1 {
		f.Summary = report.Say("waiting for %s, outside MPI.", report.Ranks(culprits))
	}
	for _, group := range groups[:min(len(groups), 3)] {
		f.Evidence = append(f.Evidence, describeAbsent(m, group))
	}
	detect.Blame(m, &f, culprits, m.Graph.BehindRanks(culprits))
	f.Symptoms, f.YieldsTo = f.Waiting, []report.Kind{report.NetworkStall}
	addChildren(m, &f, first)
	addLockHolder(m, &f, first)
	f.Evidence = append(f.Evidence, m.WaitLines(direct, 2)...)
	if len(having(direct, waitfor.Progress)) > 0 {
		f.Evidence = append(f.Evidence, report.Text("the operation has begun on both sides, but most libraries move its data only while a rank is inside an MPI call"))
	}
	if misses := nearMisses(m, direct); len(misses) > 0 {
		f.Evidence = append(f.Evidence, report.Say("a near miss: %s", describeMiss(m, misses[0])))
	}
	if task := m.ActivityOf(first).Task; task != nil && task.NoStack != "" {
		lack := "no stack was taken: "
		if len(task.Stack) > 0 {
			lack = "the stack lacks its outer frames: "
		}
		f.Evidence = append(f.Evidence, report.Text(lack+task.NoStack))
	}
	f.Evidence = append(f.Evidence, cutShort(m)...)
	detect.SetCall(m, &f, model.MostTelling(direct))
	addFullWindows(m, &f)
	return []report.Finding{f}
}

// describeActivity reads "computing in solve (app.c:12)".
func describeActivity(m *model.Model, w *waitfor.Wait) report.Statement {
	activity := m.ActivityOf(w)
	text := report.Text(cmp.Or(activity.What, "outside MPI"))
	switch site := m.Site(activity.Site); {
	case site.Site == nil:
		return text
	case activity.Task != nil && activity.Task.Activity == trace.Blocked:
		return report.Say("%s, at %s", text, site)
	default:
		return report.Say("%s in %s", text, site)
	}
}

// sameActivity groups threads that do the same at one line.
func sameActivity(m *model.Model, waits []*waitfor.Wait) [][]*waitfor.Wait {
	type key struct {
		what string
		line trace.LineKey
	}
	return model.GroupBy(waits, func(w *waitfor.Wait) key {
		activity := m.ActivityOf(w)
		return key{activity.What, m.Line(activity.Site)}
	})
}

func describeAbsent(m *model.Model, group []*waitfor.Wait) report.Statement {
	first, ranks := group[0], model.RanksOf(group)
	who := report.Say("%s", report.Ranks(ranks))
	if len(ranks) == 1 {
		who = m.RankOn(first.Rank)
	}
	text := report.Say("%s: %s", who, describeActivity(m, first))
	switch t := first.Thread; {
	case t == nil:
	case t.Open != nil:
		text = text.Then(report.Say(", inside %s", m.CallAt(t.Open)))
	case len(t.Polling) > 0 && t.Polling[0].Call != nil:
		text = text.Then(report.Say("; for %s it has only polled, with %s", report.Duration(first.For), m.CallAt(t.Polling[0].Call)))
	case t.Last != nil:
		text = text.Then(report.Say("; %s left %s %s ago", report.Rank(first.Rank), m.CallAt(t.Last), report.Duration(first.For)))
	}
	return text
}

// addLockHolder names the process that holds the file lock that a thread wants.
func addLockHolder(m *model.Model, f *report.Finding, w *waitfor.Wait) {
	task, host := m.ActivityOf(w).Task, m.Job.Host(w.Rank)
	if task == nil || task.HeldBy == 0 {
		return
	}
	i := slices.IndexFunc(host.Ranks, func(r *trace.Rank) bool { return r.PID == task.HeldBy })
	if i < 0 {
		f.Evidence = append(f.Evidence, report.Say("process %d on %s holds that lock", task.HeldBy, report.Host(host.Name)))
		return
	}
	holder := host.Ranks[i].Rank
	f.Evidence = append(f.Evidence, report.Say("%s holds that lock, and %s", report.Rank(holder), m.WhereIs(holder)))
	if slices.Contains(f.Waiting, holder) {
		f.Summary = f.Summary.Then(report.Say(" Rank %d holds the lock while it waits in MPI.", report.Rank(holder)))
		f.Advice = []report.Statement{report.Say("Have %s release the lock before it waits for other ranks.", report.Rank(holder))}
		if len(m.Graph.Of(holder)) == 1 && len(f.Culprits) == 1 && !m.Graph.Of(holder)[0].Polls {
			f.Severity = report.Error
		}
	}
}

func outsideAdvice(m *model.Model, w *waitfor.Wait) []report.Statement {
	p, task := m.Processes[w.Rank], m.ActivityOf(w).Task
	host := report.Host(words.Shell(p.Host.Name))
	var advice []report.Statement
	switch {
	case p.Process.Stopped || task != nil && task.Activity == trace.Suspended:
		return []report.Statement{report.Command(fmt.Sprint("kill -CONT ", p.PID)).With(report.Say("on %s, or let the debugger that stopped it go on", host))}
	case task != nil && task.Activity == trace.Blocked:
		advice = []report.Statement{report.Text("Find what should end that system call: a writer, a lock's holder, or a file system that does not answer.")}
	case task != nil && task.Activity == trace.AwaitingThread:
		advice = []report.Statement{report.Text("All threads of that rank wait for each other. Look for a mutex that is not released, or a lost signal.")}
	default:
		advice = []report.Statement{report.Text("If this phase is meant to take so long, raise --stall-after. If not, look there for a loop that never ends.")}
	}
	if m.Live {
		advice = append(advice, report.Command(fmt.Sprint("gdb -p ", p.PID)).With(report.Say("on %s, to see the variables of %s", host, report.Rank(w.Rank))))
	}
	return advice
}

func addFullWindows(m *model.Model, f *report.Finding) {
	routes := slices.DeleteFunc(m.FullWindows(), func(r *netmap.Route) bool { return !slices.Contains(f.Culprits, r.To.Rank) })
	if len(routes) > 0 {
		f.Evidence = append(f.Evidence, report.Say("the network delivers, and the receiver is not reading: %s", model.DescribeFullWindow(routes[0])))
	}
}
