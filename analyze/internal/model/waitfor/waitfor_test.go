package waitfor_test

import (
	"slices"
	"testing"
	"time"

	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/analyze/internal/model/waitfor"
	"mpitrace/internal/test/randomjob"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

func graphOf(job *trace.Job, settle time.Duration, unknown ...int32) *waitfor.Graph {
	in := waitfor.Input{Job: &ledger.Job{Ranks: slices.Collect(job.Ranks), Comm: job.Comm}, Settle: settle, Quiet: true}
	for r := range job.Ranks {
		in.Processes = append(in.Processes, waitfor.Process{Rank: r, Host: job.Host(r.Rank), Now: job.Host(r.Rank).At})
	}
	for _, rank := range unknown {
		in.Job.Ranks[rank] = nil
	}
	in.Messages, in.Orders = ledger.MatchMessages(in.Job), ledger.MatchCollectives(in.Job)
	return waitfor.Build(in)
}

func everyRank(int32) bool { return true }

// A rank is never called stuck that could go on. It is found stuck where the state leaves no doubt.
func TestDeadlocksAreThoseOfTheReference(t *testing.T) {
	deadlocks := 0
	for _, seed := range randomjob.Seeds(80) {
		wildcards := seed%3 == 0
		run := randomjob.New(seed, 40, wildcards).Break().Run()
		g, want := graphOf(run.Story().Build(t), time.Second), run.Deadlocked()
		exact := !wildcards && !slices.ContainsFunc(g.Waits, func(w waitfor.Wait) bool {
			return slices.ContainsFunc(w.Needs, func(n waitfor.Need) bool { return n.Transfer != nil && n.Transfer.Guessed })
		})
		for rank := range run.Ranks {
			if got := g.Stuck(&g.Of(int32(rank))[0]); got != want[rank] && (got || exact) {
				t.Errorf("seed %d: %v: stuck is %t, and it needs %v", seed, run.Open(rank), got, run.Needs(rank))
			}
		}
		knots := g.Knots(everyRank)
		if exact && (len(knots) > 0) != slices.Contains(want, true) {
			t.Errorf("seed %d: %d knots, where the deadlocked ranks are %v", seed, len(knots), want)
		}
		for _, knot := range knots {
			deadlocks++
			cycle := g.Cycle(knot, knot.Waits[0])
			for i, w := range cycle {
				if next := cycle[(i+1)%len(cycle)].Rank; exact && !slices.Contains(slices.Concat(run.Needs(int(w.Rank))...), int(next)) {
					t.Errorf("seed %d: %v does not wait for rank %d", seed, run.Open(int(w.Rank)), next)
				}
			}
		}
	}
	if deadlocks < 10 {
		t.Errorf("only %d of the programs deadlock", deadlocks)
	}
}

// Rank 0 waits for a send that rank 1 has received, and for rank 2, which computes. Rank 1 waits for
// rank 0. By the counts alone, that send would seem to be among the two that are not received.
func TestASendWhosePlaceIsAGuessClosesNoCycle(t *testing.T) {
	story := tracetest.New(3)
	sender := story.Rank(0)
	received := sender.Message("MPI_Issend", 1, 0, 8)
	sender.Send(1, 0, 8)
	sender.Message("MPI_Issend", 1, 0, 8)
	sender.Wait(received, sender.Irecv(2, 0, 8)).Hang()
	story.Rank(1).Recv(0, 0, 8)
	story.Rank(1).Recv(0, 1, 8).Hang()
	if knots := graphOf(story.Build(t), time.Second).Knots(everyRank); len(knots) > 0 {
		t.Errorf("%d threads are said to be deadlocked", len(knots[0].Waits))
	}
}

func TestAWaitForAllIsStuckOnOneAndAWaitForAnyIsNot(t *testing.T) {
	for wait, want := range map[string]int{"MPI_Waitall": 1, "MPI_Waitany": 0} {
		story := tracetest.New(3)
		r := story.Rank(0)
		r.OnRequests(wait, r.Irecv(1, 0, 8), r.Irecv(2, 0, 8)).Hang()
		story.Rank(1).Recv(0, 0, 8).Hang()
		if knots := graphOf(story.Build(t), time.Second).Knots(everyRank); len(knots) != want {
			t.Errorf("%s: %d knots, want %d", wait, len(knots), want)
		}
	}
}

func TestACycleIsNoDeadlockWhileItIsBriefOrPartlyUnknown(t *testing.T) {
	story := tracetest.New(3)
	for r := range story.All {
		r.Recv((r.ID+1)%3, 0, 8).Hang()
	}
	job := story.Build(t)
	for name, c := range map[string]struct {
		graph *waitfor.Graph
		knots int
	}{
		"long and known": {graphOf(job, time.Second), 1},
		"brief":          {graphOf(job, time.Hour), 0},
		"partly unknown": {graphOf(job, time.Second, 2), 0},
	} {
		if knots := c.graph.Knots(everyRank); len(knots) != c.knots {
			t.Errorf("%s: %d knots, want %d", name, len(knots), c.knots)
		}
	}
}
