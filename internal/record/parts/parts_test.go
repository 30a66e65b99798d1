package parts

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
	"mpitrace/trace/layout"
)

func TestMergingIsTheSameWhateverTheMix(t *testing.T) {
	root := t.TempDir()
	in := func(name string) string { return filepath.Join(root, name) }
	merge := func(output string, inputs ...string) []byte {
		t.Helper()
		if warnings, err := Seal(in(output), inputs...); err != nil || len(warnings) > 0 {
			t.Fatal(warnings, err)
		}
		data, err := os.ReadFile(in(output))
		mpitest.Must(t, err)
		return data
	}
	first := newAgent(t, in("a.parts"), 0, Options{Job: "j", Host: "h1"}).tick(1).snapshot()
	merge("early", in("a.parts"))
	first.tick(2).snapshot()
	second := newAgent(t, in("b b.parts"), 1, Options{Job: "j", Host: "h2"}).tick(2).snapshot()
	second.WriteNetwork(&trace.NetworkLog{To: 5})
	mpitest.Must(t, WriteRun(in("a.parts"), &trace.Run{Program: "srun"}))
	mpitest.Must(t, os.CopyFS(in("copy of h2"), os.DirFS(second.folder.path)))

	want := merge("whole", in("a.parts"), in("b b.parts"))
	for _, inputs := range [][]string{
		{in("whole")}, {in("copy of h2"), in("a.parts") + "/", in("early")}, {in("whole"), in("a"), in("whole"), second.folder.path},
	} {
		if !bytes.Equal(merge("whole", inputs...), want) {
			t.Errorf("merging %q gives another trace", inputs)
		}
	}
	job := openJob(t, in("whole"))
	if len(job.Hosts) != 2 || job.EventCount(0) != 3*callsPerTick || job.EventCount(1) != 2*callsPerTick || job.Running || job.Run.Program != "srun" {
		t.Errorf("the job is %+v", job)
	}
}

func TestWhatCannotBeOpenedIsNamed(t *testing.T) {
	dir := t.TempDir()
	mpitest.Must(t, os.WriteFile(filepath.Join(dir, layout.RunFile), []byte("#!/bin/sh\n"), fileMode))
	if _, err := trace.Open(dir); err == nil || !strings.Contains(err.Error(), "is a folder") {
		t.Errorf("opening a folder gave %v", err)
	}
	missing := filepath.Join(dir, "run.trace")
	if _, err := trace.Open(missing); !errors.Is(err, fs.ErrNotExist) || strings.Contains(err.Error(), layout.Suffix) {
		t.Errorf("opening a missing file gave %v", err)
	}
	if _, err := Seal(missing, filepath.Join(dir, layout.RunFile)); err == nil || !strings.Contains(err.Error(), "not a trace") {
		t.Errorf("sealing a script gave %v", err)
	}
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("the failed seal left %v", entries)
	}
}

func TestRemoveLeavesWhatIsNotOurs(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "run.trace.parts")
	newAgent(t, dir, 0, Options{}).tick(1).snapshot()
	notes := filepath.Join(dir, "notes")
	mpitest.Must(t, os.WriteFile(notes, nil, fileMode))
	if entries, _ := os.ReadDir(dir); Remove(dir) == nil || len(entries) != 2 {
		t.Error("the folder was removed with a user's file in it")
	}
	mpitest.Must(t, os.Remove(notes))
	mpitest.Must(t, Remove(dir))
}

func TestFrozenJobShowsTheStallAndOnlyTheLaterEnd(t *testing.T) {
	dir := t.TempDir()
	a := newAgent(t, dir, 0, Options{Job: "stalled", Host: "h1"}).tick(2)
	a.rank.Threads = []trace.Thread{{Open: a.send.Signature}}
	a.snapshot()
	other := newAgent(t, dir, 0, Options{Job: "zealous", Host: "h1"}).tick(1).snapshot()
	mpitest.Must(t, Freeze(dir, "stalled"))
	a.rank.Threads, a.rank.End, a.final = nil, &trace.End{Kind: trace.Signaled, Signal: "SIGTERM"}, true
	a.tick(1).snapshot()
	other.tick(1).snapshot()
	mpitest.Must(t, Freeze(dir, "stalled"))
	sealed := filepath.Join(t.TempDir(), "run.trace")
	_, err := Seal(sealed, dir)
	mpitest.Must(t, err)

	for _, path := range []string{dir, sealed} {
		jobs := mustOpen(t, path).Jobs
		job, r := jobs[0], jobs[0].Rank(0)
		if len(r.Threads) != 1 || !r.End.Later || r.End.Signal != "SIGTERM" || job.EventCount(0) != 2*callsPerTick {
			t.Errorf("rank 0 has %d events, and is %+v", job.EventCount(0), r)
		}
		if job.Frozen.UnixNano() != 1e18+2*int64(tickLength) || job.Running || !jobs[1].Frozen.IsZero() {
			t.Errorf("the jobs were frozen at %v and %v", job.Frozen, jobs[1].Frozen)
		}
	}
}

func TestRestartedAgentSupersedesTheRank(t *testing.T) {
	dir := t.TempDir()
	killed := newAgent(t, dir, 0, Options{Host: "h1", Part: 2}).tick(2).snapshot()
	killed.WriteNetwork(&trace.NetworkLog{})
	next := newAgent(t, dir, 0, Options{Host: "h1", Part: 1})
	next.now, next.rank.Finalized = 10*tickLength, true
	next.tick(1).snapshot()

	job := openJob(t, dir)
	spans, whole := job.Spans(0)
	logs := 0
	for range job.Hosts[0].NetworkLogs() {
		logs++
	}
	if len(job.Hosts) != 1 || !job.Rank(0).Finalized || len(spans) != 2 || spans[0].To > spans[1].From || whole || logs != 1 {
		t.Errorf("%d hosts, %d logs, spans %v, and rank 0 is %+v", len(job.Hosts), logs, spans, job.Rank(0))
	}
}

func TestJobRunsUntilItsLastAgentEnds(t *testing.T) {
	dir := t.TempDir()
	first := newAgent(t, dir, 0, Options{Host: "h1"}).tick(1).snapshot()
	second := newAgent(t, dir, 1, Options{Host: "h2"}).tick(1).snapshot()
	second.final = true
	second.tick(1).snapshot()
	opened, err := trace.OpenState(dir)
	mpitest.Must(t, err)
	if job := opened.Jobs[0]; !job.Running || job.Hosts[0].Liveness != trace.Recording || job.EventCount(0) != 0 || job.Rank(0).Ledger.Totals[0].Calls != callsPerTick {
		t.Errorf("the job is %+v", job)
	}
	if beats, err := trace.Pulses(dir); err != nil || len(beats) != 2 || beats[0].Host != "h1" || !beats[0].Running() || beats[1].Running() {
		t.Errorf("the pulses are %+v, %v", beats, err)
	}
	first.final = true
	if first.tick(1).snapshot(); openJob(t, dir).Running {
		t.Error("the job still runs")
	}
}
