package agent

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/shim/config"
)

// A rank that hangs can't start a new agent, so a standby does. It holds the ranks' descriptors,
// and becomes the successor when its input ends, as it does with this process. It is a shell
// because that takes one task and next to no memory. The recording's variable is kept out of its
// environment, where it would pass for a process of the job.
const standbyScript = `trap '' TERM; read -r _; ` + config.Variable + `=$2 exec "$1" agent ` + takeOver + ` "$3"`

const (
	// maxTakeovers spares the job an agent that dies again and again.
	maxTakeovers = 4
	// standbyDelay lets ranks that come or go together cost one new standby.
	standbyDelay = 100 * time.Millisecond
)

type standby struct {
	pid, input int
	due        <-chan time.Time // set while it has other ranks than the agent
}

func (s *standby) outdate() {
	if s.due == nil {
		s.due = time.After(standbyDelay)
	}
}

// dismiss ends the standby, which would otherwise take over.
func (s *standby) dismiss() {
	if s.pid != 0 {
		_ = unix.Kill(s.pid, unix.SIGKILL)
		_, _ = unix.Wait4(s.pid, nil, 0, nil)
		_ = unix.Close(s.input)
	}
	*s = standby{}
}

// renewStandby replaces the standby by one with the present ranks. Without one, a rank whose agent
// is killed still has its totals saved as it exits.
func (a *agent) renewStandby() {
	earlier := a.standby
	defer earlier.dismiss()
	a.standby = standby{}
	if a.adopting || len(a.inherited.Parts) == maxTakeovers || a.allRanks(func(r *rank) bool { return r.end != nil }) {
		return
	}
	handed, descriptors := a.handOver()
	text, err := json.Marshal(handed)
	var pipe [2]int
	if err != nil || unix.Pipe2(pipe[:], unix.O_CLOEXEC) != nil {
		return
	}
	defer func() { _ = unix.Close(pipe[0]) }()
	pid, err := syscall.ForkExec("/bin/sh",
		[]string{"sh", "-c", standbyScript, "mpitrace-standby", a.recording.Agent, a.recording.Encode(), string(text)},
		&syscall.ProcAttr{
			Env:   slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, config.Variable+"=") }),
			Files: append([]uintptr{uintptr(pipe[0]), 1, 2}, descriptors...),
		})
	if err != nil {
		_ = unix.Close(pipe[1])
		return
	}
	a.standby = standby{pid: pid, input: pipe[1]}
}
