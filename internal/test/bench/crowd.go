package main

import (
	"strconv"
	"strings"
	"time"

	"mpitrace/internal/test/mpitest"
	"mpitrace/trace"
)

// benchCrowd runs real ranks on a stand-in for MPI, since so many can't spin on one small machine.
// Their rings take 10 GiB.
func benchCrowd(b *bench) {
	const ranks, threshold = 1000, 15 * time.Second
	lib := mpitest.MPICH4
	standIn := lib.Compile(b, "testdata/programs/idle_mpi.c", "-shared", "-fPIC")
	crowd := mpitest.Command(lib.Compile(b, "testdata/programs/crowd.c", "-O2", standIn), strconv.Itoa(ranks))
	run := crowd.Traced(b, "--stall-after", threshold.String(), "--kill-on-stall").Within(5*time.Minute).Run(b).WantStatus(b, 124)
	delay := quietAtVerdict(b, run) - threshold
	run.Analyze(b).WantFirst(b, "rank-outside-mpi").WantCulprits(b, ranks-1)
	b.row(delay <= 3*time.Second, "verdict", "within 3 s of --stall-after", "%v, to the second", delay)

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
