package agent

import (
	"context"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"mpitrace/internal/record/parts"
	"mpitrace/internal/record/ring"
	"mpitrace/shim/fingerprint"
	"mpitrace/trace"
)

func awaitReports(t *testing.T, s *testSource, more int64) {
	t.Helper()
	wanted := s.reports.Load() + more
	eventually(t, "a source to go on", func() bool { return s.reports.Load() >= wanted })
}

func TestAHungDiskHoldsUpOnlyTheFlush(t *testing.T) {
	t.Parallel()
	other := &testSource{}
	j := startJob(t, time.Hour, other)
	j.store.disk.Lock()
	for range 5 {
		j.fillQuarter(t)
	}
	j.beginExit(t)
	awaitReports(t, other, 3)
	if j.answered.Load() {
		t.Error("the rank was let go before its state was written")
	}
	j.store.disk.Unlock()
	eventually(t, "the answer to the flush", j.answered.Load)

	job := openJob(t, j.dir)
	var events uint64
	cursor := job.Events(0)
	for batch := cursor.Next(); batch != nil; batch = cursor.Next() {
		events += uint64(len(batch.Events))
	}
	host := job.Hosts[0]
	if r := host.Ranks[0]; !host.Final || r.End == nil || r.Ledger.Totals[0].Calls != j.calls || events != j.calls {
		t.Errorf("of %d calls the history has %d, and the rank is %+v", j.calls, events, r)
	}
	j.end(t)
}

func TestABlockedSourceHoldsUpNothingAndIsTold(t *testing.T) {
	t.Parallel()
	blocked, other := &testSource{gate: make(chan struct{})}, &testSource{}
	defer close(blocked.gate)
	j := startJob(t, time.Hour, blocked, other)
	j.fillQuarter(t)
	eventually(t, "pulses", func() bool { return j.store.pulses.Load() > int64(blockedAfter/parts.UsualInterval)+1 })
	awaitReports(t, other, 1)
	j.beginExit(t)
	eventually(t, "the answer to the flush", j.answered.Load)
	j.end(t)
	host := openJob(t, j.dir).Hosts[0]
	if !host.Final || !strings.Contains(strings.Join(host.Problems, "\n"), "a test's source has not finished") {
		t.Errorf("final is %v, with the problems %q", host.Final, host.Problems)
	}
}

func TestAFrozenJobIsEndedThoughTheDiskThenHangs(t *testing.T) {
	t.Parallel()
	j := startJob(t, 100*time.Millisecond)
	eventually(t, "a pulse", func() bool { return j.store.pulses.Load() > 0 })
	must(t, parts.Freeze(j.dir, "job"))
	eventually(t, "the agent to see that", func() bool { return j.store.frozen.Load() > 0 })
	j.store.disk.Lock()
	state, err := j.process.Wait()
	must(t, err)
	if signal := state.Sys().(syscall.WaitStatus).Signal(); signal != syscall.SIGTERM {
		t.Errorf("the rank ended by %v", signal)
	}
	j.store.disk.Unlock()
	j.end(t)
	if job := openJob(t, j.dir); job.Frozen.IsZero() || !job.Hosts[0].Ranks[0].End.Later {
		t.Errorf("the trace shows the kill, and not the stall: %+v", job.Hosts[0].Ranks[0])
	}
}

func TestAFullBacklogDropsAndCountsHistory(t *testing.T) {
	s := newSlowStore(t.TempDir())
	q := &historyQueue{store: s}
	s.disk.Lock()
	chunk, before := make([]byte, maxBacklog/4), q.Stretch()
	for range 6 {
		q.Append(chunk, 10)
	}
	s.disk.Unlock()
	q.flush()
	q.Append(chunk, 10)
	q.flush()
	if lost := q.lostCalls.Load(); lost != 20 || q.Stretch() == before {
		t.Errorf("%d calls were lost, and the stretch went from %d to %d", lost, before, q.Stretch())
	}
	must(t, s.Close())
}

func TestObserveProcessesThatHaveNoShim(t *testing.T) {
	t.Parallel()
	sleeper, dead := startSleep(t), startSleep(t)
	must(t, dead.Kill())
	_, err := dead.Wait()
	must(t, err)
	targets := []Target{{5, fingerprint.Process{PID: sleeper.Pid, Program: "sleep"}}, {6, fingerprint.Process{PID: dead.Pid}}}
	host, err := Observe(t.Context(), Observation{Recording: newRecording(t, time.Second), Job: "job", JobSize: 8, Targets: targets, Pulses: 2})
	must(t, err)
	must(t, sleeper.Signal(syscall.Signal(0)))

	if !host.Final || host.JobSize != 8 || host.Network == nil || len(host.Ranks) != 2 {
		t.Fatalf("the host is %+v", host)
	}
	asleep := func(task trace.Task) bool { return task.TID == sleeper.Pid && task.Activity != "" }
	if r := host.Ranks[0]; r.Rank != 5 || r.End != nil || r.Program == "" || r.Process.CPUs == "" || !slices.ContainsFunc(r.Process.Tasks, asleep) {
		t.Errorf("the living rank is %+v", r)
	}
	if r := host.Ranks[1]; r.Rank != 6 || r.End == nil {
		t.Errorf("the dead rank is %+v", r)
	}
}

func TestObserveAHostWithNoRanksUntilCancelled(t *testing.T) {
	t.Parallel()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	host, err := Observe(ctx, Observation{Recording: newRecording(t, time.Second), Job: "job", Pulses: 1 << 30})
	must(t, err)
	if !host.Final || len(host.Ranks) != 0 || host.Machine.CPUs == 0 || host.Network == nil || host.Problems != nil {
		t.Errorf("the host is %+v", host)
	}
}

func TestTheLastEndGivesTheSourcesTheirWholeTime(t *testing.T) {
	slow := &testSource{gate: make(chan struct{})}
	a := newAgent(newRecording(t, time.Hour))
	defer close(a.done)
	defer close(slow.gate)
	last := &rank{}
	a.ranks, a.sources = []*rank{last}, []*runner{{source: slow, slow: true}}
	first := time.Now()
	a.ending.noted = true
	a.advanceEnding(first)

	second := first.Add(endSourcesTimeout / 2)
	last.gone, a.ending.noted = true, true
	a.advanceEnding(second)
	if want := second.Add(endSourcesTimeout); !a.ending.deadline.Equal(want) {
		t.Errorf("the sources have %v after the last end", a.ending.deadline.Sub(second))
	}
}

func TestARankThatGaveUpWaitingIsNotRecorded(t *testing.T) {
	t.Parallel()
	a, j := newAgent(newRecording(t, time.Hour)), &testJob{process: startSleep(t)}
	a.job, a.clock = "job", ring.NewClock(false)
	a.start(newSlowStore(a.recording.Parts))
	arrived := j.arrive(t, uint64(a.clock.Now()))
	must(t, j.connection.Close())
	a.admit(arrived)
	if len(a.ranks) != 0 || len(a.problems) != 1 {
		t.Errorf("%d ranks, and the problems %q", len(a.ranks), a.problems)
	}
	a.run(nil)
	must(t, a.close())
}
