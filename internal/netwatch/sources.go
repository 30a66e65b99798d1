package netwatch

import (
	"errors"

	"mpitrace/trace"
)

// CheckBPF loads the probes and unloads them. Its error says what is missing.
func CheckBPF() error { return errors.New("this build has no eBPF programs") }

// Sources tries each source as this user on this machine.
func Sources() trace.NetworkSources {
	journal := &journal{}
	devices, sockets := newDevices("/sys", journal), newSockets(newOwners(), journal)
	defer devices.close()
	defer sockets.close()
	devices.sample(1)
	if sockets.diag != nil {
		sockets.err = sockets.read(1)
	}
	var state trace.Network
	sockets.describe(&state)
	devices.describe(&state)
	if err := CheckBPF(); err != nil {
		state.Sources.NoBPF = err.Error()
	} else {
		state.Sources.BPF = true
	}
	return state.Sources
}
