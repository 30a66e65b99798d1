package trace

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

	"mpitrace/trace/layout"
)

// Whether a host is alive never goes by file times, nor by two clocks. On this machine its
// processes tell. Elsewhere only a pulse that changes between two looks does, or one that stays
// the same for its SilentAfter. Looks are remembered, so that a reader that asks again need not wait.

// observation says that a pulse was written between two looks. after is zero if there was only one.
type observation struct {
	at                  Time
	after, before, last time.Time
}

var observations = struct {
	sync.Mutex
	byFolder map[string]observation
}{byFolder: map[string]observation{}}

// observe notes a look that began at the given time.
func observe(folder string, pulse *Pulse, began time.Time) observation {
	observations.Lock()
	defer observations.Unlock()
	s, known := observations.byFolder[folder]
	if !known || pulse.At != s.at {
		s = observation{at: pulse.At, after: s.last, before: time.Now()}
	}
	s.last = began
	observations.byFolder[folder] = s
	return s
}

// Running reports whether the agent or its ranks are still at work. It may wait for the next pulse.
func (b Heartbeat) Running() bool {
	liveness, _ := awaitLiveness([]Heartbeat{b})
	return liveness[b.Part].Runs()
}

// awaitLiveness looks at hosts again until it can tell of each whether it is alive.
func awaitLiveness(beats []Heartbeat) (found map[PartID]Liveness, waited bool) {
	found = map[PartID]Liveness{}
	for {
		beats = slices.DeleteFunc(beats, func(b Heartbeat) (sure bool) {
			found[b.Part], sure = b.liveness()
			return sure
		})
		if len(beats) == 0 {
			return found, waited
		}
		time.Sleep(50*time.Millisecond + time.Duration(len(beats))*2*time.Millisecond)
		waited = true
		for i, b := range beats {
			if next, err := ReadHeartbeat(b.folder); err == nil {
				beats[i] = next
			} else if errors.Is(err, os.ErrNotExist) {
				beats[i].Final = true // it has been sealed
			} else {
				beats[i].seen.last = time.Now()
			}
		}
	}
}

func (b Heartbeat) liveness() (_ Liveness, sure bool) {
	switch {
	case b.Final:
		return Ended, true
	case b.Boot != "" && b.Boot == pidNamespace():
		return b.localLiveness(), true
	case b.seen.last.Sub(b.seen.after) <= b.SilentAfter():
		return Recording, true
	}
	return Silent, b.seen.last.Sub(b.seen.before) > b.SilentAfter()
}

func (b Heartbeat) localLiveness() Liveness {
	agent := b.alive(b.AgentPID)
	switch {
	case agent && (b.Uptime == 0 || Uptime()-b.Uptime <= b.SilentAfter()):
		return Recording
	case agent || slices.ContainsFunc(b.RankPIDs, b.alive):
		return Unrecorded
	}
	return Ended
}

// alive reports whether a process that the pulse names is still there, and not a younger one with its number.
func (b Heartbeat) alive(pid int) bool {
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

// SetWriter names the calling process as the agent, so that a reader on this machine can look for it.
func (p *Pulse) SetWriter() { p.AgentPID, p.Boot = os.Getpid(), pidNamespace() }

// pidNamespace is equal for processes that know each other by the same numbers.
var pidNamespace = sync.OnceValue(func() string {
	boot, bootErr := os.ReadFile("/proc/sys/kernel/random/boot_id")
	namespace, namespaceErr := os.Readlink("/proc/self/ns/pid")
	if bootErr != nil || namespaceErr != nil {
		return ""
	}
	return strings.TrimSpace(string(boot)) + " " + namespace
})

// Probe is layout.Find that also tells which hosts are alive, for which it may wait. State that is
// read afterwards shows the end of a host that was found to have ended.
func Probe(paths []string, stateOnly bool) (*layout.Listing, map[PartID]Liveness, error) {
	found, err := layout.Find(paths, stateOnly)
	if err != nil {
		return nil, nil, err
	}
	liveness, waited := awaitLiveness(readHeartbeats(found.Folders))
	if waited {
		found, err = layout.Find(paths, stateOnly)
	}
	return found, liveness, err
}
