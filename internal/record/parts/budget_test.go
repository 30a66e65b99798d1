package parts

import (
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

func wantProblem(t *testing.T, job *trace.Job, text string) {
	t.Helper()
	if problems := strings.Join(job.Hosts[0].Problems, "; "); !strings.Contains(problems, text) || (text == "") != (problems == "") {
		t.Errorf("the problems are %q, want %q", problems, text)
	}
}

func TestReserveStaysFreeAndHistoryIsGivenBack(t *testing.T) {
	const reserve = 1 << 20
	disk := smallDisk(t)
	dir := filepath.Join(disk, "run.trace.parts")
	a := newAgent(t, dir, 0, Options{KeepFree: reserve})
	for range 40 {
		// The state may take a few blocks.
		if a.tick(10).snapshot(); SpaceIn(disk).Bytes < reserve-16<<10 {
			t.Fatalf("%d bytes are free", SpaceIn(disk).Bytes)
		}
	}
	opened := mustOpen(t, dir)
	if job := opened.Jobs[0]; historySize(t, dir) < reserve/2 || !holds(job, tickLength/2) || !holds(job, a.now-tickLength/2) {
		t.Errorf("%d bytes of history lack the start or the end", historySize(t, dir))
	}
	mpitest.Must(t, opened.Close()) // an open file keeps its room

	results, err := os.Create(filepath.Join(disk, "results"))
	mpitest.Must(t, err)
	defer results.Close()
	for range 4 {
		_, err := results.Write(make([]byte, 500<<10))
		mpitest.Must(t, err)
		a.tick(1).snapshot()
	}
	job := openJob(t, dir)
	if historySize(t, dir) > 0 || job.Rank(0).Ledger.Totals[0].Calls != 404*callsPerTick {
		t.Errorf("%d bytes of history, and totals %+v", historySize(t, dir), job.Rank(0).Ledger.Totals)
	}
	wantProblem(t, job, "--keep-free")

	mpitest.Must(t, results.Truncate(0))
	if a.snapshot().tick(1).snapshot(); !holds(openJob(t, dir), a.now-tickLength/2) {
		t.Error("with room again, there is no history")
	}
}

// The kernel's answers are made up here: a real quota needs a kernel and a disk that are set up for it.
func TestTheTightestQuotaCounts(t *testing.T) {
	disk := Space{Bytes: 1 << 30, Files: 1 << 20}
	for q, want := range map[quota]Space{
		{bytes: 5 << 30, files: 9}:                          disk,
		{hardBlocks: 1 << 30}:                               disk,
		{hardBlocks: 100, softBlocks: 50, bytes: 10 << 10}:  {40 << 10, disk.Files},
		{softBlocks: 50, bytes: 60 << 10}:                   {0, disk.Files},
		{hardBlocks: 100, hardFiles: 5000, files: 5000 - 7}: {100 << 10, 7},
	} {
		if got := disk.within(q); got != want {
			t.Errorf("%+v leaves %+v, want %+v", q, got, want)
		}
	}
	if (Space{Bytes: 1 << 40, Files: 7}).Beyond(1<<30) >= 0 {
		t.Error("the last files are not left to the job")
	}
}

func TestQuotaThatWasHitTakesHistoryBackForGood(t *testing.T) {
	dir := t.TempDir()
	a := newAgent(t, dir, 0, Options{KeepFree: 256 << 10, MaxSize: 1 << 20}).tick(150).snapshot()
	before := historySize(t, dir)
	a.noteFailure(syscall.EDQUOT)
	if a.tick(100).snapshot(); historySize(t, dir) > before-256<<10 || historySize(t, dir) == 0 {
		t.Errorf("history went from %d to %d bytes", before, historySize(t, dir))
	}
}

func TestHostsShareTheBoundOfTheJob(t *testing.T) {
	const hosts, bound = 1000, 100 << 20
	dir := t.TempDir()
	a := newAgent(t, dir, 0, Options{MaxSize: 512 << 20, MaxTotalSize: bound, NoSync: true})
	mpitest.Must(t, a.WritePulse(&trace.Pulse{Ranks: 4, JobSize: 4 * hosts}))
	if a.tick(100); historySize(t, dir) > bound/hosts || historySize(t, dir) < bound/hosts/2 {
		t.Errorf("one host has %d bytes", historySize(t, dir))
	}
}

func TestJobsOfAScriptShareTheBound(t *testing.T) {
	const bound = 300 << 10
	dir := t.TempDir()
	for i, ticks := range []int{2, 60, 60, 60} {
		a := newAgent(t, dir, 0, Options{Job: fmt.Sprint("job", i), MaxTotalSize: bound, NoSync: true})
		a.final = true
		mpitest.Must(t, a.tick(ticks).snapshot().Close())
	}
	if Trim(dir, bound, 0); historySize(t, dir) > bound || historySize(t, dir) < bound*3/4 {
		t.Errorf("%d bytes are left", historySize(t, dir))
	}
	for _, job := range mustOpen(t, dir).Jobs {
		if !holds(job, tickLength/2) || !holds(job, job.Hosts[0].At-tickLength/2) {
			t.Errorf("%s lacks its start or its end", job.ID)
		}
		expectCheckpoints(t, job)
	}
}

func TestTheStateCanGrowOnAFullDisk(t *testing.T) {
	disk := smallDisk(t)
	store := Create(filepath.Join(disk, "run.trace.parts"), Options{KeepFree: 1 << 20})
	write := func(bytes int) {
		noise := make([]byte, bytes/2)
		_, _ = rand.NewChaCha8([32]byte{}).Read(noise)
		mpitest.Must(t, store.WriteState(&trace.Host{Problems: []string{hex.EncodeToString(noise)}}))
	}
	write(60 << 10)
	for range 3 {
		_ = os.WriteFile(filepath.Join(disk, "ballast"), make([]byte, 16<<20), 0o600) // as much as fits
		write(60 << 10)
	}
	write(75 << 10)
	mpitest.Must(t, store.Close())
}
