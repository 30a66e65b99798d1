package trace

import (
	"errors"
	"io/fs"
	"slices"
	"time"

	"mpitrace/trace/layout"
)

// Heartbeat is a host's latest pulse.
type Heartbeat struct {
	Pulse
	folder string
	seen   observation
}

// Pulses returns the pulse of each part in a parts folder, which need not exist yet. It lists the
// folder once and reads one small file for each part.
func Pulses(dir string) ([]Heartbeat, error) {
	folders, err := layout.PartFolders(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return readHeartbeats(folders), nil
}

// readHeartbeats gives an agent that another has taken over from as final.
func readHeartbeats(folders []string) (beats []Heartbeat) {
	var replaced []PartID
	for _, folder := range folders {
		if beat, err := ReadHeartbeat(folder); err == nil {
			beats, replaced = append(beats, beat), append(replaced, beat.Replaces...)
		}
	}
	for i := range beats {
		if b := &beats[i]; slices.Contains(replaced, b.Part) {
			b.Pulse = Pulse{Part: b.Part, Job: b.Job, Host: b.Host, At: b.At + 1, Final: true}
		}
	}
	return beats
}

// ReadHeartbeat returns the pulse in one part's folder.
func ReadHeartbeat(folder string) (Heartbeat, error) {
	began := time.Now()
	data, err := layout.ReadPulse(folder)
	if err != nil {
		return Heartbeat{}, err
	}
	pulse, err := ParsePulse(data)
	if err != nil {
		return Heartbeat{}, err
	}
	return Heartbeat{Pulse: *pulse, folder: folder, seen: observe(folder, pulse, began)}, nil
}
