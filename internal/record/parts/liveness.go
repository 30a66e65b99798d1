package parts

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"mpitrace/trace"
)

// Whether a host is alive never goes by file times, nor by two clocks. On this machine its
// processes tell. Elsewhere only a pulse that changes between two looks does, or one that stays
// the same for its Patience. Looks are remembered, so that a reader that asks again need not wait.

// sighting says that a pulse was written between two looks. after is zero if there was only one.
type sighting struct {
	at                  trace.Time
	after, before, last time.Time
}

var sightings = struct {
	sync.Mutex
	byFolder map[string]sighting
}{byFolder: map[string]sighting{}}

// sight notes a look that began at the given time.
func sight(folder string, pulse *trace.Pulse, began time.Time) sighting {
	sightings.Lock()
	defer sightings.Unlock()
	s, known := sightings.byFolder[folder]
	if !known || pulse.At != s.at {
		s = sighting{at: pulse.At, after: s.last, before: time.Now()}
	}
	s.last = began
	sightings.byFolder[folder] = s
	return s
}

// Running reports whether the agent or its ranks are still at work. It may wait for the next pulse.
func (b Beat) Running() bool {
	liveness, _ := judge([]Beat{b})
	return liveness[b.Part].Runs()
}

// judge looks at hosts again until it can tell of each whether it is alive.
func judge(beats []Beat) (found map[trace.PartID]trace.Liveness, waited bool) {
	found = map[trace.PartID]trace.Liveness{}
	for {
		beats = slices.DeleteFunc(beats, func(b Beat) (sure bool) {
			found[b.Part], sure = b.liveness()
			return sure
		})
		if len(beats) == 0 {
			return found, waited
		}
		time.Sleep(50*time.Millisecond + time.Duration(len(beats))*2*time.Millisecond)
		waited = true
		for i, b := range beats {
			if next, err := readBeat(b.folder); err == nil {
				beats[i] = next
			} else if errors.Is(err, os.ErrNotExist) {
				beats[i].Final = true // it has been sealed
			} else {
				beats[i].seen.last = time.Now()
			}
		}
	}
}

func (b Beat) liveness() (_ trace.Liveness, sure bool) {
	switch {
	case b.Final:
		return trace.Ended, true
	case b.Boot != "" && b.Boot == processSpace():
		return b.localLiveness(), true
	case b.seen.last.Sub(b.seen.after) <= b.Patience():
		return trace.Recording, true
	}
	return trace.Silent, b.seen.last.Sub(b.seen.before) > b.Patience()
}

func (b Beat) localLiveness() trace.Liveness {
	agent := b.alive(b.AgentPID)
	switch {
	case agent && (b.Uptime == 0 || Uptime()-b.Uptime <= b.Patience()):
		return trace.Recording
	case agent || slices.ContainsFunc(b.RankPIDs, b.alive):
		return trace.Unrecorded
	}
	return trace.Ended
}

// alive reports whether a process that the pulse names is still there, and not a younger one with its number.
func (b Beat) alive(pid int) bool {
	const tick = 10 * time.Millisecond // of /proc, on every architecture
	process, err := procfs.NewProc(pid)
	if err != nil {
		return false
	}
	stat, err := process.Stat()
	// The first thread is a zombie while others run on, if it has called pthread_exit.
	if err != nil || stat.State == "Z" && stat.NumThreads <= 1 || stat.State == "X" || beingKilled(pid) {
		return false
	}
	return b.Uptime == 0 || time.Duration(stat.Starttime)*tick <= b.Uptime
}

// Uptime is the clock by which the kernel dates the start of a process.
func Uptime() time.Duration {
	var now unix.Timespec
	_ = unix.ClockGettime(unix.CLOCK_BOOTTIME, &now) // it can't fail for this clock
	return time.Duration(now.Nano())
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

// findJudged lists recordings, and judges their hosts first: state that is read afterwards shows
// the end of a host that was found to have ended.
func findJudged(paths []string, stateOnly bool) (*listing, map[trace.PartID]trace.Liveness, error) {
	found, err := findAll(paths, stateOnly)
	if err != nil {
		return nil, nil, err
	}
	liveness, waited := judge(readBeats(found.folders))
	if waited {
		found, err = findAll(paths, stateOnly)
	}
	return found, liveness, err
}
