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
	ahead, _ := m.Graph.Ahead(model.Those(m.InCalls(), func(w *waitfor.Wait) bool { return w.Firm && !m.Graph.Stuck(w) }))
	absent := model.Those(ahead, func(w *waitfor.Wait) bool {
		return w.Call == nil && !m.Graph.Finished(w.Rank) && !m.IsHelperThread(w)
	})
	if len(absent) == 0 {
		return nil
	}
	groups := model.GroupBy(absent, func(w *waitfor.Wait) string { return describeDoing(m, m.ActivityOf(w)) })
	culprits, first := model.RanksOf(absent), groups[0][0]
	direct := m.Graph.Awaiting(culprits)
	f := report.Finding{Kind: report.RankOutsideMPI, Severity: detect.WaitSeverity(m), Stacks: stacks(m, absent), Advice: report.Texts(outsideAdvice(m, first))}
	f.Summary = report.Say("waiting for %s, %s.", words.Ranks(culprits), describeDoing(m, m.ActivityOf(first)))
	if len(groups) > 1 {
		f.Summary = report.Say("waiting for %s, outside MPI.", words.Ranks(culprits))
	}
	for _, group := range groups[:min(len(groups), 3)] {
		f.Evidence = append(f.Evidence, report.Text(describeAbsent(m, group)))
	}
	detect.Blame(m, &f, culprits, m.Graph.BehindRanks(culprits))
	f.Symptoms, f.YieldsTo = f.Waiting, []report.Kind{report.NetworkStall}
	addLockHolder(m, &f, first)
	f.Evidence = append(f.Evidence, m.WaitLines(direct, 2)...)
	if len(having(direct, waitfor.Progress)) > 0 {
		f.Evidence = append(f.Evidence, report.Text("the operation has begun on both sides, but most libraries move its data only while a rank is inside an MPI call"))
	}
	if misses := nearMisses(m, direct); len(misses) > 0 {
		f.Evidence = append(f.Evidence, report.Text("a near miss: "+describeMiss(m, misses[0])))
	}
	if task := m.ActivityOf(first).Task; task != nil && task.NoStack != "" {
		lack := "no stack was taken: "
		if len(task.Stack) > 0 {
			lack = "the stack lacks its outer frames: "
		}
		f.Evidence = append(f.Evidence, report.Text(lack+task.NoStack))
	}
	f.Evidence = append(f.Evidence, report.Texts(cutShort(m))...)
	detect.SetCall(m, &f, model.MostTelling(direct))
	addFullWindows(m, &f)
	return []report.Finding{f}
}

// describeDoing returns "computing in solve (app.c:12)".
func describeDoing(m *model.Model, d model.Activity) string {
	text := cmp.Or(d.What, "outside MPI")
	switch {
	case m.Job.Site(d.Site) == nil:
		return text
	case d.Task != nil && d.Task.Activity == trace.Blocked:
		return text + ", at " + m.Site(d.Site).String()
	}
	return text + " in " + m.Site(d.Site).String()
}

func describeAbsent(m *model.Model, group []*waitfor.Wait) string {
	first, ranks := group[0], model.RanksOf(group)
	who := words.Ranks(ranks)
	if len(ranks) == 1 {
		who = m.RankOn(first.Rank).String()
	}
	text := fmt.Sprintf("%s: %s", who, describeDoing(m, m.ActivityOf(first)))
	switch t := first.Thread; {
	case t == nil:
	case t.Open != nil:
		text += ", inside " + m.CallAt(t.Open).String()
	case len(t.Polling) > 0 && t.Polling[0].Call != nil:
		text += fmt.Sprintf("; for %s it has only polled, with %s", words.Duration(first.For), m.CallAt(t.Polling[0].Call))
	case t.Last != nil:
		text += fmt.Sprintf("; rank %d left %s %s ago", first.Rank, m.CallAt(t.Last), words.Duration(first.For))
	}
	return text
}

// stacks groups equal stacks, the commonest first.
func stacks(m *model.Model, waits []*waitfor.Wait) []report.Stack {
	stackOf := func(w *waitfor.Wait) []trace.SiteID {
		if task := m.ActivityOf(w).Task; task != nil {
			return task.Stack
		}
		return nil
	}
	// Ranks in one loop are at different addresses of the innermost frame, so compare what is shown.
	names := map[trace.SiteID]string{}
	frames := func(w *waitfor.Wait) (frames []string) {
		for _, id := range m.OwnFrames(stackOf(w)) {
			if id == 0 {
				frames = append(frames, report.FramesLeftOut(m.ActivityOf(w).Task.LeftOut))
				continue
			}
			if names[id] == "" {
				names[id] = m.Site(id).String()
			}
			frames = append(frames, names[id])
		}
		return frames
	}
	groups := model.GroupBy(model.Those(waits, func(w *waitfor.Wait) bool { return len(stackOf(w)) > 0 }), func(w *waitfor.Wait) string { return fmt.Sprint(frames(w)) })
	var stacks []report.Stack
	for _, group := range groups[:min(len(groups), 16)] {
		stacks = append(stacks, report.Stack{Ranks: model.RanksOf(group), Frames: frames(group[0]), LeftOut: m.ActivityOf(group[0]).Task.LeftOut})
	}
	return stacks
}

// addLockHolder names the process that holds the file lock that a thread wants.
func addLockHolder(m *model.Model, f *report.Finding, w *waitfor.Wait) {
	task, host := m.ActivityOf(w).Task, m.Job.Host(w.Rank)
	if task == nil || task.HeldBy == 0 {
		return
	}
	i := slices.IndexFunc(host.Ranks, func(r *trace.Rank) bool { return r.PID == task.HeldBy })
	if i < 0 {
		f.Evidence = append(f.Evidence, report.Say("process %d on %s holds that lock", task.HeldBy, host.Name))
		return
	}
	holder := host.Ranks[i].Rank
	f.Evidence = append(f.Evidence, report.Say("rank %d holds that lock, and %s", holder, m.WhereIs(holder)))
	if slices.Contains(f.Waiting, holder) {
		f.Summary = f.Summary.Then(report.Say(" Rank %d holds the lock while it waits in MPI.", holder))
		f.Advice = []report.Statement{report.Say("Have rank %d release the lock before it waits for other ranks.", holder)}
		if len(m.Graph.Of(holder)) == 1 && len(f.Culprits) == 1 && !m.Graph.Of(holder)[0].Polls {
			f.Severity = report.Error
		}
	}
}

func outsideAdvice(m *model.Model, w *waitfor.Wait) []string {
	p, task := m.Processes[w.Rank], m.ActivityOf(w).Task
	var advice []string
	switch {
	case p.Process.Stopped || task != nil && task.Activity == trace.Suspended:
		return []string{fmt.Sprintf("kill -CONT %d     on %s, or let the debugger that stopped it go on", p.PID, words.Shell(p.Host.Name))}
	case task != nil && task.Activity == trace.Blocked:
		advice = []string{"Find what should end that system call: a writer, a lock's holder, or a file system that does not answer."}
	case task != nil && task.Activity == trace.AwaitingThread:
		advice = []string{"All threads of that rank wait for each other. Look for a mutex that is not released, or a lost signal."}
	default:
		advice = []string{"If this phase is meant to take so long, raise --stall-after. If not, look there for a loop that never ends."}
	}
	if m.Live {
		advice = append(advice, fmt.Sprintf("gdb -p %d     on %s, to see the variables of rank %d", p.PID, words.Shell(p.Host.Name), w.Rank))
	}
	return advice
}

func addFullWindows(m *model.Model, f *report.Finding) {
	routes := slices.DeleteFunc(m.FullWindows(), func(r *netmap.Route) bool { return !slices.Contains(f.Culprits, r.To.Rank) })
	if len(routes) > 0 {
		f.Evidence = append(f.Evidence, report.Text("the network delivers, and the receiver is not reading: "+model.DescribeFullWindow(routes[0]).String()))
	}
}
