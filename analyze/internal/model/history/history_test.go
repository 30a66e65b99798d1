package history_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"mpitrace/analyze/internal/model/history"
	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/internal/test/randomjob"
	"mpitrace/internal/test/tracetest"
	"mpitrace/trace"
)

// walk returns the steps of each rank.
func walk(t *testing.T, job *trace.Job) [][]history.Step {
	t.Helper()
	steps := make([][]history.Step, job.Size)
	err := history.Walk(job, history.Align(job), func(s *history.Step) error {
		kept := *s
		kept.Received, kept.Charges = slices.Clone(s.Received), slices.Clone(s.Charges)
		steps[s.Rank] = append(steps[s.Rank], kept)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return steps
}

func TestMessagesAreMatchedAsByTheReference(t *testing.T) {
	for _, seed := range randomjob.Seeds(16) {
		run := randomjob.New(seed, 150, true).Run()
		steps := walk(t, run.Story().OnHosts(1+int(seed%2)).Finalize().Build(t))
		for _, s := range slices.Concat(run.Ranks...) {
			var want []history.Message
			for _, receive := range append([]*randomjob.Step{s}, s.Awaits...) {
				if send := run.Partner[receive]; receive.Receives() && s.Func != "MPI_Irecv" {
					want = append(want, history.Message{
						From: int32(send.Rank), Index: uint64(send.Index), Bytes: send.Bytes, Sent: steps[send.Rank][send.Index].Enter,
					})
				}
			}
			got := steps[s.Rank][s.Index].Received
			for i, m := range got {
				if m.Send == nil || m.Receive == nil || m.Send.Bytes != m.Bytes {
					t.Fatalf("seed %d: %v received %+v, sent by %+v", seed, s, m, m.Send)
				}
				got[i].Send, got[i].Receive = nil, nil
			}
			if !slices.Equal(got, want) {
				t.Fatalf("seed %d: %v received %v, want %v", seed, s, got, want)
			}
		}
	}
}

// partners returns the calls that must begin before a receive or a collective can return.
func partners(run *randomjob.Run, s *randomjob.Step) (all []*randomjob.Step) {
	if s.Func == "MPI_Recv" {
		return []*randomjob.Step{run.Partner[s]}
	}
	if s.Collective() {
		place := slices.Index(run.Collectives(s.Rank, s.Comm), s)
		for _, member := range run.Comms[s.Comm] {
			all = append(all, run.Collectives(member, s.Comm)[place])
		}
	}
	return all
}

func TestACallWaitsUntilItsLastPartnerBegins(t *testing.T) {
	for _, seed := range randomjob.Seeds(12) {
		run := randomjob.New(seed, 150, true).Run()
		job := run.Story().Finalize().Build(t)
		steps, result := walk(t, job), history.Run(job, nil)
		for _, s := range slices.Concat(run.Ranks...) {
			got, all := steps[s.Rank][s.Index], partners(run, s)
			var want time.Duration
			for _, partner := range all {
				want = max(want, steps[partner.Rank][partner.Index].Enter-got.Enter)
			}
			if all != nil && got.Waiting != want {
				t.Fatalf("seed %d: %v waited %v, want %v", seed, s, got.Waiting, want)
			}
		}
		var walked, summed int64
		for _, s := range slices.Concat(steps...) {
			walked += int64(s.Waiting)
		}
		charged := result.Unblamed
		for _, r := range result.Ranks {
			summed += r.Waiting
			for _, caused := range r.Caused {
				charged += caused
			}
		}
		if summed != walked || charged != walked || len(result.Cycles)+len(result.Mismatches)+len(result.Faults) > 0 {
			t.Errorf("seed %d: calls waited %d ns, ranks %d, and %d are charged; cycles %v, mismatches %v, faults %v",
				seed, walked, summed, charged, result.Cycles, result.Mismatches, result.Faults)
		}
	}
}

func TestTheFirstMismatchIsFoundWhereverItIs(t *testing.T) {
	for seed := range uint64(8) {
		random := rand.New(rand.NewPCG(seed, 1))
		story, first, culprit := tracetest.New(4), random.IntN(100), random.IntN(4)
		for r := range story.All {
			for place := range 100 {
				// Only the root waits, so that the others run far ahead.
				call := r.Compute(time.Duration(random.IntN(1000*(4-r.ID)))).Reduce(0, 8).At(fmt.Sprint("app.c:", 1+place%3))
				if place == first && r.ID == culprit || place > first && random.IntN(20) == 0 {
					call.Bytes = 16
				}
			}
		}
		got := history.Run(story.Finalize().Build(t), nil).Mismatches[trace.World]
		if got == nil || got.Place != uint64(first) || got.Aspect != ledger.Size || !slices.Equal(got.Sides[1].Ranks, []int32{int32(culprit)}) {
			t.Errorf("seed %d: %+v, want the size of rank %d at place %d", seed, got, culprit, first)
		}
	}
}
