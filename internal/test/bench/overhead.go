package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"mpitrace/internal/test/mpitest"
)

// spinning is Open MPI's default. The tests have it yield, which makes a failed poll a system call.
const spinning = "OMPI_MCA_mpi_yield_when_idle=0"

// callcost returns a job that runs one of callcost.c's loops, with a tool's words before the program.
func callcost(b *bench, loop string, batches int, tool ...string) mpitest.Cmd {
	lib, ranks := mpitest.OpenMPI4, 1
	if loop == "pingpong" {
		ranks = 2
	}
	program := lib.Compile(b, "testdata/programs/callcost.c", "-O2")
	return lib.Mpirun(b, ranks, tool...).Arg(program, loop, fmt.Sprint(batches), "100").With(spinning)
}

// callTimes is the nanoseconds per call of a run's fastest batch and of its median one.
type callTimes struct{ fastest, median float64 }

func (c *callTimes) keepBest(b *bench, run *mpitest.Result) {
	var got callTimes
	_, figures, _ := strings.Cut(run.Stdout, " min=")
	if _, err := fmt.Sscanf(figures, "%f median=%f", &got.fastest, &got.median); err != nil {
		b.Fatalf("no figures from %v", run)
	}
	if *c == (callTimes{}) {
		*c = got
	}
	*c = callTimes{min(c.fastest, got.fastest), min(c.median, got.median)}
}

func benchCalls(b *bench) {
	const runs, batches = 4, 3000
	eztrace := []string{mpitest.NeedProgram(b, "eztrace"), "-t", "openmpi"}
	for _, loop := range []struct {
		name  string
		share float64
	}{{"p2p", 0.2}, {"allreduce", 0.2}, {"pingpong", 0.2}, {"test", 0.1}, {"iprobe", 0.1}} {
		var none, theirs, ours callTimes
		var lost uint64
		for range runs {
			none.keepBest(b, callcost(b, loop.name, batches).OK(b))
			theirs.keepBest(b, callcost(b, loop.name, batches, eztrace...).OK(b))
			syscall.Sync() // or the next run pays for writing EZTrace's files
			traced := callcost(b, loop.name, batches).Traced(b).OK(b)
			ours.keepBest(b, traced)
			lost += traced.Analyze(b).Lost
			b.cleanUp()
		}
		added, theyAdd := ours.fastest-none.fastest, theirs.fastest-none.fastest
		b.row(added <= loop.share*theyAdd && lost == 0, loop.name, fmt.Sprintf("at most %.1f of EZTrace's", loop.share),
			"%.2f: no tool %.1f ns, EZTrace %+.1f, mpitrace %+.1f (medians %+.1f and %+.1f); %d lost",
			added/theyAdd, none.fastest, theyAdd, added, theirs.median-none.median, ours.median-none.median, lost)
	}
	bytesPerCall(b, "trace of pingpong", 5, callcost(b, "pingpong", 10_000).Traced(b).OK(b))
}

func benchPrograms(b *bench) {
	none, ours, _, _ := alternate(b, mpitest.LAMMPS(b, 2, 0), 9)
	b.note("start and end", "%+.0f ms on a LAMMPS of no steps, which takes %.2f s", 1e3*(quartiles(ours)[1]-quartiles(none)[1]), quartiles(none)[1])
	wholeCommand(b, "hpcc, N=2000", 1.10, mpitest.HPCC(b, 2, 2000), 15)
	traced := wholeCommand(b, "LAMMPS, 10 s", 1.02, mpitest.LAMMPS(b, 2, lammpsStepsIn(b, 10*time.Second)), 7)
	bytesPerCall(b, "trace of LAMMPS", 8, traced)
}

func benchCheck(b *bench) {
	wholeCommand(b, "LAMMPS, 5 s", 2, mpitest.LAMMPS(b, 2, lammpsStepsIn(b, 5*time.Second)), 3, "--check")
}

func lammpsStepsIn(b *bench, span time.Duration) int {
	const trial = 2000
	startUp := mpitest.LAMMPS(b, 2, 0).With(spinning).OK(b).Elapsed
	return int(trial * (span - startUp) / (mpitest.LAMMPS(b, 2, trial).With(spinning).OK(b).Elapsed - startUp))
}

// alternate returns the seconds of traced runs, and of untraced ones before, between and after them.
func alternate(b *bench, job mpitest.Cmd, runs int, flags ...string) (none, ours []float64, lost uint64, last *mpitest.Result) {
	job = job.With(spinning).Within(5 * time.Minute)
	none = append(none, job.OK(b).Elapsed.Seconds())
	for range runs {
		last = job.Traced(b, flags...).OK(b)
		lost += last.Analyze(b).Lost
		ours, none = append(ours, last.Elapsed.Seconds()), append(none, job.OK(b).Elapsed.Seconds())
	}
	return none, ours, lost, last
}

// wholeCommand sets each traced run against its two neighbours, and returns the last.
func wholeCommand(b *bench, name string, target float64, job mpitest.Cmd, runs int, flags ...string) *mpitest.Result {
	none, ours, lost, last := alternate(b, job, runs, flags...)
	ratio := changes([2][]float64{none, ours}, 1)
	for i := range ratio {
		ratio[i] = 1 + ratio[i]/100
	}
	b.row(ratio[1] <= target && lost == 0, name, fmt.Sprintf("at most %.2f times untraced", target),
		"%.3f (quartiles %.3f and %.3f): untraced %.2f to %.2f s; %d lost", ratio[1], ratio[0], ratio[2], slices.Min(none), slices.Max(none), lost)
	return last
}

func bytesPerCall(b *bench, name string, target float64, run *mpitest.Result) {
	file, err := os.Stat(run.Trace())
	mpitest.Must(b, err)
	report := run.Analyze(b)
	each := float64(file.Size()) / float64(report.Calls)
	b.row(each <= target && report.Lost == 0, name, fmt.Sprintf("at most %.0f bytes a call", target),
		"%.2f bytes, over %d calls; %d lost", each, report.Calls, report.Lost)
}
