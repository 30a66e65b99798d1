package trace

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

func TestProcessesTellOfAHostThatIsThisMachine(t *testing.T) {
	zombie := exec.Command("true")
	if err := zombie.Start(); err != nil {
		t.Fatal(err)
	}
	defer func() { _ = zombie.Wait() }()
	if err := unix.Waitid(unix.P_PID, zombie.Process.Pid, new(unix.Siginfo), unix.WEXITED|unix.WNOWAIT, nil); err != nil {
		t.Fatal(err)
	}
	const gone = 1 << 30
	for name, c := range map[string]struct {
		agent, rank int
		uptime      time.Duration
		want        Liveness
	}{
		"alive":          {os.Getpid(), gone, Uptime(), Recording},
		"zombie":         {zombie.Process.Pid, gone, Uptime(), Ended},
		"only the ranks": {gone, os.Getpid(), Uptime(), Unrecorded},
		"numbers reused": {os.Getpid(), os.Getpid(), 1, Ended},
	} {
		pulse := Pulse{Boot: pidNamespace(), AgentPID: c.agent, RankPIDs: []int{c.rank}, Uptime: c.uptime}
		if got, waited := awaitLiveness([]Heartbeat{{Pulse: pulse}}); got[0] != c.want || waited {
			t.Errorf("%s: got %v, and waited is %v", name, got, waited)
		}
	}
}
