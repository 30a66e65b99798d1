package main

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"mpitrace/internal/record/stacks/symbolize"
	"mpitrace/internal/test/mpitest"
)

func benchSamples(b *bench) {
	agreement(b, "LAMMPS", "lmp", mpitest.LAMMPS(b, 2, 5000))
	agreement(b, "GROMACS", "gmx_mpi", mpitest.GROMACS(b, 2, 3000))
}

// agreement has perf and mpitrace sample the same run, and compares the shares of perf's top functions.
func agreement(b *bench, name, program string, job mpitest.Cmd) {
	const top = 10
	perf, data := mpitest.NeedProgram(b, "perf"), filepath.Join(mpitest.Dir(b), "perf.data")
	run := job.With(spinning).Within(5*time.Minute).Traced(b).
		Under(perf, "record", "-q", "-N", "-e", "cpu-clock:u", "-F", "997", "-o", data, "--").OK(b)
	table := mpitest.Command(perf, "report", "-i", data, "--stdio", "-q", "--no-demangle", "--comm", program, "-F", "sample,dso,sym").OK(b).Stdout
	theirs, ours := shares{}, shares{}
	for line := range strings.Lines(table) {
		if fields := strings.Fields(line); len(fields) == 4 {
			count, _ := strconv.ParseFloat(fields[0], 64)
			theirs.add(fields[1], fields[3], count)
		}
	}
	for _, spot := range mpitest.Spots(b, run.Trace()) {
		module, symbol := "", ""
		if len(spot.Frames) > 0 {
			if module = spot.Frames[0].Module; spot.Frames[0].Function != "" {
				symbol = symbolize.Symbol(module, spot.Frames[0].Offset) // perf demangles in another way
			}
		}
		ours.add(filepath.Base(module), symbol, spot.Time.Seconds())
	}
	functions := slices.SortedFunc(maps.Keys(theirs), func(x, y string) int { return cmp.Compare(theirs[y], theirs[x]) })
	if len(functions) < top {
		b.Fatalf("perf found few functions:\n%s", table)
	}
	var worst float64
	for i, function := range functions[:top] {
		worst = max(worst, math.Abs(ours.percent(function)-theirs.percent(function)))
		if i < 3 {
			b.note("", "perf %4.1f%%, mpitrace %4.1f%%: %.60s", theirs.percent(function), ours.percent(function), function)
		}
	}
	b.row(worst <= 5, name, "within 5 points of perf", "%.1f at most, among the top %d of a run of %.0f s", worst, top, run.Elapsed.Seconds())
}

// shares are by symbol, and by module for code that has none.
type shares map[string]float64

func (s shares) add(module, symbol string, weight float64) {
	if symbol == "" || strings.HasPrefix(symbol, "0x") {
		symbol = module
	}
	s[symbol] += weight
}

func (s shares) percent(function string) float64 {
	var all float64
	for _, weight := range s {
		all += weight
	}
	return 100 * s[function] / all
}

// benchSampling adds up the two costs, since their sum is far below the noise of a job's duration.
func benchSampling(b *bench) {
	const ranks, span, highestRate, trial = 2, 20 * time.Second, 100, 1000
	program := mpitest.OpenMPI4.Compile(b, "testdata/programs/hot_spots.c", "-O2", "-fopenmp")
	interrupted := func(rate int) (least float64) {
		least = 1
		for range 3 {
			var share float64
			run := mpitest.OpenMPI4.Mpirun(b, 1, program, "interruptions").Traced(b, "--sample", strconv.Itoa(rate)).OK(b)
			_, err := fmt.Sscanf(run.Stdout, "interrupted=%f", &share)
			mpitest.Must(b, err)
			least = min(least, share)
		}
		return least
	}
	inRank := 100 * (interrupted(trial) - interrupted(0)) * highestRate / trial
	agent := func(rate string) float64 {
		defer b.cleanUp()
		job := mpitest.GROMACS(b, ranks, 1_000_000).With(spinning).Traced(b, "--sample", rate).Start(b)
		time.Sleep(span)
		stat := statOf(b, job, isAgent)
		stat.UTime, stat.STime = stat.UTime+uint(stat.CUTime), stat.STime+uint(stat.CSTime)
		return 100 * stat.CPUTime() / span.Seconds() / ranks
	}
	without, with := agent("0"), agent("auto")
	b.row(inRank+with-without <= 0.5, "GROMACS, first 20 s", "at most 0.5% of its CPU time",
		"%.2f%%: %.2f%% in a rank at the highest rate, and the agent takes %.2f%% instead of %.2f%%", inRank+with-without, inRank, with, without)
}
