package main

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime/debug"
	"time"

	"github.com/dustin/go-humanize"

	"mpitrace/internal/test/mpitest"
	"mpitrace/internal/test/simulate"
)

// analysis is what "mpitrace analyze" took and found.
type analysis struct {
	*mpitest.Report
	seconds, peakMiB float64
}

func (a analysis) rate() float64 { return float64(a.Calls) / a.seconds / 1e6 }

// analyzeSimulated keeps the fastest of some runs, and checks that they blame the right rank.
func analyzeSimulated(b *bench, job simulate.Options, runs int) (best analysis) {
	defer b.cleanUp()
	path := filepath.Join(mpitest.Dir(b), "simulated.trace")
	defer debug.SetGCPercent(debug.SetGCPercent(400)) // writing takes a third less time
	mpitest.Must(b, simulate.Write(path, job))
	// A child's peak memory starts at its parent's, so that is reset.
	debug.FreeOSMemory()
	mpitest.Must(b, os.WriteFile("/proc/self/clear_refs", []byte("5"), 0))
	for i := range runs {
		run := mpitest.Mpitrace(b, "analyze", "--json", path).Within(20 * time.Minute).Run(b)
		if i == 0 || run.Elapsed.Seconds() < best.seconds {
			best = analysis{run.Report(b), run.Elapsed.Seconds(), float64(run.Usage.Maxrss) / 1024}
		}
	}
	best.WantFirst(b, "straggler", "rank-outside-mpi").WantCulprits(b, int(job.Culprit()))
	return best
}

func benchAnalyze(b *bench) {
	const figure = "%.1f million calls a second: %.2f s and %.0f MiB"
	small := analyzeSimulated(b, simulate.Options{Ranks: 64, Hosts: 4, Calls: 10e6, Fault: simulate.Straggler}, 3)
	b.row(small.rate() >= 10 && small.peakMiB <= 256, "10 million calls", "10 million a second, 256 MiB",
		figure, small.rate(), small.seconds, small.peakMiB)
	large := analyzeSimulated(b, simulate.Options{Ranks: 64, Hosts: 4, Calls: 100e6, Fault: simulate.Straggler}, 1)
	b.row(large.rate() >= 0.9*small.rate() && large.peakMiB <= 1.1*small.peakMiB, "100 million calls", "as fast and small, within 10%",
		figure, large.rate(), large.seconds, large.peakMiB)
}

func (a analysis) cost() string {
	return fmt.Sprintf("%.2f s and %s", a.seconds, humanize.IBytes(uint64(a.peakMiB*mebibyte)))
}

func benchVerdict(b *bench) {
	// At this size analyze reads only the state, as the watcher does.
	usual := analyzeSimulated(b, simulate.Options{Ranks: 20_000, Fault: simulate.Hang}, 2)
	b.row(usual.seconds <= 1, "20,000 ranks", "1 s of the verdict's 3", "%s", usual.cost())
	large := analyzeSimulated(b, simulate.Options{Ranks: 100_000, Fault: simulate.Hang}, 2)
	b.row(large.seconds <= 5 && large.peakMiB <= 2048, "100,000 ranks", "at most 5 s and 2 GiB", "%s", large.cost())
}

func benchMillion(b *bench) {
	huge := analyzeSimulated(b, simulate.Options{Ranks: 1_000_000, Fault: simulate.Hang}, 1)
	b.note("1,000,000 ranks", "%s", huge.cost())
}

func benchCluster(b *bench) {
	const ranks, hosts = 64, 16
	lab, lib := mpitest.NewLab(b, hosts, 1), mpitest.OpenMPI4
	ring := lab.Mpirun(b, lib, ranks, lib.Compile(b, "examples/sendrecv.c"), "16", "200").Within(3 * time.Minute)
	untraced, traced := ring.OK(b), ring.Traced(b).OK(b)
	report := traced.Analyze(b).WantHealthy(b, mpitest.UnderLoad()...)
	whole := report.Ranks == ranks && report.Function("MPI_Sendrecv").Calls == ranks*201 && report.Lost == 0
	b.row(whole, "a ring", "every call of every rank", "%d calls of %d ranks, %d lost; %.1f s untraced, %.1f traced",
		report.Calls, report.Ranks, report.Lost, untraced.Elapsed.Seconds(), traced.Elapsed.Seconds())

	hang := lab.Mpirun(b, lib, ranks, lib.Compile(b, "testdata/cases/error_path_barrier.c")).Within(3 * time.Minute)
	killed := hang.Traced(b, "--stall-after", "10s", "--kill-on-stall").Run(b).WantStatus(b, 124)
	verdict := killed.Analyze(b).WantFirst(b, "collective-mismatch")
	b.row(len(verdict.Culprits) == 1 && verdict.Culprits[0] == 2, "a hang", "rank 2 is blamed", "%s", verdict.Summary)
}
