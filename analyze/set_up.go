package analyze

import (
	"time"

	"mpitrace/shim/calls"
)

// setUpGrace is what MPI gets to start up or shut down, however low the threshold.
const setUpGrace = 5 * time.Second

// settingUp reports whether every rank that has not finalized is starting or ending MPI or a session.
func (m *model) settingUp() bool {
	for _, p := range m.processes {
		if p.Rank == nil || p.Finalized && openCall(p.Rank) == nil {
			continue
		}
		call := openCall(p.Rank)
		if p.Gone || call == nil {
			return false
		}
		if class := call.Func.Info().Class; class != calls.Init && class != calls.Finalize {
			return false
		}
	}
	return true
}
