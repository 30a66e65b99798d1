package death

import (
	"slices"

	"mpitrace/analyze/internal/model"
	"mpitrace/analyze/internal/threshold"
	"mpitrace/analyze/report"
	"mpitrace/trace"
)

// halfway returns a rank's memory in the middle of its run, when start-up is mostly over.
func halfway(memory *trace.Memory) trace.MemorySample {
	if len(memory.Series) == 0 {
		return memory.Last
	}
	found := memory.Series[0]
	middle := found.At + (memory.Last.At-found.At)/2
	for _, sample := range memory.Series {
		if sample.At <= middle {
			found = sample
		}
	}
	return found
}

// grownRanks returns the ranks that grew most in the second half of their run, the largest first,
// and by how much in all. There are none if that is little beside the limit.
func grownRanks(pool model.MemoryPool) (grown []*trace.Rank, total int64) {
	growth := func(r *trace.Rank) int64 { return r.Memory.Last.Bytes - halfway(r.Memory).Bytes }
	var most int64
	for _, r := range pool.Ranks {
		most = max(most, growth(r))
	}
	for _, r := range pool.Ranks {
		if 3*growth(r) > most {
			grown, total = append(grown, r), total+growth(r)
		}
	}
	if total < pool.Share(threshold.NotableMemory) {
		return nil, 0
	}
	return grown, total
}

// sizeLines gives the memory of the ranks that grew, of the largest of the rest, and of the others.
func sizeLines(pool model.MemoryPool, grown []*trace.Rank) (lines []report.Statement) {
	if len(grown) > 0 {
		r := grown[0]
		from := halfway(r.Memory)
		lines = append(lines, report.Say("%s grew from %s to %s in the last %s", report.Rank(r.Rank),
			report.Bytes(from.Bytes), report.Bytes(r.Memory.Last.Bytes), report.Duration(r.Memory.Last.At-from.At)))
		grown = grown[:1]
	}
	rest := slices.DeleteFunc(slices.Clone(pool.Ranks), func(r *trace.Rank) bool { return slices.Contains(grown, r) })
	if len(rest) > 1 && rest[0].Memory.Last.Bytes > 2*rest[1].Memory.Last.Bytes {
		lines, rest = append(lines, held(rest[:1])), rest[1:]
	}
	if len(rest) > 0 {
		lines = append(lines, held(rest))
	}
	return lines
}

// held takes the largest first.
func held(ranks []*trace.Rank) report.Statement {
	who := report.Ranks(report.RankSet(numbersOf(ranks)))
	most, least := report.Bytes(ranks[0].Memory.Last.Bytes), report.Bytes(ranks[len(ranks)-1].Memory.Last.Bytes)
	switch {
	case len(ranks) == 1:
		return report.Say("%s last held %s", who, most)
	case most-least <= most/10:
		return report.Say("%s last held about %s each", who, most)
	}
	return report.Say("%s last held %s to %s each", who, least, most)
}

func numbersOf(ranks []*trace.Rank) []int32 {
	numbers := make([]int32, len(ranks))
	for i, r := range ranks {
		numbers[i] = r.Rank
	}
	return numbers
}

func limitOf(pool model.MemoryPool) report.Statement {
	if pool.Cgroup {
		return report.Say("the job's limit there is %s", report.Bytes(pool.Bytes))
	}
	return report.Say("the host has %s", report.Bytes(pool.Bytes))
}

func askForMore(pool model.MemoryPool) report.Statement {
	if pool.Cgroup {
		return report.Text("If the job needs that much, ask for more memory (Slurm: --mem or --mem-per-cpu), or spread it over more hosts.")
	}
	return report.Text("If the job needs that much, spread it over more hosts, or use hosts with more memory.")
}

func findTheLeak(ranks []int32) report.Statement {
	return report.Say("Look in %s for memory that is allocated and never freed, as with heaptrack or Python's tracemalloc.", report.Ranks(ranks))
}
