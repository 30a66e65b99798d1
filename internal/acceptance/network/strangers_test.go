package network

import (
	"strings"
	"testing"

	"mpitrace/internal/mpitest"
)

// All through a job of root's, another account on its host is refused by a peer of the job.
func TestAnotherUsersConnectionsStayOutOfTheTrace(t *testing.T) {
	t.Parallel()
	const port = "7777"
	s := newScene(t)
	s.bpf = true
	const knock = `while :; do curl -s --noproxy '*' -m 1 http://10.77.0.2:` + port + `; echo "refused $?"; sleep 0.05; done`
	mpitest.NeedProgram(t, "curl")
	stranger := s.Exec("h1", "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups", "bash", "-c", knock).Start(t)
	stranger.WaitFor(t, "refused 7")
	run := s.job("examples/stuck.c", "").Run(t).WantStatus(t, killedOnStall)
	s.report(run)
	if dump := mpitest.Mpitrace(t, "dump", run.Trace()).OK(t).WantOutput(t, "10.77.0.2:").Stdout; strings.Contains(dump, ":"+port) {
		t.Errorf("the trace has the other user's connections:\n%s", dump)
	}
}
