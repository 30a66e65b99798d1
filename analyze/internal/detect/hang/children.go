package hang

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strings"

	"mpitrace/analyze/internal/detect"
	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/internal/present/words"
	"mpitrace/trace"
)

// addChildren tells what the processes do for which a rank outside MPI waits, and its other children.
func addChildren(m *model.Model, f *report.Finding, w *waitfor.Wait) {
	p, task := m.Processes[w.Rank], m.ActivityOf(w).Task
	if task == nil || task.Activity == trace.Computing {
		return
	}
	rank, children := report.Rank(w.Rank), slices.Clone(p.Process.Children)
	awaited := awaitedChildren(&p.Process, task)
	urgency := func(c trace.Child) int { return slices.Index(tellingOrder(c, awaited), true) }
	slices.SortStableFunc(children, func(a, b trace.Child) int { return urgency(a) - urgency(b) })
	for _, c := range children[:min(len(children), detect.MostLines)] {
		f.Evidence = append(f.Evidence, report.Say("%s, %s", describeChild(m, c), relation(p.PID, rank, c)))
	}
	if more := len(children) - detect.MostLines; more > 0 {
		f.Evidence = append(f.Evidence, report.Say("and %d more of its processes", more))
	}

	ownPipe := slices.Equal(task.WaitsFor, []int{p.PID}) && task.Activity == trace.Blocked
	if ownPipe {
		f.Evidence = append(f.Evidence, report.Say("no process but %s itself was found at the other end of that pipe", rank))
	}
	var cause, advice report.Statement
	switch {
	case len(children) > 0 && children[0].End != nil && (ownPipe || failed(children[0]) && (task.Activity != trace.Blocked || task.Syscall == "futex")):
		cause = report.Say("Its child %s.", describeChild(m, children[0]))
		advice = report.Say("If %s waits for that child's result, it will never come. Find why the child ended, and check its status while waiting.", rank)
	case ownPipe && len(p.Process.Tasks) == 1: // or another thread may be the one to write
		cause = report.Text("It holds the other end of that pipe itself.")
		advice = report.Text("Close the rank's own copy of that end once the child has started. Until then, the child's exit goes unnoticed.")
	case len(awaited) > 0:
		c := children[slices.IndexFunc(children, func(c trace.Child) bool { return awaited[c.PID] })]
		cause, advice = report.Say("It waits for %s.", describeChild(m, c)), childAdvice(p, task, c)
	default:
		return
	}
	if len(f.Culprits) == 1 {
		f.Summary = report.Say("%s %s", f.Summary, cause)
	}
	f.Advice = []report.Statement{advice}
}

// awaitedChildren follows the waits from a rank's thread through its children.
func awaitedChildren(process *trace.Process, task *trace.Task) map[int]bool {
	awaited, children, queue := map[int]bool{}, process.Children, slices.Clone(task.WaitsFor)
	if task.Activity == trace.AwaitingThread {
		for _, other := range process.Tasks {
			queue = append(queue, other.WaitsFor...)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		i := slices.IndexFunc(children, func(c trace.Child) bool { return c.PID == queue[0] })
		if i >= 0 && !awaited[queue[0]] {
			if awaited[queue[0]] = true; children[i].Task != nil {
				queue = append(queue, children[i].Task.WaitsFor...)
			}
		}
	}
	return awaited
}

// tellingOrder has true at the place of a child among the others: those at work, those that failed, then the rest.
func tellingOrder(c trace.Child, awaited map[int]bool) []bool {
	passesOn := c.Task != nil && (c.Task.Syscall == "futex" || slices.ContainsFunc(c.Task.WaitsFor, func(pid int) bool { return awaited[pid] }))
	return []bool{awaited[c.PID] && atWork(c.Task), failed(c), awaited[c.PID] && !passesOn, c.End != nil, awaited[c.PID], true}
}

func failed(c trace.Child) bool { return c.End != nil && (c.End.Signal != "" || c.End.Status != 0) }

// atWork is false for an idle worker, which waits for a pipe or a lock.
func atWork(t *trace.Task) bool {
	return t != nil && len(t.WaitsFor) == 0 && t.Activity != trace.AwaitingThread && t.Syscall != "futex"
}

// describeChild reads "python3 convert.py (process 812), sleeping in retry (convert.py:4)".
func describeChild(m *model.Model, c trace.Child) report.Statement {
	name := c.Program
	if c.Script != "" {
		name += " " + path.Base(c.Script)
	}
	who := report.Say("%s (process %d)", report.Text(name), c.PID)
	switch {
	case c.End != nil && c.End.Signal != "":
		return report.Say("%s is dead, killed by %s", who, report.Text(c.End.Signal))
	case c.End != nil:
		return report.Say("%s has exited with status %d", who, c.End.Status)
	case c.Task == nil:
		return who
	}
	who = report.Say("%s, %s", who, report.Text(m.ActivityOfTask(c.Task).What))
	if lead := m.Frames.OfStack(c.Task.Stack).Lead(); lead != nil && lead.Line > 0 {
		return report.Say("%s, at %s", who, lead.Value())
	}
	return who
}

func relation(pid int, rank report.Rank, c trace.Child) report.Statement {
	switch c.Parent {
	case 0:
		return report.Text("at the other end of the pipe")
	case pid:
		return report.Say("a child of %s", rank)
	}
	return report.Say("a child of process %d", c.Parent)
}

func childAdvice(p waitfor.Process, task *trace.Task, c trace.Child) report.Statement {
	t := cmp.Or(c.Task, &trace.Task{})
	backToRank := slices.Contains(t.WaitsFor, p.PID)
	switch {
	case backToRank && strings.HasPrefix(t.Syscall, "write") && (strings.HasPrefix(task.Syscall, "wait") || strings.HasPrefix(task.Syscall, "write")):
		return report.Text("The child has filled a pipe that the rank does not read. Read its output while waiting, as Python's communicate() does, or send it to a file.")
	case strings.HasPrefix(t.On, "standard input") && t.Syscall == "read":
		return report.Text("The child waits for input. Give it that and close the pipe, or redirect its input from /dev/null.")
	case backToRank && t.Syscall == "read":
		return report.Text("The child waits for the rank in turn. If it is a pool's worker, another may have died with its task: look for a crash or an out-of-memory kill.")
	case t.Activity == trace.Suspended:
		return report.Command(fmt.Sprint("kill -CONT ", c.PID)).With(report.Say("on %s", report.Host(words.Shell(p.Host.Name))))
	}
	return report.Text("If that process is meant to take so long, raise --stall-after. If not, find why it does not finish, and give the wait a time limit.")
}
