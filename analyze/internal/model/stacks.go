package model

import (
	"slices"
	"strings"

	"mpitrace/analyze/frames"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// stackTask returns the task that has the stack behind FramesOf, or nil.
func (m *Model) stackTask(w *waitfor.Wait) *trace.Task {
	task := w.Task
	if w.Call == nil {
		task = m.ActivityOf(w).Task
	}
	if task == nil || len(task.Stack) == 0 {
		return nil
	}
	return task
}

// SameStacks groups the threads that have a stack by how it reads, the largest group first. Threads
// in one loop or one MPI call are at different addresses, and still alike.
func (m *Model) SameStacks(waits []*waitfor.Wait) [][]*waitfor.Wait {
	return GroupBy(Those(waits, func(w *waitfor.Wait) bool { return m.stackTask(w) != nil }), func(w *waitfor.Wait) string {
		var key strings.Builder
		if w.Call != nil {
			key.WriteString(w.Call.Func.String())
		}
		for _, f := range m.FramesOf(w).Shown() {
			key.WriteString(f.String())
		}
		return key.String()
	})
}

// Stacks returns the stacks of SameStacks. They are bounded, since in a recursion each rank may have its own.
func (m *Model) Stacks(groups [][]*waitfor.Wait) (stacks []report.Stack) {
	const most = 256
	for _, group := range groups[:min(len(groups), most)] {
		stacks = append(stacks, m.stack(group))
	}
	return stacks
}

// stack has the name of a call in place of the frames inside MPI.
func (m *Model) stack(group []*waitfor.Wait) report.Stack {
	w := group[0]
	var function calls.Func
	if w.Call != nil {
		function = w.Call.Func
	}
	return stackOf(RanksOf(group), m.FramesOf(w), function, m.stackTask(w).LeftOut)
}

func stackOf(ranks []int32, all frames.Stack, function calls.Func, leftOut int) report.Stack {
	shown := all.Shown()
	stack := report.Stack{Ranks: ranks, LeftOut: leftOut}
	if function != 0 {
		stack.Frames, stack.Outline = []string{function.String()}, []string{function.String()}
		stack.Evident = !slices.ContainsFunc(shown, func(f *frames.Frame) bool { return f.Owner == frames.User && f != shown.User() })
	}
	for i, f := range shown {
		text := f.String()
		if f.ID == 0 && stack.LeftOut > 0 {
			text = report.FramesLeftOut(stack.LeftOut)
		}
		stack.Frames = append(stack.Frames, text)
		if i == 0 && function == 0 || shown.InOutline(i) {
			stack.Outline = append(stack.Outline, text)
		}
	}
	return stack
}
