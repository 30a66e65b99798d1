package analyze

import (
	"cmp"
	"fmt"
	"slices"

	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// rankOutside reports the ranks outside MPI that the others wait for. That may be a long serial
// phase, so it is an error only once the job is over, or when a file lock closes the cycle.
func rankOutside(m *model) []Finding {
	if !m.still() || m.found(NetworkStall) != nil {
		return nil
	}
	ahead, _ := m.graph.Ahead(m.unaccounted(func(w *waitfor.Wait) bool { return w.Firm }))
	absent := those(ahead, func(w *waitfor.Wait) bool {
		return w.Call == nil && !m.accounted[w.Rank] && !m.graph.Finished(w.Rank) && !m.bystander(w)
	})
	if len(absent) == 0 {
		return nil
	}
	groups := groupBy(absent, func(w *waitfor.Wait) string { return m.describeDoing(m.doing(w)) })
	culprits, first := ranksOf(absent), groups[0][0]
	direct := m.graph.Awaiting(culprits)
	f := Finding{Kind: RankOutsideMPI, Severity: m.graveIfOver(), Stacks: m.stacks(absent), Advice: m.outsideAdvice(first)}
	f.Summary = fmt.Sprintf("waiting for %s, %s.", words.Ranks(culprits), m.describeDoing(m.doing(first)))
	if len(groups) > 1 {
		f.Summary = fmt.Sprintf("waiting for %s, outside MPI.", words.Ranks(culprits))
	}
	for _, group := range groups[:min(len(groups), 3)] {
		f.Evidence = append(f.Evidence, m.describeAbsent(group))
	}
	m.blame(&f, culprits, m.graph.BehindRanks(culprits))
	m.addLockHolder(&f, first)
	f.Evidence = append(f.Evidence, m.waitLines(direct, 2)...)
	if len(having(direct, waitfor.Progress)) > 0 {
		f.Evidence = append(f.Evidence, "the operation has begun on both sides, but most libraries move its data only while a rank is inside an MPI call")
	}
	if misses := m.nearMisses(direct); len(misses) > 0 {
		f.Evidence = append(f.Evidence, "a near miss: "+m.describeMiss(misses[0]))
	}
	if task := m.doing(first).task; task != nil && task.NoStack != "" {
		lack := "no stack was taken: "
		if len(task.Stack) > 0 {
			lack = "the stack lacks its outer frames: "
		}
		f.Evidence = append(f.Evidence, lack+task.NoStack)
	}
	f.Evidence = append(f.Evidence, m.cutShort()...)
	m.setCall(&f, mostTelling(direct))
	m.addFullWindows(&f)
	return []Finding{f}
}

// bystander reports whether a thread has never called MPI and shows no sign of work, while another
// thread of its rank waits in MPI.
func (m *model) bystander(w *waitfor.Wait) bool {
	return w.Thread == nil && (w.Task == nil || w.Task.Activity == trace.Blocked) && len(m.graph.Of(w.Rank)) > 1
}

// describeDoing returns "computing in solve (app.c:12)".
func (m *model) describeDoing(d doing) string {
	text := cmp.Or(d.what, "outside MPI")
	switch {
	case m.job.Site(d.site) == nil:
		return text
	case d.task != nil && d.task.Activity == trace.Blocked:
		return text + ", at " + m.site(d.site)
	}
	return text + " in " + m.site(d.site)
}

func (m *model) describeAbsent(group []*waitfor.Wait) string {
	first, ranks := group[0], ranksOf(group)
	who := words.Ranks(ranks)
	if len(ranks) == 1 {
		who = m.rankOn(first.Rank)
	}
	text := fmt.Sprintf("%s: %s", who, m.describeDoing(m.doing(first)))
	switch t := first.Thread; {
	case t == nil:
	case t.Open != nil:
		text += ", inside " + m.callAt(t.Open)
	case len(t.Polling) > 0 && t.Polling[0].Call != nil:
		text += fmt.Sprintf("; for %s it has only polled, with %s", words.Duration(first.For), m.callAt(t.Polling[0].Call))
	case t.Last != nil:
		text += fmt.Sprintf("; rank %d left %s %s ago", first.Rank, m.callAt(t.Last), words.Duration(first.For))
	}
	return text
}

// stacks groups equal stacks, the commonest first.
func (m *model) stacks(waits []*waitfor.Wait) []Stack {
	stackOf := func(w *waitfor.Wait) []trace.SiteID {
		if task := m.doing(w).task; task != nil {
			return task.Stack
		}
		return nil
	}
	// Ranks in one loop are at different addresses of the innermost frame, so compare what is shown.
	names := map[trace.SiteID]string{}
	frames := func(w *waitfor.Wait) (frames []string) {
		for _, id := range m.ownFrames(stackOf(w)) {
			if id == 0 {
				frames = append(frames, FramesLeftOut(m.doing(w).task.LeftOut))
				continue
			}
			if names[id] == "" {
				names[id] = m.site(id)
			}
			frames = append(frames, names[id])
		}
		return frames
	}
	groups := groupBy(those(waits, func(w *waitfor.Wait) bool { return len(stackOf(w)) > 0 }), func(w *waitfor.Wait) string { return fmt.Sprint(frames(w)) })
	var stacks []Stack
	for _, group := range groups[:min(len(groups), 16)] {
		stacks = append(stacks, Stack{Ranks: ranksOf(group), Frames: frames(group[0]), LeftOut: m.doing(group[0]).task.LeftOut})
	}
	return stacks
}

// addLockHolder names the process that holds the file lock that a thread wants.
func (m *model) addLockHolder(f *Finding, w *waitfor.Wait) {
	task, host := m.doing(w).task, m.job.Host(w.Rank)
	if task == nil || task.HeldBy == 0 {
		return
	}
	i := slices.IndexFunc(host.Ranks, func(r *trace.Rank) bool { return r.PID == task.HeldBy })
	if i < 0 {
		f.Evidence = append(f.Evidence, fmt.Sprintf("process %d on %s holds that lock", task.HeldBy, host.Name))
		return
	}
	holder := host.Ranks[i].Rank
	f.Evidence = append(f.Evidence, fmt.Sprintf("rank %d holds that lock, and %s", holder, m.whereIs(holder)))
	if slices.Contains(f.Waiting, holder) {
		f.Summary += fmt.Sprintf(" Rank %d holds the lock while it waits in MPI.", holder)
		f.Advice = []string{fmt.Sprintf("Have rank %d release the lock before it waits for other ranks.", holder)}
		if len(m.graph.Of(holder)) == 1 && len(f.Culprits) == 1 && !m.graph.Of(holder)[0].Polls {
			f.Severity = Error
		}
	}
}

func (m *model) outsideAdvice(w *waitfor.Wait) []string {
	p, task := m.processes[w.Rank], m.doing(w).task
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
	if m.report.Live {
		advice = append(advice, fmt.Sprintf("gdb -p %d     on %s, to see the variables of rank %d", p.PID, words.Shell(p.Host.Name), w.Rank))
	}
	return advice
}
