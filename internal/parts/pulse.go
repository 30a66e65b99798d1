package parts

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"

	"mpitrace/trace"
)

// Beat is a host's latest pulse.
type Beat struct {
	trace.Pulse
	// Written is by the clock of the file system, which may differ from the reader's.
	Written time.Time
}

// Pulses returns the pulse of each part in a parts folder, which need not exist yet. It lists the
// folder once and reads one small file for each part.
func Pulses(dir string) ([]Beat, error) {
	folders, err := partFolders(dir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var beats []Beat
	for _, folder := range folders {
		if beat, err := readBeat(folder); err == nil {
			beats = append(beats, beat)
		}
	}
	return beats, nil
}

func readBeat(folder string) (Beat, error) {
	data, written, err := readStart(filepath.Join(folder, pulseFile))
	if err != nil {
		return Beat{}, err
	}
	pulse, err := trace.ParsePulse(data)
	if err != nil {
		return Beat{}, err
	}
	return Beat{Pulse: *pulse, Written: written}, nil
}

// readStart reads as much of a file as a pulse can take, and tells when it was written.
func readStart(path string) ([]byte, time.Time, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, time.Time{}, err
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return nil, time.Time{}, err
	}
	data := make([]byte, min(info.Size(), 4096))
	_, err = io.ReadFull(f, data)
	return data, info.ModTime(), err
}

func (b Beat) fresh() bool {
	return time.Since(b.Written).Abs() < 10*time.Second+3*min(b.Interval, time.Minute)
}

// Running reports whether the agent is still at work. On this machine its process tells;
// elsewhere, that its pulse is fresh.
func (b Beat) Running() bool {
	if b.Final {
		return false
	}
	fresh := b.fresh()
	if b.Boot == "" || b.Boot != processSpace() {
		return fresh
	}
	process, err := procfs.NewProc(b.AgentPID)
	if err != nil {
		return false
	}
	stat, err := process.Stat()
	if err != nil || stat.State == "Z" || stat.State == "X" || beingKilled(b.AgentPID) {
		return false
	}
	if fresh {
		return true
	}
	// The agent is stopped, or a younger process has its number.
	started, err := stat.StartTime()
	return err == nil && started <= float64(b.Written.Unix()+1)
}

// beingKilled reports whether a process has been sent SIGKILL. On a busy host it takes a while to die.
func beingKilled(pid int) bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	_, mask, _ := strings.Cut(string(status), "ShdPnd:")
	var pending uint64
	_, err := fmt.Sscanf(mask, "%x", &pending)
	return err == nil && pending&(1<<(syscall.SIGKILL-1)) != 0
}

// processSpace is equal for processes that know each other by the same numbers.
var processSpace = sync.OnceValue(func() string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, namespaceErr := os.Readlink("/proc/self/ns/pid")
	if bootErr != nil || namespaceErr != nil {
		return ""
	}
	return strings.TrimSpace(string(boot)) + " " + namespace
})

// markRunning finds the jobs of which an agent is still at work, and their hosts that have fallen silent.
func (l *listing) markRunning(t *trace.Trace) {
	beats := map[trace.PartID]Beat{}
	for _, folder := range l.folders {
		if beat, err := readBeat(folder); err == nil && beat.Running() {
			beats[beat.Part] = beat
		}
	}
	for _, job := range t.Jobs {
		job.Running = job.Frozen.IsZero() && slices.ContainsFunc(job.Hosts, func(h *trace.Host) bool {
			_, running := beats[h.Part]
			return running && !h.Final
		})
		for _, h := range job.Hosts {
			beat, running := beats[h.Part]
			h.Stale = job.Running && !h.Final && (!running || !beat.fresh())
		}
	}
}
