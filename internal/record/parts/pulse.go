package parts

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"
	"time"

	"mpitrace/trace"
)

// Beat is a host's latest pulse.
type Beat struct {
	trace.Pulse
	folder string
	seen   sighting
}

// Pulses returns the pulse of each part in a parts folder, which need not exist yet. It lists the
// folder once and reads one small file for each part.
func Pulses(dir string) ([]Beat, error) {
	folders, err := partFolders(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	return readBeats(folders), nil
}

// readBeats gives an agent that another has taken over from as final.
func readBeats(folders []string) (beats []Beat) {
	var replaced []trace.PartID
	for _, folder := range folders {
		if beat, err := readBeat(folder); err == nil {
			beats, replaced = append(beats, beat), append(replaced, beat.Replaces...)
		}
	}
	for i := range beats {
		if b := &beats[i]; slices.Contains(replaced, b.Part) {
			b.Pulse = trace.Pulse{Part: b.Part, Job: b.Job, Host: b.Host, At: b.At + 1, Final: true}
		}
	}
	return beats
}

func readBeat(folder string) (Beat, error) {
	began := time.Now()
	data, err := readStart(filepath.Join(folder, pulseFile))
	if err != nil {
		return Beat{}, err
	}
	pulse, err := trace.ParsePulse(data)
	if err != nil {
		return Beat{}, err
	}
	return Beat{Pulse: *pulse, folder: folder, seen: sight(folder, pulse, began)}, nil
}

// readStart reads as much of a file as a pulse can take.
func readStart(path string) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, err
	}
	data := make([]byte, min(info.Size(), 4096))
	_, err = io.ReadFull(f, data)
	return data, err
}
