package faults

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

// standbys returns the processes that wait to take over a job's two ranks.
func standbys(p *mpitest.Process) (pids []int) {
	beats, _ := trace.Pulses(p.Trace() + layout.Suffix)
	for _, beat := range beats {
		children, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/children", beat.AgentPID))
		for _, list := range children {
			text, _ := os.ReadFile(list)
			for child := range strings.FieldsSeq(string(text)) {
				var pid int
				argv, _ := os.ReadFile("/proc/" + child + "/cmdline")
				if _, err := fmt.Sscan(child, &pid); err == nil && strings.Count(string(argv), `"PID"`) == 2 {
					pids = append(pids, pid)
				}
			}
		}
	}
	return pids
}

func awaitStandby(t *testing.T, p *mpitest.Process) (pid int) {
	t.Helper()
	mpitest.Eventually(t, 30*time.Second, "a standby", func() bool {
		pids := standbys(p)
		pid = slices.Max(append(pids, 0))
		return len(pids) == 1
	})
	return pid
}

// replaceAgent kills the agent, and waits for the first pulse of its successor.
func replaceAgent(t *testing.T, p *mpitest.Process) {
	t.Helper()
	successor := awaitStandby(t, p)
	signalAgent(t, p, syscall.SIGKILL)
	mpitest.Eventually(t, 30*time.Second, "a new agent", func() bool {
		beats, _ := trace.Pulses(p.Trace() + layout.Suffix)
		return slices.ContainsFunc(beats, func(b trace.Heartbeat) bool { return b.AgentPID == successor })
	})
}

func TestNewAgentsTakeOverAndLoseNothing(t *testing.T) {
	t.Parallel()
	p := start(t, job(t).Traced(t), "run.trace")
	for range 2 {
		replaceAgent(t, p)
		p.Analyze(t).WantOutcome(t, "running")
	}
	stop(t, p.Dir)
	run := wantUnharmed(t, p.Wait(t)).WantOutput(t, "a new one took over")
	wantEveryRound(t, wantOnlyItsStatus(t, run.Analyze(t)), run.Stdout)
	opened, err := trace.Open(p.Trace())
	mpitest.Must(t, err)
	defer opened.Close()
	for rank := range opened.Jobs[0].Ranks {
		var calls uint64
		for _, total := range rank.Ledger.Totals {
			calls += total.Calls
		}
		if held := opened.Jobs[0].EventCount(rank.Rank); rank.Ledger.Inexact || uint64(held) != calls-rank.Ledger.Lost {
			t.Errorf("the history of rank %d holds %d calls, and its ledger is %+v", rank.Rank, held, rank.Ledger)
		}
	}
}

// Yama asks that a tracer descend from the process that the rank has named, and that this still lives.
func TestASuccessorDescendsFromTheNamedTracer(t *testing.T) {
	t.Parallel()
	yama := lib.Compile(t, "internal/test/acceptance/setup/testdata/yama.c", "-shared", "-fPIC")
	ranks := lib.Mpirun(t, 2, "sh", "-c", `LD_PRELOAD=$LD_PRELOAD:$0 YAMA_GRANT=grant exec "$1"`, yama, lib.Compile(t, rounds))
	p := start(t, ranks.Traced(t), "run.trace")
	for range 2 {
		successor := awaitStandby(t, p)
		replaceAgent(t, p)
		named, err := os.Readlink(filepath.Join(p.Dir, "grant"))
		mpitest.Must(t, err)
		if status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", successor)); !strings.Contains(string(status), "\nPPid:\t"+named+"\n") {
			t.Errorf("the ranks named %s, and the successor has\n%s", named, status)
		}
	}
	stop(t, p.Dir)
	p.Wait(t).WantStatus(t, 0)
	wantNothingLeft(t, p)
}

func TestAnAgentThatKeepsDyingIsGivenUp(t *testing.T) {
	t.Parallel()
	p := start(t, job(t).Traced(t), "run.trace")
	for range 4 {
		replaceAgent(t, p)
	}
	signalAgent(t, p, syscall.SIGKILL)
	mpitest.Eventually(t, 30*time.Second, "the agent to be missed", func() bool {
		return p.Analyze(t).WantOutcome(t, "running").Find("recording-stopped") != nil
	})
	if pids := standbys(p); pids != nil {
		t.Errorf("standbys: %v", pids)
	}
	stop(t, p.Dir)
	run := wantUnharmed(t, p.Wait(t))
	wantEveryRound(t, wantOnlyItsStatus(t, run.Analyze(t)), run.Stdout)
}

func TestAHungJobIsTakenOverAndEnded(t *testing.T) {
	t.Parallel()
	app := lib.Compile(t, "testdata/cases/send_past_eager.c")
	p := lib.Mpirun(t, 2, app).Traced(t, "--stall-after", "4s", "--kill-on-stall").Start(t)
	replaceAgent(t, p)
	p.Wait(t).WantStatus(t, 124).Analyze(t).WantFirst(t, "deadlock").WantCulprits(t, 0, 1)
	wantNothingLeft(t, p)
}

func TestMergeWhileTheJobRuns(t *testing.T) {
	t.Parallel()
	p := start(t, job(t).Traced(t), "run.trace")
	mpitest.Mpitrace(t, "merge", "-o", "run.trace", "run.trace.parts").In(p.Dir).OK(t).WantOutput(t, "still runs")
	p.Analyze(t).WantOutcome(t, "running")
	stop(t, p.Dir)
	run := wantUnharmed(t, p.Wait(t))
	wantEveryRound(t, wantOnlyItsStatus(t, run.Analyze(t)), run.Stdout)
}

func TestCallsThatNoAgentReadCountTheBytesTheyMoved(t *testing.T) {
	t.Parallel()
	p := start(t, lib.Mpirun(t, 2, lib.Compile(t, "testdata/programs/roomy_receives.c")).Traced(t), "run.trace")
	mpitest.Must(t, syscall.Kill(awaitStandby(t, p), syscall.SIGKILL))
	signalAgent(t, p, syscall.SIGKILL)
	stop(t, p.Dir)
	report := p.Wait(t).WantStatus(t, 0).Analyze(t)
	for _, name := range []string{"MPI_Send_init", "MPI_Irecv", "MPI_Send", "MPI_Recv"} {
		if got := report.Function(name); got.Bytes != 2*100*8 {
			t.Errorf("%s: %+v", name, got)
		}
	}
}
