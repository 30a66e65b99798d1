package main

import (
	"path/filepath"
	"time"

	"github.com/prometheus/procfs"

	"mpitrace/internal/test/mpitest"
)

const mebibyte = 1 << 20

func isAgent(args []string) bool { return len(args) > 1 && args[1] == "agent" }

func isCallcost(args []string) bool { return len(args) > 0 && filepath.Base(args[0]) == "callcost" }

// statOf returns the state of the job's first process with such arguments.
func statOf(b *bench, job *mpitest.Process, matches func(args []string) bool) procfs.ProcStat {
	for _, pid := range job.PIDs() {
		process, err := procfs.NewProc(pid)
		mpitest.Must(b, err)
		if args, _ := process.CmdLine(); matches(args) {
			stat, err := process.Stat()
			mpitest.Must(b, err)
			return stat
		}
	}
	b.Fatalf("a process of the job is missing:\n%s", job.Output())
	return procfs.ProcStat{}
}

func residentMiB(b *bench, job *mpitest.Process, matches func([]string) bool) float64 {
	return float64(statOf(b, job, matches).ResidentMemory()) / mebibyte
}

// The memory that a rank shares with its agent counts for both.
func benchMemory(b *bench) {
	const seconds = 20
	// Few, long batches keep the program's own memory flat.
	endless := callcost(b, "pingpong", 1000)
	endless.Args[len(endless.Args)-1] = "10000000"

	untraced := endless.Start(b)
	time.Sleep(3 * time.Second)
	own := residentMiB(b, untraced, isCallcost)
	b.cleanUp()

	job := endless.Traced(b).Start(b)
	var rank, agent [2]float64 // the peaks of each half of the run
	for second := range seconds {
		time.Sleep(time.Second)
		half := 2 * second / seconds
		rank[half] = max(rank[half], residentMiB(b, job, isCallcost)-own)
		agent[half] = max(agent[half], residentMiB(b, job, isAgent))
	}
	flatWithin := func(peaks [2]float64, limit float64) bool {
		return max(peaks[0], peaks[1]) <= limit && peaks[1] <= 1.1*peaks[0]
	}
	const figure = "%.1f MiB at most in the first %d s, %.1f in the next"
	b.row(flatWithin(rank, 16), "rank", "at most 16 MiB, flat", figure, rank[0], seconds/2, rank[1])
	b.row(flatWithin(agent, 64), "agent", "at most 64 MiB, flat", figure, agent[0], seconds/2, agent[1])
}

func benchIdle(b *bench) {
	const settling, span = 4 * time.Second, 10 * time.Second
	lib := mpitest.OpenMPI4
	deadlock := lib.Mpirun(b, 2, lib.Compile(b, "testdata/cases/send_past_eager.c"))
	for _, state := range []struct{ name, stallAfter string }{{"quiet", "60s"}, {"hung", "2s"}} {
		job := deadlock.Traced(b, "--stall-after", state.stallAfter).Start(b)
		time.Sleep(settling)
		before := statOf(b, job, isAgent).CPUTime()
		time.Sleep(span)
		percent := 100 * (statOf(b, job, isAgent).CPUTime() - before) / span.Seconds()
		b.row(percent < 1, state.name, "under 1% of a core", "%.2f%% over %v", percent, span)
		b.cleanUp()
	}
}
