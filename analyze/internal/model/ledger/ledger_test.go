package ledger_test

import (
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"mpitrace/analyze/internal/model/ledger"
	"mpitrace/internal/test/randomjob"
	"mpitrace/internal/test/tracetest"
	"mpitrace/shim/calls"
	"mpitrace/trace"
)

func stateOf(job *trace.Job) *ledger.Job {
	return &ledger.Job{Ranks: slices.Collect(job.Ranks), Comm: job.Comm}
}

func TestMatchesAreThoseOfTheReference(t *testing.T) {
	// The later seeds have sends that end out of order, and wildcards with a choice.
	for _, seed := range append(randomjob.Seeds(60), 96, 253, 267, 333, 345, 771, 822) {
		wildcards := seed%3 == 0
		run := randomjob.New(seed, 40, wildcards).Break().Run()
		job := run.Story().Build(t)
		messages := ledger.MatchMessages(stateOf(job))
		for rank := range run.Ranks {
			pending, transfers := run.Pending(rank), messages.Transfers(int32(rank))
			if len(transfers) != len(pending) {
				t.Fatalf("seed %d: rank %d has %d transfers, want %d", seed, rank, len(transfers), len(pending))
			}
			for i, s := range pending {
				got, matched := transfers[i], run.Partner[s] != nil
				switch {
				case got.Match == ledger.Unknown:
					t.Errorf("seed %d: %v: unknown, though all counts are exact", seed, s)
				case matched && got.Match == ledger.Unmatched && !got.Guessed:
					t.Errorf("seed %d: %v: said to have no partner, but has %v", seed, s, run.Partner[s])
				case !matched && got.Match != ledger.Unmatched && !wildcards:
					t.Errorf("seed %d: %v: said to have a partner", seed, s)
				}
			}
		}
		if got, want := unreceived(job, messages), unreceivedIn(run); !wildcards && !maps.Equal(got, want) {
			t.Errorf("seed %d: messages without a receive: %v, want %v", seed, got, want)
		}
		checkAbsent(t, seed, run, ledger.MatchCollectives(stateOf(job)))
	}
}

type channel struct {
	world         bool
	from, to, tag int
}

func unreceived(job *trace.Job, messages *ledger.Messages) map[channel]uint64 {
	counts := map[channel]uint64{}
	for r := range job.Ranks {
		for _, c := range messages.Unreceived(r.Rank) {
			counts[channel{c.Comm == trace.World, int(c.From), int(c.To), int(c.Tag)}] = c.Unmatched()
		}
	}
	return counts
}

func unreceivedIn(run *randomjob.Run) map[channel]uint64 {
	counts := map[channel]uint64{}
	for rank := range run.Ranks {
		for _, s := range run.Begun(rank) {
			if s.Sends() && run.Partner[s] == nil {
				counts[channel{s.Comm == 0, s.From, s.To, s.Tag}]++
			}
		}
	}
	return counts
}

func checkAbsent(t *testing.T, seed uint64, run *randomjob.Run, orders ledger.Orders) {
	t.Helper()
	for id, order := range orders {
		comm := 1
		if id == trace.World {
			comm = 0
		}
		for place := range 12 {
			var got []int
			for _, m := range order.Absent(uint64(place)) {
				got = append(got, int(m.Rank))
			}
			want := slices.DeleteFunc(slices.Sorted(slices.Values(run.Comms[comm])), func(rank int) bool { return len(run.Collectives(rank, comm)) > place })
			if slices.Sort(got); !slices.Equal(got, want) || order.Mismatch != nil {
				t.Errorf("seed %d: absent from collective %d of comm %d: %v, want %v; mismatch %v", seed, place, comm, got, want, order.Mismatch)
			}
		}
	}
}

func TestCompareFindsTheFirstAspectThatDiffers(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	comm := &trace.Comm{ID: trace.World, Members: tracetest.Members(0, 1, 2, 3)}
	odd := func() int { return random.IntN(8) / 7 }
	for range 1000 {
		var entries []ledger.Entry
		seen := map[ledger.Aspect]map[any]int{ledger.Kind: {}, ledger.Root: {}, ledger.Operation: {}, ledger.Size: {}}
		for rank := range int32(4) {
			call := &trace.Signature{
				Func: calls.Lookup([]string{"MPI_Reduce", "MPI_Gather"}[odd()]), Peer: int32(odd()),
				Op: []string{"MPI_SUM", "MPI_MAX"}[odd()], Bytes: 8 << odd(),
			}
			entries = append(entries, ledger.Entry{Rank: rank, Call: call})
			seen[ledger.Kind][call.Func]++
			seen[ledger.Root][call.Peer]++
			seen[ledger.Operation][call.Op]++
			seen[ledger.Size][call.Bytes]++
		}
		aspects := []ledger.Aspect{ledger.Kind, ledger.Root, ledger.Operation, ledger.Size}
		first, got := slices.IndexFunc(aspects, func(a ledger.Aspect) bool { return len(seen[a]) > 1 }), ledger.Compare(comm, 5, entries)
		if (got == nil) != (first < 0) || got != nil && (got.Aspect != aspects[first] || got.Place != 5 ||
			len(got.Sides[0].Ranks) != slices.Max(slices.Collect(maps.Values(seen[got.Aspect])))) {
			t.Fatalf("calls with %v: %+v", seen, got)
		}
	}
}
