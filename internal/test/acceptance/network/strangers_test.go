package network

import (
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
)

// All through a job, another account on its first host is refused by its second.
func TestAnotherUsersConnectionsStayOutOfTheTrace(t *testing.T) {
	t.Parallel()
	const port = "7777"
	const knock = `
import select, socket, time
while True:
    with socket.socket() as s:
        s.setblocking(False)  # a blocking connect that fails forgets its port
        s.connect_ex(("10.77.0.2", ` + port + `))
        select.select([], [s], [])
    print("refused")
    time.sleep(0.05)
`
	for name, asRoot := range map[string]bool{"root": true, "helper": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			mpitrace, helper := install(t)
			mpitest.Command(mpitest.NeedProgram(t, "setcap"), "cap_bpf,cap_perfmon=ep", helper).OK(t)
			s := newScene(t)
			s.bpf = asRoot
			stranger := s.Exec("h1", "setpriv", "--reuid=daemon", "--regid=daemon", "--clear-groups", mpitest.NeedProgram(t, "/usr/bin/python3"), "-uc", knock).Start(t)
			stranger.WaitFor(t, "refused")
			record := mpitrace.Arg("--bpf", "on", "--stall-after", "3s", "--kill-on-stall", "--")
			run := s.untraced("examples/stuck.c", "").Under(record.Args...).Run(t).WantStatus(t, killedOnStall)
			dump := mpitest.Mpitrace(t, "dump", run.Trace()).OK(t).WantOutput(t, "10.77.0.2:").Stdout
			if n := strings.Count(dump, ":"+port); n > 0 {
				t.Errorf("the trace has %d of the other user's connections", n)
			}
		})
	}
}
