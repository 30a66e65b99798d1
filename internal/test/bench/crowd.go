package main

import (
	"strconv"
	"strings"
	"time"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

// benchCrowd runs real ranks on a stand-in for MPI, since so many can't spin on one small machine.
func benchCrowd(b *bench) {
	const ranks, threshold, patience = 1000, 4 * time.Second, 5 * time.Minute
	lib := mpitest.MPICH4
	standIn := lib.Compile(b, "testdata/programs/idle_mpi.c", "-shared", "-fPIC")
	crowd := mpitest.Command(lib.Compile(b, "testdata/programs/crowd.c", "-O2", standIn), strconv.Itoa(ranks))
	job := crowd.Traced(b, "--stall-after", threshold.String(), "--kill-on-stall").Within(patience).Start(b)
	await := func(text string) time.Time {
		mpitest.Eventually(b, patience, text, func() bool { return strings.Contains(job.Output(), text) })
		return time.Now()
	}
	quiet := await("quiet\n")
	delay := await("mpitrace: no progress for").Sub(quiet) - threshold
	run := job.Wait(b).WantStatus(b, 124)
	run.Analyze(b).WantFirst(b, "rank-outside-mpi").WantCulprits(b, ranks-1)
	b.row(delay <= 3*time.Second, "verdict", "within 3 s of --stall-after", "%v", delay.Round(10*time.Millisecond))

	saved, err := trace.Open(run.Trace())
	mpitest.Must(b, err)
	defer saved.Close()
	whole := 0
	for rank := range int32(ranks) {
		if r := saved.Jobs[0].Rank(rank); r != nil && len(r.Process.Tasks) == 1 && r.Process.Tasks[0].NoStack == "" {
			whole++
		}
	}
	b.row(whole == ranks && !strings.Contains(run.Stderr, "no time for the stacks"), "whole stacks", "of every rank, in time", "%d", whole)
}
