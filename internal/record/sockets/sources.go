package sockets

import (
	"sync"

	"mpitrace/internal/record/netdev"
	"mpitrace/internal/record/rdma"
	"mpitrace/trace"
)

// Sources tries each source as this user on this machine.
func Sources() trace.NetworkSources {
	journal, lock := &netdev.Journal{}, new(sync.Mutex)
	devices, sockets := newDevices(journal, lock), newSockets(newOwners(), journal)
	defer devices.close()
	defer sockets.close()
	lock.Lock()
	defer lock.Unlock()
	devices.sample(1)
	if sockets.diag != nil {
		sockets.err = sockets.read(1)
	}
	var state trace.Network
	sockets.describe(&state)
	devices.describe(&state)
	rdma.Try(&state.Sources)
	if probes, err := attachProbes(); err != nil {
		state.Sources.NoBPF = err.Error()
	} else {
		state.Sources.BPF, state.Sources.MissingHooks = true, probes.MissingHooks()
		probes.Close()
	}
	return state.Sources
}
