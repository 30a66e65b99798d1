package model

import (
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// addLaunch takes the state of a job that has no rank from what was seen of its launcher.
func (m *Model) addLaunch() {
	for _, h := range m.Job.Hosts {
		if h.Launch != nil {
			m.Launch, m.LaunchHost = h.Launch, h.Name
		}
	}
	if l := m.Launch; l != nil && !m.Job.HasRanks() {
		m.Program, m.Seconds = l.Launcher, l.Waited.Seconds()
		m.Completed, m.Live, m.Stalled, m.KilledOnStall = false, !l.Over, l.Stalled, l.Killed
	}
}

// AllInInit reports whether the trace has ranks, and each of them is or ended in the call that starts MPI.
func (m *Model) AllInInit() bool {
	for r := range m.Job.Ranks {
		if call := OpenCall(r); call == nil || call.Func.Info().Class != calls.Init {
			return false
		}
	}
	return m.Job.HasRanks()
}

// StackOfTask returns the stack of processes that have no threads in the wait-for graph.
func (m *Model) StackOfTask(ranks []int32, task *trace.Task) report.Stack {
	return stackOf(ranks, m.Frames.OfStack(task.Stack), 0, task.LeftOut)
}
