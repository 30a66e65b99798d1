package launch

import (
	"bytes"
	"io"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"mpitrace/analyze/report"
)

func TestACommandNeedNotReadAndCannotFlood(t *testing.T) {
	large := &report.Report{Problems: []string{strings.Repeat("x", 1<<20)}}
	var messages bytes.Buffer
	if err := runAction(exec.Command("/bin/sh", "-c", "seq 1000; exit 3"), large, &messages); err == nil || err.Error() != "exit status 3" {
		t.Errorf("got %v", err)
	}
	if lines := strings.Count(messages.String(), "mpitrace: on-stall: "); lines != mostActionLines {
		t.Errorf("%d lines were passed on", lines)
	}
}

func TestACommandHasNoSignalBlocked(t *testing.T) {
	runtime.LockOSThread() // the thread ends with the test, and its mask with it
	var alarm unix.Sigset_t
	alarm.Val[0] = 1 << (unix.SIGALRM - 1)
	if err := unix.PthreadSigmask(unix.SIG_BLOCK, &alarm, nil); err != nil {
		t.Fatal(err)
	}
	if err := runAction(exec.Command("grep", "-q", `^SigBlk:\s*0*$`, "/proc/self/status"), new(report.Report), io.Discard); err != nil {
		t.Error(err)
	}
}

func TestASlowCommandHoldsTheKillOnlyForItsGrace(t *testing.T) {
	slow := &action{started: time.Now().Add(-actionGrace), done: make(chan struct{})}
	if slow.await(); slow.holdsKill() || !slow.running() {
		t.Error("an overdue command holds the kill")
	}
	if slow.started = time.Now(); !slow.holdsKill() {
		t.Error("a command has no time")
	}
}

func TestACommandIsNeitherRecordedNorARank(t *testing.T) {
	env := environment{"LD_PRELOAD=/opt/" + preloadName + ":libm.so.6", "MPITRACE_RECORDING=x", "MPITRACE_ON_STALL=x", "PMIX_RANK=0", "SLURM_JOB_ID=7"}
	if got := actionEnvironment(env, true); !slices.Equal(got, environment{"SLURM_JOB_ID=7", "LD_PRELOAD=libm.so.6"}) {
		t.Errorf("got %q", got)
	}
}
