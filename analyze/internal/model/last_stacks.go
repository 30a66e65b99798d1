package model

import (
	"strings"

	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// LastStacks returns the stacks with which ranks ended. Those that read alike are given once.
func (m *Model) LastStacks(numbers []int32) (stacks []report.Stack) {
	const most = 256
	index := map[string]int{}
	for _, number := range numbers {
		r := m.Job.Rank(number)
		if r == nil || r.End == nil || r.End.Task == nil || len(r.End.Task.Stack) == 0 {
			continue
		}
		stack := m.lastStack(r)
		key := strings.Join(stack.Frames, "\n")
		if i, known := index[key]; known {
			stacks[i].Ranks = append(stacks[i].Ranks, number)
		} else if len(stacks) < most {
			index[key], stacks = len(stacks), append(stacks, stack)
		}
	}
	return stacks
}

func (m *Model) lastStack(r *trace.Rank) report.Stack {
	task := r.End.Task
	sites, function := task.Stack, calls.Func(0)
	if len(task.RaisedAt) > 0 && r.End.Fault == nil {
		sites = task.RaisedAt
	} else if call := OpenCall(r); call != nil && task.MPIFrames > 0 {
		sites, function = sites[task.MPIFrames:], call.Func
	}
	return stackOf([]int32{r.Rank}, m.Frames.OfStack(sites), function, task.LeftOut)
}
