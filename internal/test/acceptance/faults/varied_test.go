package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
)

func agentOf(t *testing.T, p *mpitest.Process) int {
	t.Helper()
	for _, pid := range p.PIDs() {
		if argv, _ := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", pid)); strings.Contains(string(argv), "mpitrace\x00agent\x00") {
			return pid
		}
	}
	t.Fatal("the job has no agent")
	return 0
}

// holdBack stops an agent again and again, since each word from a rank continues it.
func holdBack(pid int) (release func()) {
	done, ended := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(ended)
		for {
			_ = syscall.Kill(pid, syscall.SIGSTOP) // it may have ended
			select {
			case <-done:
				_ = syscall.Kill(pid, syscall.SIGCONT)
				return
			case <-time.After(time.Millisecond):
			}
		}
	}()
	return sync.OnceFunc(func() { close(done); <-ended })
}

// varied runs calls that never repeat beside an agent that is hardly let run, so that the rings overflow.
func varied(t *testing.T, mode string, steps int, hang bool) *mpitest.Report {
	t.Helper()
	cmd := lib.Mpirun(t, 2, lib.Compile(t, "testdata/programs/varied.c")).Arg(mode, fmt.Sprint(steps))
	if hang {
		cmd = cmd.Arg("hang")
	}
	p := cmd.Traced(t, "--stall-after", "1s").Within(3 * time.Minute).Start(t)
	p.WaitFor(t, "ready")
	release := holdBack(agentOf(t, p))
	defer release()
	mpitest.Must(t, os.WriteFile(filepath.Join(p.Dir, "go"), nil, 0o644))
	p.WaitFor(t, "rank 0 is through")
	p.WaitFor(t, "rank 1 is through")
	release()
	if !hang {
		mpitest.Eventually(t, time.Minute, "the agent to catch up", func() bool { return p.Analyze(t).Function("MPI_Comm_dup").Calls == 2 })
		stop(t, p.Dir)
		return p.Wait(t).WantStatus(t, 0).Analyze(t)
	}
	var report *mpitest.Report
	mpitest.Eventually(t, time.Minute, "a deadlock", func() bool {
		report = p.Analyze(t)
		return report.Find("deadlock") != nil
	})
	return report
}

func TestStateStaysExactThroughVariedCalls(t *testing.T) {
	const steps = 100_000
	for _, c := range []struct {
		mode, function string
		calls          uint64
	}{
		{"tags", "MPI_Sendrecv", 2 * steps},
		{"sizes", "MPI_Isend", 2 * steps},
		{"sums", "MPI_Bcast", 2*steps + 2*steps/100},
	} {
		t.Run(c.mode, func(t *testing.T) {
			report := varied(t, c.mode, steps, true)
			report.WantFirst(t, "deadlock").WantCulprits(t, 0, 1).WantText(t, "each receives, and none sends")
			if got := report.Function(c.function).Calls; got != c.calls || strings.Contains(report.JSON, "uncounted") {
				t.Errorf("%d calls of %d, %d lost:\n%s", got, c.calls, report.Lost, report.JSON)
			}
		})
	}
	t.Run("threads", func(t *testing.T) { varied(t, "threads", 15_000, true).WantFirst(t, "deadlock") })
	t.Run("healthy", func(t *testing.T) {
		report := varied(t, "sizes", steps, false).WantNone(t, "unmatched-message")
		var want uint64
		for step := range uint64(steps) {
			want += 2 * (step % 509)
		}
		if got := report.Function("MPI_Isend").Bytes; got != want {
			t.Errorf("%d bytes sent, want %d", got, want)
		}
	})
}

func TestMoreLeaksThanCanBeFollowed(t *testing.T) {
	varied(t, "leaks", 140_000, false).Want(t, "unmatched-message").WantText(t, "229,374 requests", "never completed", "50,626 more")
	varied(t, "leaks", 140_000, true).WantFirst(t, "deadlock")
}

func TestCancelledAndFreedSendIsNotCalledUnreceived(t *testing.T) {
	varied(t, "abandons", 2, false).WantNone(t, "unmatched-message")
}
