package model

import (
	"mpitrace/shim/calls"
)

// settingUp reports whether every rank that has not finalized is starting or ending MPI or a session.
func (m *Model) settingUp() bool {
	for _, p := range m.Processes {
		if p.Rank == nil || p.Finalized && OpenCall(p.Rank) == nil {
			continue
		}
		call := OpenCall(p.Rank)
		if p.Gone || call == nil {
			return false
		}
		if class := call.Func.Info().Class; class != calls.Init && class != calls.Finalize {
			return false
		}
	}
	return true
}
