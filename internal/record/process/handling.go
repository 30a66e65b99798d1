package process

import (
	"math/bits"

	"golang.org/x/sys/unix"
)

// handling names the request to end in whose handler a main thread is, or is empty. The kernel blocks
// a signal while its handler runs. A thread that blocks many does so for other reasons.
func (s stat) handling() string {
	const few = 4
	for _, signal := range []unix.Signal{unix.SIGTERM, unix.SIGINT, unix.SIGXCPU, unix.SIGUSR1, unix.SIGUSR2} {
		if s.blocked&s.caught&(1<<(signal-1)) != 0 && bits.OnesCount64(s.blocked) <= few {
			return unix.SignalName(signal)
		}
	}
	return ""
}
