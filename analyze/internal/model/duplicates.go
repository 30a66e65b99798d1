package model

import (
	"slices"

	"mpitrace/shim/calls"
	"mpitrace/trace"
)

// findHiddenDuplicates finds the communicators that mpi4py made for its reductions of Python objects.
// Its builds have no symbols that would tell those from the user's own Dup. But the line that makes one
// also transfers on it.
func (m *Model) findHiddenDuplicates() {
	m.hidden = map[trace.CommID]bool{}
	madeAt := map[trace.CommID]trace.LineKey{}
	look := func(call *trace.Signature) {
		if call == nil || m.hidden[call.Comm] {
			return
		}
		line, known := madeAt[call.Comm]
		if c := m.Job.Comm(call.Comm); !known && c != nil {
			if made := m.Frames.OfSite(c.Site); made.Library() == "" && made.User() != nil && made.User().Python && m.sameMembersAsParent(c) {
				line = made.User().Key()
			}
			madeAt[call.Comm] = line
		}
		if line != (trace.LineKey{}) && m.FramesOfCall(call).User().Key() == line {
			info := call.Func.Info()
			m.hidden[call.Comm] = info.Plain == "MPI_Bcast" || slices.Contains([]calls.Class{calls.Send, calls.Recv, calls.Sendrecv}, info.Class)
		}
	}
	for r := range m.Job.Ranks {
		for _, t := range r.Threads {
			look(t.Open)
		}
		for _, use := range r.Ledger.Comms {
			if use.ID == trace.World {
				continue
			}
			for _, c := range use.Calls {
				look(c.Last)
			}
			for _, channels := range [][]trace.Channel{use.Sent, use.Received} {
				for _, c := range channels {
					look(c.Last)
				}
			}
		}
	}
}

func (m *Model) sameMembersAsParent(c *trace.Comm) bool {
	parent := m.Job.Comm(c.Parent)
	return c.Kind == trace.Communicator && parent != nil && parent != c && len(c.Remote)+len(parent.Remote) == 0 &&
		slices.Equal(c.Members, parent.Members)
}

// duplicator names the library whose private duplicate a communicator is, or is empty.
func (m *Model) duplicator(c *trace.Comm) string {
	switch {
	case m.hidden[c.ID]:
		return "mpi4py"
	case m.sameMembersAsParent(c):
		return m.Frames.OfSite(c.Site).Library()
	}
	return ""
}

// original returns the communicator that the user passed to the library which made a duplicate. It is
// nil where the parents of a damaged trace go round.
func (m *Model) original(c *trace.Comm) *trace.Comm {
	for seen := map[*trace.Comm]bool{}; !seen[c]; c = m.Job.Comm(c.Parent) {
		if seen[c] = true; m.duplicator(c) == "" {
			return c
		}
	}
	return nil
}
