package model

import (
	"mpitrace/analyze/frames"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/analyze/report"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// addCallFrames joins each open or polled call with the stack of its thread.
func (m *Model) addCallFrames() {
	m.callFrames = map[*trace.Signature]frames.Stack{}
	for r := range m.Job.Ranks {
		stacks := map[int][]trace.SiteID{}
		for _, task := range r.Process.Tasks {
			stacks[task.TID] = task.Stack
		}
		for _, t := range r.Threads {
			add := func(call *trace.Signature) {
				if stack := stacks[t.TID]; call != nil && len(stack) > 0 {
					m.callFrames[call] = m.Frames.OfCall(call, stack)
				}
			}
			add(t.Open)
			if len(t.Polling) == 1 { // of several polls, the stack shows one at most
				add(t.Polling[0].Call)
			}
		}
	}
}

// FramesOfCall returns the frames from the caller of MPI outwards. A thread's own call, as in
// Wait.Call, has those of its stack. A copy of it and a past call have only their site and its callers.
func (m *Model) FramesOfCall(call *trace.Signature) frames.Stack {
	if call == nil {
		return nil
	}
	if known, ok := m.callFrames[call]; ok {
		return known
	}
	return m.Frames.OfSite(call.Site)
}

// FramesOf returns the frames of a thread's call, or outside MPI those of its Activity.
func (m *Model) FramesOf(w *waitfor.Wait) frames.Stack {
	if w.Call != nil {
		return m.FramesOfCall(w.Call)
	}
	if task := m.ActivityOf(w).Task; task != nil {
		return m.Frames.OfStack(task.Stack)
	}
	return nil
}

// LibraryOf names the library that made a call for its own ends. It is empty for the user's call.
func (m *Model) LibraryOf(call *trace.Signature) string {
	if call != nil && m.hidden[call.Comm] {
		return "mpi4py"
	}
	return m.FramesOfCall(call).Library()
}

// PathTo reads "log_residual (solve.py:7) → PETSc VecNorm → MPI_Allreduce".
func (m *Model) PathTo(call *trace.Signature) report.Path {
	return m.FramesOfCall(call).Path(call.Func)
}

// PathOf is PathTo for a thread, in MPI or outside.
func (m *Model) PathOf(w *waitfor.Wait) report.Path {
	if w.Call != nil {
		return m.PathTo(w.Call)
	}
	return m.FramesOf(w).Path(0)
}

// CallLine is equal for the calls that one line makes on behalf of one line of the user's.
type CallLine struct {
	function     calls.Func
	caller, user trace.LineKey
}

// LineOf returns a call's line, as a key.
func (m *Model) LineOf(call *trace.Signature) CallLine {
	return CallLine{call.Func, m.Line(call.Site), m.FramesOfCall(call).User().Key()}
}
